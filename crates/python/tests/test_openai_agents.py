import re
from pathlib import Path

import pytest
from agents import RunConfig, Runner, RunState
from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.entries import File
from agents.sandbox.manifest import Environment
from scripted import for_openai_agents
from support import BLOCKED, FORBIDDEN, FORBIDDING, is_running, sleeper

from shellvet import Sandbox
from shellvet.openai_agents import ShellvetClient

pytestmark = pytest.mark.anyio


def patch(*lines):
    return "apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def prepare(box, *calls, **options):
    client = ShellvetClient(box)
    model = for_openai_agents(*calls)
    agent = SandboxAgent(name="Coder", model=model, capabilities=client.capabilities(), **options)
    return agent, RunConfig(sandbox=SandboxRunConfig(client=client))


def outputs(run):
    return [item.output for item in run.new_items if item.type == "tool_call_output_item"]


async def test_commands_and_patches(box):
    box.add_rules(FORBIDDING["rules"])
    Path("mine").write_text("kept")
    entries = {"given/a.txt": File(content=b"one\n")}
    agent, config = prepare(
        box,
        patch("*** Update File: given/a.txt", "*** Move to: new/b.txt", "@@", "-one", "+two"),
        ("exec_command", {"cmd": "cat b.txt; echo $STAGE; exit 3", "workdir": "new"}),
        ("exec_command", {"cmd": FORBIDDEN}),
        ("exec_command", {"cmd": BLOCKED}),
        patch("*** Add File: .env", "+A=1"),
        default_manifest=Manifest(entries=entries, environment=Environment(value={"STAGE": "x"})),
    )
    box.add_rules([{"behavior": "deny", "writes": "**/.env", "message": "Leave it alone."}])
    _, printed, denied, blocked, patched = outputs(await Runner.run(agent, "Go", run_config=config))
    assert "code 3" in printed and printed.endswith("two\nx\n")
    assert "code 126" in denied and "Touch something else." in denied
    assert box.run(BLOCKED).violations[0].remedy in blocked
    assert "Leave it alone." in patched
    assert Path("mine").read_text() == "kept" and not Path("given/a.txt").exists()


async def test_terminals(box):
    def type_in(output):
        process = int(re.search(r"session ID (\d+)", output)[1])
        return {"session_id": process, "chars": "6\n", "yield_time_ms": 30000}

    command = sleeper()
    asking = {"cmd": "test -t 0 && read n && echo $((n * 7))", "tty": True, "yield_time_ms": 0}
    agent, config = prepare(
        box,
        ("exec_command", asking),
        ("write_stdin", type_in),
        ("exec_command", {"cmd": command, "yield_time_ms": 0}),
    )
    _, answered, left = outputs(await Runner.run(agent, "Go", run_config=config))
    assert "code 0" in answered and "42" in answered
    assert "session ID" in left and not is_running(command)


async def test_an_ask_interrupts_the_run():
    with Sandbox(mode="default") as box:
        agent, config = prepare(
            box,
            ("exec_command", {"cmd": "touch a"}),
            patch("*** Add File: d/b", "+text"),
            ("exec_command", {"cmd": "touch c"}),
        )
        run = await Runner.run(agent, "Go", run_config=config)
        for name, is_approved in (("a", True), ("d/b", True), ("c", False)):
            assert not Path(name).exists()
            state = await RunState.from_json(agent, run.to_state().to_json())
            (question,) = state.get_interruptions()
            state.approve(question) if is_approved else state.reject(question)
            run = await Runner.run(agent, state, run_config=config)
            assert Path(name).exists() == is_approved
    assert run.final_output == "Done."


async def test_without_its_capabilities_an_ask_is_refused():
    with Sandbox(mode="default") as box:
        agent, config = prepare(box, ("exec_command", {"cmd": "touch a"}))
        agent = SandboxAgent(name="Coder", model=agent.model)
        (refused,) = outputs(await Runner.run(agent, "Go", run_config=config))
    assert "code 126" in refused and not Path("a").exists()


async def test_a_resume_keeps_the_agent_s_work(box):
    client = ShellvetClient(box)
    async with await client.create(manifest=Manifest(entries={"a": File(content=b"1")})) as session:
        await session.exec("echo 2 > a")
        archive = await session.persist_workspace()
    state = client.deserialize_session_state(client.serialize_session_state(session.state))
    async with await client.resume(state) as session:
        assert (await session.read(Path("a"))).read() == b"2\n"
        await session.rm("a")
        await session.hydrate_workspace(archive)
        assert [Path(entry.path).name for entry in await session.ls(".")] == ["a"]
    await client.delete(session)
    assert Path("a").read_text() == "2\n"


async def test_a_manifest_for_another_folder_is_an_error(box, tmp_path):
    with pytest.raises(ValueError, match="not the workspace"):
        await ShellvetClient(box).create(manifest=Manifest(root=str(tmp_path)))


async def test_the_host_s_own_session_keeps_a_terminal_while_it_asks():
    def type_in(output):
        process = int(re.search(r"session ID (\d+)", output)[1])
        return {"session_id": process, "chars": "touch a; exit\n", "yield_time_ms": 30000}

    start = {"cmd": "bash --norc", "tty": True, "yield_time_ms": 0}
    with Sandbox(mode="default") as box:
        agent, config = prepare(box, ("exec_command", start), ("write_stdin", type_in))
        async with await config.sandbox.client.create() as session:
            config = RunConfig(sandbox=SandboxRunConfig(session=session))
            run = await Runner.run(agent, "Go", run_config=config)
            for tool in ("exec_command", "write_stdin"):
                (question,) = run.interruptions
                assert question.name == tool and not Path("a").exists()
                state = run.to_state()
                state.approve(question)
                run = await Runner.run(agent, state, run_config=config)
    assert Path("a").exists()
