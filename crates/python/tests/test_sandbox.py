"""What both sandboxes do. Each test runs on the blocking one and on the async one."""

import http.server
import inspect
import math
import threading
from pathlib import Path

import pytest
from support import BLOCKED, FORBIDDEN, FORBIDDING, is_running, sleeper, until

from shellvet import (
    AsyncSandbox,
    Blocked,
    Finished,
    InputOpen,
    Output,
    Sandbox,
    ShellvetError,
    Started,
)

pytestmark = pytest.mark.anyio


class Awaitable:
    """A `Sandbox` that is used as the async one is."""

    def __init__(self, box):
        self.box = box

    def __getattr__(self, name):
        if not callable(found := getattr(self.box, name)):
            return found

        async def method(*args, **keywords):
            return found(*args, **keywords)

        return method

    async def stream(self, call, **options):
        for event in self.box.stream(call, **options):
            yield event


@pytest.fixture(params=["blocking", "async"])
async def open_box(request):
    opened = []

    async def open_box(mode="workspace", **options):
        if request.param == "async":
            opened.append(await AsyncSandbox(mode=mode, **options).open())
        else:
            opened.append(Awaitable(Sandbox(mode=mode, **options)))
        return opened[-1]

    yield open_box
    for box in opened:
        await box.close()


def test_both_have_the_same_methods():
    names = {name for name in dir(AsyncSandbox) if name[0] != "_"} - {"open"}
    assert names == {name for name in dir(Sandbox) if name[0] != "_"}
    assert "cwd" in inspect.signature(Sandbox.check).parameters


async def test_runs_a_command(open_box):
    box = await open_box()
    Path("sub").mkdir()
    command = 'cat; echo "$WORD ${PWD##*/}" >&2; exit 3'
    result = await box.run(command, stdin="é\u2028\n", env={"WORD": "hi"}, cwd=Path("sub"))
    assert (result.stdout, result.stderr, result.exit_code) == ("é\u2028\n", "hi sub\n", 3)
    assert (await box.run("od -An -tx1", stdin=b"\xff\0")).stdout == " ff 00\n"
    assert (await box.run("sleep 60", timeout=0.05)).status == "timedOut"
    assert (await box.run("sleep 60", timeout=0)).status == "timedOut"
    assert (await box.run("true", timeout=math.inf)).status == "exited"


async def test_refusals_and_violations_are_results(open_box):
    box = await open_box(policy=FORBIDDING)
    command = f"echo é; {FORBIDDEN}"
    result = await box.run(command)
    assert (result.status, result.refusal, result.exit_code) == ("refused", "denied", 126)
    assert command[slice(*result.decision.commands[1].span)] == FORBIDDEN
    events = [event async for event in box.stream(BLOCKED)]
    (blocked,) = (event for event in events if isinstance(event, Blocked))
    assert events[-1].result.violations == [blocked.violation]


async def test_bad_input(open_box):
    for options in ({"workspace": ""}, {"workspace": "absent"}, {"policy_file": "absent.toml"}):
        with pytest.raises(ShellvetError, match=r"workspace|absent\.toml") as raised:
            await open_box(**options)
        assert raised.value.code == "invalid"
    with pytest.raises(TypeError, match="polcy"):
        await open_box(polcy={})
    box = await open_box()
    with pytest.raises(TypeError, match="host"):
        await box.run("true", host=["example.com"])
    for call, options in [
        ({"comand": "ls"}, {}),
        ("echo \ud800", {}),
        ("true", {"timeout": -1}),
        ("cat", {"stdin": "x" * (16 << 20)}),
    ]:
        with pytest.raises(ShellvetError) as raised:
            await box.run(call, **options)
        assert raised.value.code == "invalid"
    assert (await box.run("true")).exit_code == 0
    await box.close()
    with pytest.raises(ShellvetError, match="closed"):
        await box.run("true")


async def test_streams_past_its_window(open_box):
    box = await open_box()
    events = [event async for event in box.stream("yes é😀 | head -n 1000000")]
    assert isinstance(events[0], Started) and isinstance(events[-1], Finished)
    assert "".join(it.text for it in events if isinstance(it, Output)) == "é😀\n" * 1000000
    events = [event async for event in box.stream(r"printf '\377\0'", binary=True)]
    assert b"".join(it.data for it in events if isinstance(it, Output)) == b"\xff\0"


async def test_input_for_a_stream(open_box):
    box = await open_box()
    async for event in box.stream("wc -c", open_input=True):
        if isinstance(event, InputOpen):
            await box.job_input(event.job, "abc", end_input=True)
    assert event.result.stdout == "3\n"


async def test_leaving_a_stream_ends_its_command(open_box):
    box, command = await open_box(), sleeper()
    events = box.stream(command)
    await anext(events)
    until(lambda: is_running(command))
    await events.aclose()
    until(lambda: not is_running(command))


@pytest.mark.parametrize(
    ("answer", "refusal", "asks"),
    [(True, None, 2), ("always", None, 1), (False, "rejected", 1), ("no", "needsApproval", 2)],
)
async def test_answers(open_box, answer, refusal, asks):
    asked = []
    box = await open_box("default", on_ask=lambda _, call: asked.append(call.command) or answer)
    assert [(await box.run("touch a")).refusal for _ in range(2)] == [refusal] * 2
    assert asked == ["touch a"] * asks
    assert Path("a").exists() == (refusal is None)
    assert bool(box.added_rules) == (answer == "always")


async def test_a_failing_callback_runs_nothing(open_box):
    box = await open_box("default", on_ask=lambda decision, call: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await box.run("touch a")
    assert not Path("a").exists()


async def test_tokens_and_rejections(open_box):
    box = await open_box("default")
    await box.set_approver("ops")
    token = (await box.check("touch a")).token
    assert (await box.run("touch a", approval=token)).exit_code == 0
    assert (await box.run("touch a", approval=token)).refusal == "approvalInvalid"
    await box.reject("touch b", reason="not now")
    assert (await box.check("touch b")).rejected
    await box.clear_rejections()
    assert not (await box.check("touch b")).rejected
    assert {record.by for record in await box.audit() if record.event == "approval"} == {"ops"}
    assert "ran" in [entry.outcome for entry in await box.log()]


async def test_changes_to_the_session(open_box):
    box = await open_box()
    await box.set_mode("yolo")
    await box.add_rules(FORBIDDING["rules"])
    assert (box.context.mode, box.policy["rules"]) == ("yolo", FORBIDDING["rules"])
    assert (await box.check(FORBIDDEN)).decision.verdict == "deny"
    await box.remove_rules(box.added_rules)
    assert (await box.check(FORBIDDEN)).decision.verdict == "allow"
    assert box.added_rules == box.policy["rules"] == []


async def test_asks_about_a_host(open_box):
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    try:
        asked, port = [], server.server_port
        policy = {"sandbox": {"network": {"allowedDomains": [f"127.0.0.1:{port}"]}}}
        box = await open_box(policy=policy, on_host_ask=lambda it, _: asked.append(it) or True)
        Path("page").write_text("served")
        Path("get.sh").write_text(f"curl -sf --noproxy '' http://127.0.0.1:{port}/page")
        assert (await box.run("sh get.sh")).stdout == "served"
        assert asked == [("127.0.0.1", port, None)]
    finally:
        server.shutdown()
        server.server_close()


async def test_asks_about_a_path(open_box):
    asked = []
    box = await open_box(on_path_ask=lambda question, _: asked.append(question.paths) or True)
    Path("make.sh").write_text("echo '{}' > .mcp.json")
    assert (await box.run("sh make.sh")).exit_code == 0
    assert asked == [[".mcp.json"]]


async def test_file_tools(open_box):
    box = await open_box()
    assert (await box.write_file(Path("d/a"), "x x")).file.created
    assert (await box.edit_file("d/a", "x", "yz", replace_all=True)).file.replacements == 2
    result = await box.read_file("d/a", offset=1, length=3)
    assert (result.stdout, result.file.next_offset) == ("z y", 4)
    await box.write_file("d/b", b"\xff")
    assert Path("d/b").read_bytes() == b"\xff"
    assert [entry.name for entry in (await box.list_directory("d")).file.entries] == ["a", "b"]


async def test_previews_and_history(open_box):
    box = await open_box()
    first = await box.run("echo 1 > a")
    preview = (await box.preview("mv a b")).preview
    assert [(change.from_, change.path) for change in preview.changes] == [("a", "b")]
    await box.discard(preview.id)
    with pytest.raises(ShellvetError) as raised:
        await box.apply(preview.id)
    assert raised.value.code == "notFound"
    await box.apply((await box.preview("touch c")).preview.id)
    assert (await box.history())[1].id == first.checkpoint
    assert "+1" in (await box.diff(first.checkpoint)).changes[0].diff
    assert (await box.undo(first.checkpoint, only=True)).paths == ["a"]
    assert not Path("a").exists() and Path("c").exists()
    await box.redo()
    assert Path("a").exists()


async def test_shells(open_box):
    box = await open_box()
    assert (await box.run("mkdir d; cd d; A=1", shell="s")).cwd == str(Path("d").resolve())
    assert (await box.run("echo $A", shell="s")).stdout == "1\n"
    await box.reset_shell("s")
    assert (await box.run("echo $A", shell="s")).stdout == "\n"


async def test_jobs_and_terminals(open_box):
    box = await open_box()

    async def wait_for(text):
        printed = ""
        for _ in range(20):
            if text in (printed := printed + (await box.job_output(job, wait=2)).stdout):
                return
        pytest.fail(printed)

    command = "stty size; read; stty size; sleep 60"
    job = (await box.run(command, tty=True, size=(90, 20), run_in_background=True)).job
    await wait_for("20 90")
    await box.resize_job(job, (70, 10))
    await box.job_input(job, "\n")
    await wait_for("10 70")
    assert [it.status for it in await box.jobs()] == ["running"]
    assert (await box.stop_job(job)).job.status == "cancelled"

    job = (await box.run("wc -c", open_input=True, run_in_background=True)).job
    await box.job_input(job, "abc", end_input=True)
    await wait_for("3")
