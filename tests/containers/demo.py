#!/usr/bin/env python3
"""Serves the demo's image with no privilege, and runs and undoes a command.

    tests/containers/demo.py docker
    tests/containers/demo.py podman --security-opt seccomp=DOCKERS_DEFAULT.json

`./x check-container` builds the image first. The flags go to the engine's `run`.
"""

import json
import os
import re
import subprocess
import sys
import urllib.request

NAME = f"shellvet-demo-{os.getpid()}"
UNPRIVILEGED = ["--cap-drop", "all", "--security-opt", "no-new-privileges"]


def check(url: str, engine: str) -> None:
    def post(route: str, body: object) -> str:
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{url}/api/{route}", json.dumps(body).encode(), headers)
        return opener.open(request).read().decode()

    def inside(script: str) -> str:
        return subprocess.check_output([engine, "exec", NAME, "sh", "-c", script], text=True)

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"<html" in opener.open(url).read()
    assert " /proc/sys " in inside("cat /proc/self/mounts"), "/proc isn't masked"
    command = "echo made > note; grep -E '^(Uid|CapPrm|CapBnd)' /proc/self/status"
    message = {"id": "1", "role": "user", "parts": [{"type": "text", "text": command}]}
    answer = post("chat", {"messages": [message], "metadata": {"mode": "yolo"}})
    assert "Uid:\\t1000" in answer and "CapBnd:\\t0000000000000000" in answer, answer
    notes = "find /home/node /tmp -name note -exec cat {} +"
    assert inside(notes) == "made\n"
    assert '"backend":"landlock"' in inside("cat /home/node/.local/state/shellvet/*.jsonl")
    post("undo", {"checkpoint": json.loads(post("session", {}))["history"][0]["id"]})
    assert inside(notes) == ""


def main() -> None:
    engine, *flags = sys.argv[1:]
    start = [engine, "run", "--rm", "--name", NAME, "--network", "host", "--env", "PORT=0"]
    start += [*UNPRIVILEGED, *flags, "shellvet-demo"]
    with subprocess.Popen(start, stdout=subprocess.PIPE, text=True) as container:
        try:
            urls = (re.search(r"http://\S+", line) for line in container.stdout or [])
            check(next(filter(None, urls))[0], engine)
        finally:
            subprocess.run([engine, "kill", NAME], check=False, stdout=subprocess.DEVNULL)
    print("The demo served its page, ran a command on Landlock, and undid it.")


if __name__ == "__main__":
    main()
