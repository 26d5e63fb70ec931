"""File operations that raise Python's own errors. Each is a call, decided and confined.

What no file tool does is one plain command. Its path is a quoted word, so rules see it.
"""

import errno
import os
import shlex
from binascii import a2b_base64
from hashlib import sha256
from typing import NamedTuple

from .._operations import Operations
from ..types import RunResult
from .commands import capture, joined, notes

#: What a `writeFile` call holds, as base64, within the policy's limit on a call.
CALL_BYTES = 700 << 10
PIECE_BYTES = 8 << 20
#: Errors then have the words of `os.strerror`.
PLAIN_ERRORS = {"LC_ALL": "C"}
ERRORS = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EACCES, errno.ELOOP)


class Refused(PermissionError):
    """The policy, a person or the sandbox stopped an operation. The text is for the model."""


class Entry(NamedTuple):
    name: str
    kind: str
    """A letter of find's `%Y`, which follows links: `f`, `d`, `N` for a broken link, and so on."""
    size: int | None


def require_success(result: RunResult, path: str) -> RunResult:
    if result.exit_code == 0:
        return result
    reason = joined(result.stderr, notes(result)).strip()
    if result.status == "refused" or result.violations:
        raise Refused(reason)
    # The path comes first in the message, and could hold such words itself.
    cause = result.stderr.rpartition(": ")[2]
    for number in ERRORS:
        if cause.startswith(os.strerror(number)):
            raise OSError(number, os.strerror(number), path)
    raise OSError(reason)


async def run_on(box: Operations, path: str, *words: str) -> bytes:
    """Runs a program that works on `path`, and returns what it prints."""
    result, stdout, _ = await capture(box, shlex.join(words), env=PLAIN_ERRORS)
    require_success(result, path)
    return stdout


async def read_bytes(box: Operations, path: str, limit: int | None = None) -> bytes:
    """The whole file, or at most its first `limit` bytes."""
    content = bytearray()
    while True:
        length = PIECE_BYTES if limit is None else min(PIECE_BYTES, limit - len(content))
        result = await box.read_file(path, offset=len(content), length=length, binary=True)
        content += a2b_base64(require_success(result, path).stdout)
        if not (result.file and result.file.next_offset) or len(content) == limit:
            return bytes(content)


async def write_bytes(box: Operations, path: str, content: bytes) -> None:
    if len(content) > CALL_BYTES:
        return await _write_large(box, path, content)
    try:
        # As text where it can be, so that rules on content see it.
        sent: str | bytes = content if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        sent = content
    require_success(await box.write_file(path, sent), path)


async def _write_large(box: Operations, path: str, content: bytes) -> None:
    """The pieces gather in the scratchpad, so that one call replaces the file, or none does."""
    *earlier, last = (content[at : at + PIECE_BYTES] for at in range(0, len(content), PIECE_BYTES))
    # An approved tool runs again, and must then make the very calls that were shown.
    stem = sha256(os.fsencode(path) + content).hexdigest()[:16]
    staged = [f'"$TMPDIR"/upload-{stem}-{number}' for number in range(len(earlier))]
    folder, target = shlex.quote(os.path.dirname(path) or "."), shlex.quote(path)
    command = " ".join([f"mkdir -p -- {folder} && cat", *staged, f"- > {target}"])
    command += " ".join([" && rm --", *staged]) if staged else ""

    # A rule about the file tool must hold for a large file too.
    write = (await box.check({"tool": "writeFile", "path": path, "content": ""})).decision
    would_skip_ask = write.verdict == "ask" and (await box.check(command)).token is None
    if write.verdict == "deny" or would_skip_ask:
        reasons = [it.message for it in write.findings if it.verdict == write.verdict]
        raise Refused(f"The policy doesn't allow this write to {path}: {'; '.join(reasons)}")
    for name, piece in zip(staged, earlier, strict=True):
        require_success(await box.run(f"cat > {name}", stdin=piece), path)
    require_success(await box.run(command, stdin=last, env=PLAIN_ERRORS), path)


async def _find(box: Operations, path: str, depth: str) -> list[Entry]:
    """The `listDirectory` tool stops at 1,000 entries, and doesn't say where a link leads."""
    start = os.path.join(box.workspace, path)
    depths = ("-mindepth", depth, "-maxdepth", depth)
    found = await run_on(box, path, "find", "-H", start, *depths, "-printf", r"%y %Y %s %f\0")
    rows = (os.fsdecode(row).split(" ", 3) for row in found.split(b"\0")[:-1])
    return [Entry(name, kind, int(size) if own == "f" else None) for own, kind, size, name in rows]


async def stat(box: Operations, path: str) -> Entry:
    (entry,) = await _find(box, path, "0")
    if entry.kind == "N":
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return entry


async def list_folder(box: Operations, path: str) -> list[Entry]:
    return sorted(await _find(box, os.path.join(path, ""), "1"), key=lambda entry: entry.name)


async def remove(box: Operations, path: str) -> None:
    await run_on(box, path, "rm", "-r", "--", path)
