import shutil
from pathlib import Path

import pytest
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, RunContext
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite
from scripted import for_pydantic_ai
from support import BLOCKED, FORBIDDEN, FORBIDDING

from shellvet import Sandbox
from shellvet.pydantic_ai import ShellvetBackend, ShellvetWorkspace

pytestmark = pytest.mark.anyio


class TestConformance(WorkspaceBackendSuite):
    @pytest.fixture
    def backend(self, box):
        return ShellvetBackend(box)

    @pytest.fixture
    def destructive_backend(self, box):
        return lambda: ShellvetBackend(box)

    @pytest.fixture
    def attach_backend(self, box):
        return lambda ref: ShellvetWorkspace(box).get_workspace(None, ref=ref)

    @pytest.fixture
    def destroy_environment(self, box, workspace):
        async def destroy(backend):
            box.close()
            shutil.rmtree(workspace)

        return destroy


def make_agent(box, model):
    capabilities = [ShellvetWorkspace(box)]
    agent = Agent(model, capabilities=capabilities, output_type=[str, DeferredToolRequests])

    @agent.tool
    async def bash(ctx: RunContext, commands: list[str]) -> str:
        results = [await ctx.workspace.run(command, shell=True) for command in commands]
        return "".join(result.stdout + result.stderr for result in results)

    @agent.tool
    async def write(ctx: RunContext, path: str) -> None:
        await ctx.workspace.write_text(path, "text")

    return agent


async def resume(agent, run, approve=True, **more):
    approvals = {call.tool_call_id: approve for call in run.output.approvals}
    answers = DeferredToolResults(approvals=approvals, **more)
    return await agent.run(message_history=run.all_messages(), deferred_tool_results=answers)


async def test_refusals_and_violations_reach_the_model(box):
    box.add_rules(FORBIDDING["rules"])
    calls = [("bash", {"commands": [it]}) for it in ("seq 20000", FORBIDDEN, BLOCKED)]
    model = for_pydantic_ai(*calls, ("write", {"path": "/usr/shellvet-test"}))
    run = await make_agent(box, model).run("Go")
    parts = [part for message in run.all_messages() for part in message.parts]
    long, denied, blocked, outside = (it.content for it in parts if it.part_kind == "tool-return")
    assert long.split() == [str(n + 1) for n in range(20000)]
    assert "Touch something else." in denied
    assert box.run(BLOCKED).violations[0].remedy in blocked
    assert "allowWrite" in outside and run.output == "Done."


async def test_an_approval_covers_only_what_was_shown():
    model = for_pydantic_ai(
        ("bash", {"commands": ["touch a", "touch b"]}), ("write", {"path": "c"})
    )
    with Sandbox(mode="default") as box:
        agent = make_agent(box, model)
        run = await agent.run("Go")
        for name in "ab":
            (asked,) = run.output.metadata.values()
            assert asked["call"] == {"command": f"touch {name}"} and not Path(name).exists()
            run = await resume(agent, run)
            assert Path(name).exists()
        run = await resume(agent, run, approve=False)
    assert run.output == "Done." and not Path("c").exists()


async def test_another_process_resumes_with_the_metadata():
    model = for_pydantic_ai(("write", {"path": "a"}))
    with Sandbox(mode="default") as box:
        run = await make_agent(box, model).run("Go")
    with Sandbox(mode="default") as box:
        run = await resume(make_agent(box, model), run)
        assert not Path("a").exists()
        await resume(make_agent(box, model), run, metadata=run.output.metadata)
    assert Path("a").read_text() == "text"


async def test_lists_a_large_folder(box, workspace):
    for number in range(1200):
        Path(f"file {number}\n").touch()
    assert len(await ShellvetBackend(box).list_dir(str(workspace))) == 1200
