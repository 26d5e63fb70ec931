#!/usr/bin/env python3
"""Serves the demo under a container runtime, as an ordinary user, and runs and undoes a command.

    tests/containers/demo.py DOCKERS_DEFAULT_SECCOMP.json [runc | crun]

Run it as root, after a build. The container has no capabilities, a masked /proc and a read-only
root made of this machine's system folders and this checkout.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
USER = 1000


def seccomp(profile: dict[str, Any]) -> dict[str, Any]:
    """What an engine makes of its profile for a container with no capabilities."""
    machine = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]

    def applies(rule: dict[str, Any]) -> bool:
        includes, excludes = rule.get("includes") or {}, rule.get("excludes") or {}
        is_included = not includes.get("caps") and machine in (includes.get("arches") or [machine])
        return is_included and machine not in (excludes.get("arches") or [])

    kept = ("names", "action", "args", "errnoRet")
    rules = [
        {key: it[key] for key in kept if it.get(key)} for it in profile["syscalls"] if applies(it)
    ]
    return {"defaultAction": profile["defaultAction"], "syscalls": rules}


def bundle(folder: Path, profile: dict[str, Any]) -> None:
    def bind(source: object, target: str, access: str = "ro") -> dict[str, Any]:
        return {"source": str(source), "destination": target, "options": ["rbind", access]}

    def fresh(kind: str, target: str, *options: str) -> dict[str, Any]:
        return {"type": kind, "source": kind, "destination": target, "options": options}

    (folder / "root").mkdir()
    for name in ["home", "tmp"]:
        (folder / name).mkdir()
        os.chown(folder / name, USER, USER)
    node = Path(shutil.which("node") or "node").resolve()
    system = [it for it in ["/usr", "/bin", "/lib", "/lib64", "/etc"] if os.path.exists(it)]
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": True},
        "process": {
            "user": {"uid": USER, "gid": USER},
            "args": ["/opt/node", "node-demo/dist/server/main.js"],
            "cwd": "/opt/shellvet",
            "env": [
                "PATH=/usr/bin:/bin",
                "HOME=/home/node",
                "PORT=0",
                "SANDBOX_DIR=/home/node/app",
            ],
            "capabilities": {},
            "noNewPrivileges": True,
        },
        "mounts": [
            fresh("proc", "/proc"),
            fresh("tmpfs", "/dev", "mode=755"),
            fresh("devpts", "/dev/pts", "newinstance", "ptmxmode=0666"),
            fresh("tmpfs", "/dev/shm", "noexec", "mode=1777"),
            *[bind(it, it) for it in system],
            bind(node, "/opt/node"),
            bind(CHECKOUT, "/opt/shellvet"),
            bind(folder / "home", "/home/node", "rw"),
            bind(folder / "tmp", "/tmp", "rw"),
        ],
        "linux": {
            "namespaces": [{"type": it} for it in ["pid", "ipc", "uts", "mount"]],
            "maskedPaths": ["/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/acpi"],
            "readonlyPaths": ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys"],
            "seccomp": seccomp(profile),
        },
    }
    (folder / "config.json").write_text(json.dumps(config))


def check(url: str, home: Path) -> None:
    def post(route: str, body: object) -> str:
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{url}/api/{route}", json.dumps(body).encode(), headers)
        return opener.open(request).read().decode()

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"<html" in opener.open(url).read()
    command = "echo made > note; grep -E '^(Uid|CapPrm|CapBnd)' /proc/self/status"
    message = {"id": "1", "role": "user", "parts": [{"type": "text", "text": command}]}
    answer = post("chat", {"messages": [message], "metadata": {"mode": "yolo"}})
    assert f"Uid:\\t{USER}" in answer and "CapBnd:\\t0000000000000000" in answer, answer
    assert (home / "app/note").read_text() == "made\n"
    assert '"backend":"landlock"' in next(home.glob(".local/state/shellvet/*.jsonl")).read_text()
    post("undo", {"checkpoint": json.loads(post("session", {}))["history"][0]["id"]})
    assert not (home / "app/note").exists()


def main() -> None:
    profile, runtime = json.loads(Path(sys.argv[1]).read_text()), [*sys.argv[2:], "runc"][0]
    name = f"shellvet-demo-{os.getpid()}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        bundle(folder, profile)
        (folder / "home/app").mkdir()
        os.chown(folder / "home/app", USER, USER)
        start = [runtime, "run", "--bundle", scratch, name]
        with subprocess.Popen(start, stdout=subprocess.PIPE, text=True) as container:
            try:
                urls = (re.search(r"http://\S+", line) for line in container.stdout or [])
                check(next(filter(None, urls))[0], folder / "home")
            finally:
                subprocess.run([runtime, "kill", name, "KILL"], check=False)
    print("The demo served its page, ran a command on Landlock, and undid it.")


if __name__ == "__main__":
    main()
