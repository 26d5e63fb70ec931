"""Runs CPython's own test suites inside the sandbox and outside, and compares each result.

Usage: compare.py SUITE..., in a scratch workspace with `shellvet` on PATH.
"""

import fnmatch
import importlib
import json
import os
import shlex
import signal
import subprocess
import sys
import unittest

# What the sandbox does differently on purpose. docs/sandbox.md gives the same list.
DELIBERATE = {"Another user's id is invalid, not forbidden": ["test_user", "test_group"]}
DELIBERATE_AS_ROOT = {
    "There are no other users or groups": ["*chown*", "test_*groups"],
    "Attributes named trusted.* can't be set": ["test_copy*xattr*"],
    "`access` goes by a file's mode, though root can write there": ["test_read_only_directory"],
}


class Outcomes(unittest.TestResult):
    """Each test's outcome, by its id."""

    def __init__(self) -> None:
        super().__init__()
        self.all: dict[str, str] = {}

    def startTest(self, test: unittest.TestCase) -> None:
        self.all[test.id()] = "passed"

    def finish(self) -> dict[str, str]:
        for test, why in self.skipped:
            self.all[getattr(test, "test_case", test).id()] = f"skipped: {why}"
        for test, trace in self.failures + self.errors:
            self.all[getattr(test, "test_case", test).id()] = (
                f"failed: {trace.strip().splitlines()[-1]}"
            )
        return self.all


def run_suite(suite: str, report: str) -> None:
    outcomes = Outcomes()
    module = importlib.import_module(f"test.test_{suite}")
    unittest.defaultTestLoader.loadTestsFromModule(module).run(outcomes)
    with open(report, "w") as file:
        json.dump(outcomes.finish(), file)


def outcomes_of(suite: str, place: str) -> dict[str, str]:
    folder = os.path.abspath(f"{place}-{suite}")
    os.mkdir(folder)
    command = [sys.executable, __file__, "--run", suite, f"{folder}/report.json"]
    if place == "inside":
        command = ["shellvet", "run", "--yes", "--workspace", folder, shlex.join(command)]
    ran = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if ran.returncode != 0:
        sys.exit(
            f"test_{suite} ended with {ran.returncode} {place}:\n{ran.stderr.decode()[-2000:]}"
        )
    with open(f"{folder}/report.json") as file:
        outcomes: dict[str, str] = json.load(file)
    return outcomes


def compare(suite: str) -> bool:
    outside, inside = outcomes_of(suite, "outside"), outcomes_of(suite, "inside")
    differing = [
        test
        for test in sorted(outside | inside)
        if outside.get(test, "").split(":")[0] != inside.get(test, "").split(":")[0]
    ]
    deliberate = DELIBERATE | (DELIBERATE_AS_ROOT if os.geteuid() == 0 else {})
    patterns = [pattern for patterns in deliberate.values() for pattern in patterns]
    unexpected = [
        test for test in differing if not any(fnmatch.fnmatch(test, f"*.{it}") for it in patterns)
    ]
    print(
        f"test_{suite}: {len(outside)} tests, {len(differing) - len(unexpected)} differ on purpose"
    )
    for test in unexpected:
        print(f"{test}\n  outside: {outside.get(test)}\n  inside:  {inside.get(test)}")
    return bool(outside) and not unexpected


if __name__ == "__main__":
    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.argv[1] == "--run":
        run_suite(*sys.argv[2:])
    elif [suite for suite in sys.argv[1:] if not compare(suite)]:
        sys.exit(1)
