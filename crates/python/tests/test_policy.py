"""These commands are only classified."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from support import BINARY, ROOT

from shellvet import Policy, ShellvetError

TOML = '[[rules]]\nbehavior = "deny"\ncommand = "make"\n'
SETTINGS = {"rules": [{"behavior": "deny", "command": "make"}]}


def in_characters(decision, call):
    text = (call.get("command") or call.get("path") or "").encode()
    for part in decision["findings"] + decision["commands"]:
        part["span"] = [len(text[:offset].decode()) for offset in part["span"]]
    return decision


@pytest.mark.parametrize("mode", ["default", "plan", "auto", "workspace", "yolo"])
def test_agrees_with_the_binary_on_every_case(mode):
    files = sorted((ROOT / "tests/cases").glob("*.jsonl"))
    rows = [json.loads(it) for file in files for it in file.read_bytes().splitlines() if it.strip()]
    calls = [row.get("call") or {"command": row["command"]} for row in rows]
    sandboxed = mode == "workspace"
    flags = ["--mode", mode, "--workspace", "/app", *["--sandboxed"] * sandboxed]
    answers = subprocess.run(
        [BINARY, "check", "--batch", *flags],
        input="".join(json.dumps(call) + "\n" for call in calls).encode(),
        env={"HOME": "/home/agent"},
        stdout=subprocess.PIPE,
    ).stdout.splitlines()
    assert len(calls) > 500
    policy = Policy()
    context = {"mode": mode, "workspace": "/app", "home": "/home/agent", "sandboxed": sandboxed}
    for call, native in zip(calls, map(json.loads, answers), strict=True):
        if "error" in native:
            with pytest.raises(ShellvetError):
                policy.check(call, **context)
        else:
            decision = json.loads(json.dumps(policy.check(call, **context).to_dict()))
            assert decision == in_characters(native, call), call


def test_reads_every_form_of_policy():
    Path("p.toml").write_text("\ufeff" + TOML.replace("\n", "\r\n\r\n"))
    Path("p.json").write_text(json.dumps(SETTINGS))
    forms = [SETTINGS, TOML, "\ufeff " + json.dumps(SETTINGS), Path("p.toml")]
    policies = [*map(Policy, forms), Policy.from_file("p.json"), Policy(Policy(TOML).to_dict())]
    for policy in [*policies, pickle.loads(pickle.dumps(policies[0]))]:
        assert policy.check("make", mode="yolo").verdict == "deny"
    assert Policy().check("make", mode="yolo").verdict == "allow"


def test_spans_are_slices():
    command = "echo 'é😀' && git push --force"
    decision = Policy().check(command)
    assert command[slice(*decision.findings[0].span)] == "--force"
    assert [command[slice(*it.span)] for it in decision.commands] == command.split(" && ")
    assert pickle.loads(pickle.dumps(decision)) == decision
    assert repr(decision).startswith("Decision(") and "verdict='deny'" in repr(decision)


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: Policy({"rules": [{"behaviour": "deny"}]}), r"rules\[0\].*behaviour"),
        (lambda: Policy({"rules": {1, 2}}), "not a set"),
        (lambda: Policy("mode = "), "line 1"),
        (lambda: Policy.from_file("absent.toml"), "absent.toml"),
        (lambda: Policy().check({"command": 1}), "call.command"),
        (lambda: Policy().check({"comand": "ls"}), "comand"),
        (lambda: Policy().check({"command": "ls", "hosts": "example.com"}), "call.hosts"),
        (lambda: Policy().check("ls \ud800"), "call.command"),
        (lambda: Policy().check("ls", mode="careful"), "context.mode"),
        (lambda: Policy().check("ls", sandboxed="no"), "context.sandboxed"),
    ],
)
def test_bad_input_names_its_cause(use, cause):
    with pytest.raises(ShellvetError, match=cause) as raised:
        use()
    assert pickle.loads(pickle.dumps(raised.value)).code == "invalid"


def test_paths_may_be_path_objects():
    call = {"tool": "writeFile", "path": Path("/app/a"), "content": ""}
    assert Policy().check(call, mode="workspace", workspace=Path("/app")).verdict == "allow"


def test_a_wrong_argument_is_a_type_error():
    with pytest.raises(TypeError, match="sandbox"):
        Policy().check("ls", sandbox=True)
    with pytest.raises(TypeError, match=r"shlex\.join"):
        Policy().check(["ls"])


def test_import_leaves_out_slow_modules():
    script = "import sys, shellvet; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "shellvet._native" in loaded
    assert not {"asyncio", "dataclasses", "inspect", "subprocess"} & set(loaded)
