#!/usr/bin/env python3
"""Runs a program where making a namespace fails, as it does under Docker's default seccomp profile.

tests/containers/without-namespaces.py cargo test -p shellvet --test sandbox
"""

import ctypes
import errno
import os
import platform
import struct
import sys

# clone, then unshare, mount, umount2, pivot_root, setns and kcmp.
CLONE, *REFUSED = {
    "x86_64": [56, 272, 165, 166, 155, 308, 312],
    "aarch64": [220, 97, 40, 39, 41, 268, 272],
}[platform.machine()]
# The same everywhere: open_tree, move_mount, fsopen, fsconfig, fsmount, pidfd_getfd, mount_setattr.
REFUSED += [428, 429, 430, 431, 432, 438, 442]
CLONE3 = 435
NAMESPACE_FLAGS = 0x7E020000

LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x00050000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, MODE_FILTER = 22, 38, 2


def instructions() -> list[tuple[int, int, int, int]]:
    program = [(LOAD, 0, 0, 0)]
    for number, error in [(it, errno.EPERM) for it in REFUSED] + [(CLONE3, errno.ENOSYS)]:
        program += [(IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL | error)]
    return [
        *program,
        (IF_EQUAL, 0, 3, CLONE),
        (LOAD, 0, 0, 16),
        (IF_ANY_BIT, 0, 1, NAMESPACE_FLAGS),
        (RETURN, 0, 0, FAIL | errno.EPERM),
        (RETURN, 0, 0, ALLOW),
    ]


def main() -> None:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in instructions()))
    program = struct.pack("HP", len(instructions()), ctypes.addressof(code))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    if prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(PR_SET_SECCOMP, MODE_FILTER, program, 0, 0):
        sys.exit(f"can't install the filter: {os.strerror(ctypes.get_errno())}")
    os.execvpe(sys.argv[1], sys.argv[1:], {**os.environ, "SHELLVET_TEST_BACKEND": "landlock"})


if __name__ == "__main__":
    main()
