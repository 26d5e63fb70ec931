"""Threads, cancellation, and the end of either process."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import BINARY, FORBIDDEN, FORBIDDING, is_running, sleeper, until

from shellvet import AsyncSandbox, Sandbox, ShellvetError

START = "import os, sys, shellvet; box = shellvet.Sandbox(mode='workspace')\n"


def runner_of(box):
    return box._session.connect()._process


def start_python(script, command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    child = subprocess.Popen([sys.executable, "-c", START + script, command], **pipes)
    until(lambda: is_running(command))
    return child


def test_threads_share_a_sandbox(box):
    with ThreadPoolExecutor(16) as pool:
        printed = pool.map(lambda n: box.run("cat", stdin=f"{n}," * 5000).stdout, range(48))
        assert list(printed) == [f"{n}," * 5000 for n in range(48)]


def test_ctrl_c_ends_the_command_but_not_the_sandbox():
    command = sleeper()
    script = """
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    box.run(sys.argv[1])
except KeyboardInterrupt:
    print(box.run("echo next").stdout, end="", flush=True)
    sys.stdin.read()
"""
    with start_python(script, command) as child:
        child.send_signal(signal.SIGINT)
        assert child.stdout.readline() == "next\n"
        assert not is_running(command)


@pytest.mark.parametrize("ending", ["exit", "kill", "kill, with a forked child left"])
def test_no_process_outlives_the_interpreter(ending):
    command = sleeper()
    script = f"""
box.run(sys.argv[1], run_in_background=True)
if {"fork" in ending} and os.fork() == 0:
    print(box.run("echo ready").stdout, end="", flush=True)
elif {"fork" not in ending}:
    print("ready", flush=True)
sys.stdin.read()
"""
    with start_python(script, command) as child:
        assert child.stdout.readline() == "ready\n"
        assert is_running(command)
        child.stdin.close() if ending == "exit" else child.kill()
        until(lambda: not is_running(command))


def test_a_forgotten_sandbox_ends_its_runner():
    box = Sandbox()
    runner = runner_of(box)
    del box
    gc.collect()
    until(lambda: runner.returncode == 0)


def test_closing_fails_the_calls_in_progress(box):
    command = sleeper()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(box.run, command)
        until(lambda: is_running(command))
        box.close()
        assert call.exception().code == "closed"
    assert not is_running(command)


def test_a_new_runner_keeps_the_mode_and_the_rules(box):
    box.add_rules(FORBIDDING["rules"])
    box.set_mode("auto")
    with pytest.raises(ShellvetError, match="signal 9") as raised:
        box.run("sleep 60", on_event=lambda _: runner_of(box).kill())
    assert raised.value.code == "runnerDied"
    assert "Touch something else." in box.run(FORBIDDEN).stderr
    assert box.run("touch a").refusal == "denied"


def test_nothing_runs_if_the_new_runner_cannot_open(tmp_path):
    (policy := tmp_path / "policy.toml").write_text("")
    with Sandbox(mode="workspace", policy=policy) as box:
        policy.write_text("broken")
        connection = box._session.connect()
        runner_of(box).kill()
        until(lambda: connection.failure)
        with pytest.raises(ShellvetError, match=r"policy\.toml"):
            box.run("touch a")
    assert not Path("a").exists()


def use_runner(monkeypatch, script):
    Path("runner").write_text(f"#!/bin/sh\n{script}\n")
    os.chmod("runner", 0o755)
    monkeypatch.setenv("SHELLVET_BINARY", "runner")


@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo hello; exec cat", "doesn't speak"), ("echo broken >&2; exit 3", "status 3: broken")],
)
def test_a_broken_runner_is_named(monkeypatch, script, cause):
    use_runner(monkeypatch, script)
    with pytest.raises(ShellvetError, match=cause):
        Sandbox()


def test_a_missing_runner_is_named(monkeypatch):
    monkeypatch.setenv("SHELLVET_BINARY", "absent")
    with pytest.raises(ShellvetError, match="absent") as raised:
        Sandbox()
    assert raised.value.code == "runnerMissing"


def test_events_and_fields_of_a_later_runner_are_tolerated(monkeypatch):

    later = r's/^({"id":[0-9]+,)("type":"result","result":{)/\1"type":"novel"}\n\1\2"novel":1,/'
    use_runner(monkeypatch, f"{BINARY} serve | sed -uE '{later.replace('{', '[{]')}'")
    with Sandbox(mode="auto") as box:
        result = box.run("echo hi")
    assert (result.stdout, result.to_dict()["novel"]) == ("hi\n", 1)


def test_the_blocking_sandbox_refuses_an_async_callback():
    async def approve(decision, call):
        return True

    with Sandbox(on_ask=approve) as box, pytest.raises(TypeError, match="AsyncSandbox"):
        box.run("touch a")


@pytest.mark.anyio
async def test_cancelling_a_task_ends_its_command():
    async with AsyncSandbox(mode="workspace") as box:
        for options in ({}, {"run_in_background": True}):
            command = sleeper()
            task = asyncio.create_task(box.run(command, **options))
            await asyncio.sleep(0)
            until(lambda: is_running(command))  # noqa: B023
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            until(lambda: not is_running(command))  # noqa: B023


@pytest.mark.anyio
async def test_a_question_is_cancelled_when_its_call_ends():
    gave_up = asyncio.Event()

    async def wait_for_ever(decision, call):
        try:
            await asyncio.Event().wait()
        finally:
            gave_up.set()

    policy = {"sandbox": {"approvalTimeout": 100}}
    async with AsyncSandbox(policy=policy, on_ask=wait_for_ever) as box:
        assert (await box.run("touch a")).status == "refused"
        await asyncio.wait_for(gave_up.wait(), 30)
