"""Does random things to the files in the working folder.

Most of them fail, which is part of the test.

Usage: operations.py SEED COUNT
"""

import contextlib
import ctypes
import mmap
import os
import random
import sys

dice = random.Random(sys.argv[1])
# Closed only at the end, so that a file is written to under a name that it no longer has.
held = []


def path():
    if dice.random() < 0.7:
        found = [
            os.path.join(folder, name)
            for folder, inner, files in os.walk(".")
            for name in inner + files
        ]
        if found:
            return dice.choice(sorted(found))
    return new_path()


def new_path():
    folders = sorted(folder for folder, _, _ in os.walk("."))
    return os.path.join(
        dice.choice(folders), dice.choice(["a", "b", "c", "d e", "é", "build", "\udcff"])
    )


def content():
    return dice.randbytes(dice.choice([0, 1, 7, 7, 5000]))


def opened(name, flags):
    file = os.open(name, flags | os.O_NONBLOCK, dice.choice([0o666, 0o755, 0o600]))
    held.append(file)
    return file


def through_memory():
    with mmap.mmap(opened(path(), os.O_RDWR), 1) as memory:
        memory[0] = (memory[0] + 1) % 256


def exchange():
    here, swap = -100, 2
    ctypes.CDLL(None).renameat2(here, os.fsencode(path()), here, os.fsencode(path()), swap)


def remove_tree():
    top = path()
    for folder, inner, files in os.walk(top, topdown=False):
        for name in (os.path.join(folder, name) for name in inner + files):
            (os.rmdir if os.path.isdir(name) and not os.path.islink(name) else os.unlink)(name)
    os.rmdir(top)


def save_by_renaming():
    os.write(opened("draft", os.O_WRONLY | os.O_CREAT | os.O_EXCL), content())
    os.rename("draft", path())


OPERATIONS = [
    lambda: os.write(opened(new_path(), os.O_WRONLY | os.O_CREAT | os.O_TRUNC), content()),
    lambda: os.write(opened(new_path(), os.O_WRONLY | os.O_CREAT), content()),
    lambda: os.write(opened(path(), os.O_WRONLY | os.O_TRUNC), content()),
    lambda: os.write(opened(path(), os.O_WRONLY | os.O_APPEND), content()),
    lambda: os.pwrite(opened(path(), os.O_RDWR), content(), dice.randrange(9000)),
    lambda: held and os.write(dice.choice(held), content()),
    lambda: os.truncate(path(), dice.randrange(20)),
    lambda: os.mkdir(new_path()),
    lambda: os.mkdir(new_path(), 0o700),
    lambda: os.unlink(path()),
    lambda: os.rmdir(path()),
    lambda: os.rename(path(), path()),
    lambda: os.rename(path(), new_path()),
    lambda: os.link(path(), new_path(), follow_symlinks=False),
    lambda: os.symlink(dice.choice(["a", "b", "c/a", "missing"]), new_path()),
    lambda: os.mkfifo(new_path()),
    lambda: os.chmod(
        name := path(),
        dice.choice([0o755, 0o700, 0o555] + [0o644, 0o444] * (not os.path.isdir(name))),
    ),
    lambda: os.utime(path(), ns=(1, dice.randrange(10**18)), follow_symlinks=False),
    lambda: os.setxattr(path(), "user.note", content()[:20]),
    lambda: os.removexattr(path(), "user.note"),
    through_memory,
    exchange,
    remove_tree,
    save_by_renaming,
]

for _ in range(int(sys.argv[2])):
    with contextlib.suppress(OSError, ValueError):
        dice.choice(OPERATIONS)()
    while len(held) > 20:
        os.close(held.pop(0))
