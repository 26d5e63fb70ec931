import asyncio
from pathlib import Path

import pytest
from deepagents import create_deep_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import for_deepagents
from support import BLOCKED, FORBIDDEN, FORBIDDING, is_running, sleeper, until

from shellvet import Sandbox
from shellvet.deepagents import ShellvetBackend

CONFIG = {"configurable": {"thread_id": "1"}}


@pytest.fixture(params=["invoke", "ainvoke"])
def start(request):
    def start(box, *calls):
        model, backend = for_deepagents(*calls), ShellvetBackend(box)
        agent = create_deep_agent(model, backend=backend, checkpointer=InMemorySaver())

        def invoke(value):
            if request.param == "invoke":
                return agent.invoke(value, CONFIG)
            return asyncio.run(agent.ainvoke(value, CONFIG))

        return invoke({"messages": "Go"}), lambda it: invoke(Command(resume={"decisions": [it]}))

    return start


def outputs(state):
    return [message.text for message in state["messages"] if message.type == "tool"]


def test_every_tool_in_the_agent_loop(start, box, workspace):
    box.add_rules(FORBIDDING["rules"])
    file = str(workspace / "it's $(here)/a.txt")
    state, _ = start(
        box,
        ("write_file", {"file_path": file, "content": "one\ntwo\n"}),
        ("edit_file", {"file_path": file, "old_string": "two", "new_string": "three"}),
        ("execute", {"command": "cat */a.txt"}),
        ("delete", {"file_path": file}),
        ("execute", {"command": FORBIDDEN}),
        ("execute", {"command": BLOCKED}),
        ("write_file", {"file_path": "/usr/shellvet-test", "content": ""}),
    )
    _, _, printed, _, denied, blocked, outside = outputs(state)
    assert printed.startswith("one\nthree\n")
    assert Path(file).parent.exists() and not Path(file).exists()
    assert "Touch something else." in denied
    assert box.run(BLOCKED).violations[0].remedy in blocked
    assert outside.startswith("Error") and "allowWrite" in outside


def test_reading_tools_work_where_only_reading_is_allowed(start, workspace):
    Path("src").mkdir()
    Path("src/a.py").write_text("first\nneedle\n")
    Path("b.txt").write_text("needle\n")
    Path(".env").write_text("needle=dummy\n")
    with Sandbox(mode="auto") as box:
        state, _ = start(
            box,
            ("ls", {"path": str(workspace)}),
            ("read_file", {"file_path": str(workspace / "src/a.py"), "offset": 1}),
            ("glob", {"pattern": "**/*.py"}),
            ("grep", {"pattern": "needle", "glob": "src/*.py"}),
            ("grep", {"pattern": "needle", "output_mode": "content"}),
        )
    listed, read, globbed, grepped, everywhere = outputs(state)
    assert "b.txt" in listed and "needle" in read and "first" not in read
    for found in (globbed, grepped):
        assert str(workspace / "src/a.py") in found and "b.txt" not in found
    assert "b.txt" in everywhere and "dummy" not in everywhere


def test_an_ask_interrupts_the_graph(start, workspace):
    with Sandbox(mode="default") as box:
        write = ("write_file", {"file_path": str(workspace / "b"), "content": ""})
        state, resume = start(box, ("execute", {"command": "touch a"}), write)
        (action,) = state["__interrupt__"][0].value["action_requests"]
        assert (action["name"], action["args"]) == ("execute", {"command": "touch a"})
        assert not Path("a").exists()
        state = resume({"type": "approve"})
        assert state["__interrupt__"][0].value["action_requests"][0]["name"] == "write_file"
        state = resume({"type": "reject", "message": "Not that file."})
        assert [entry.outcome for entry in box.log()].count("rejected") == 1
    assert Path("a").exists() and not Path("b").exists()
    assert "Not that file." in outputs(state)[1]


def test_the_sandbox_s_own_callback_comes_first(start):
    with Sandbox(mode="default", on_ask=lambda decision, call: True) as box:
        state, _ = start(box, ("execute", {"command": "touch a"}))
    assert "__interrupt__" not in state and Path("a").exists()


def test_outside_a_graph_nobody_approves():
    with Sandbox(mode="default") as box:
        assert ShellvetBackend(box).execute("touch a").exit_code == 126


def test_transfers(box, workspace):
    backend = ShellvetBackend(box)
    files = [(str(workspace / f"d/{n}"), bytes(range(256)) * n) for n in (0, 1, 4000, 36000)]
    assert [it.error for it in backend.upload_files(files)] == [None] * 4
    *found, absent, folder = backend.download_files([*dict(files), "absent", "d"])
    assert [(it.path, it.content) for it in found] == files
    assert (absent.error, folder.error) == ("file_not_found", "is_directory")
    assert backend.read(files[1][0]).file_data["encoding"] == "base64"


@pytest.mark.anyio
async def test_cancelling_ends_the_command(box):
    command = sleeper()
    task = asyncio.create_task(ShellvetBackend(box).aexecute(command))
    await asyncio.to_thread(until, lambda: is_running(command))
    task.cancel()
    await asyncio.wait([task])
    assert not is_running(command)


@pytest.mark.parametrize("behavior", ["ask", "deny"])
def test_a_rule_on_the_file_tool_holds_for_a_large_file(box, workspace, behavior):
    Path("a").write_text("kept")
    box.add_rules([{"behavior": behavior, "tool": "writeFile", "message": "Leave it."}])
    assert "Leave it." in ShellvetBackend(box).write(str(workspace / "a"), "x" * 10**6).error
    assert Path("a").read_text() == "kept"


def test_a_model_s_bad_input_comes_back_as_text(box):
    backend = ShellvetBackend(box)
    assert backend.execute("echo \ud800").exit_code == 126
    assert "NUL" in backend.read("a\0").error
    assert "No such file" in backend.ls("absent").error
    assert "No such file" in backend.glob("*", "absent").error
    assert "No such file" in backend.grep("x", "absent").error
