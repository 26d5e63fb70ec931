"""Times the Python package for bench/suites/python.mjs, which asks with a line of JSON each time.

The answer is a line with the times in milliseconds.
"""

import asyncio
import json
import subprocess
import sys
from time import perf_counter

from shellvet import AsyncSandbox, Policy, Sandbox

ROUNDS = 6


def timed(function, *args, **keywords) -> float:
    start = perf_counter()
    function(*args, **keywords)
    return (perf_counter() - start) * 1000


def decide(commands: list[str], context: dict[str, str]) -> list[float]:
    check = Policy().check
    times = []
    for command in commands * ROUNDS:
        start = perf_counter()
        _ = check(command, **context).verdict
        times.append((perf_counter() - start) * 1000)
    return times[len(commands) :]  # The first round loads the specs.


def run(box: Sandbox, command: str) -> None:
    if (result := box.run(command)).exit_code != 0:
        sys.exit(result.stderr)


async def time_async_run(box: AsyncSandbox, command: str) -> float:
    start = perf_counter()
    if (result := await box.run(command)).exit_code != 0:
        sys.exit(result.stderr)
    return (perf_counter() - start) * 1000


def main(workspace: str) -> None:
    async_box = AsyncSandbox(workspace, mode="workspace")
    with Sandbox(workspace, mode="workspace") as box, asyncio.Runner() as loop:
        jobs = {
            "decide": decide,
            "run": lambda command: [timed(run, box, command)],
            "runAsync": lambda command: [loop.run(time_async_run(async_box, command))],
            "spawn": lambda argv: [timed(subprocess.run, argv, capture_output=True, check=True)],
        }
        for line in sys.stdin:
            name, *args = json.loads(line)
            print(json.dumps(jobs[name](*args)), flush=True)
        loop.run(async_box.close())


main(sys.argv[1])
