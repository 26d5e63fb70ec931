"""The tools of deepagents, each written once for its blocking and its async method."""

from __future__ import annotations

import os
import shlex

from deepagents.backends.protocol import (
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    GlobResult,
    GrepMatch,
    GrepResult,
    LsResult,
    ReadResult,
    WriteResult,
)
from deepagents.backends.utils import compile_grep_include_glob, slice_read_response

from .._errors import ShellvetError
from .._execution import base64
from .._frameworks import files
from .._frameworks.commands import REFUSED, TooMuchOutput, capture, for_model
from .._operations import Operations

#: What a model can cause, and so must hear of as text.
FAILURES = (OSError, ValueError, ShellvetError)
MAX_READ_BYTES = 32 << 20
MAX_GLOB_MATCHES = 10_000
TRANSFER_ERRORS: dict[type[Exception], str] = {
    FileNotFoundError: "file_not_found",
    IsADirectoryError: "is_directory",
    PermissionError: "permission_denied",
}


async def execute(box: Operations, command: str, *, timeout: int | None = None) -> ExecuteResponse:
    # The model chooses it, so it is the call's own timeout, which the policy caps.
    call = {"command": command, "timeout": timeout * 1000 if timeout else None}
    try:
        result = await box.run(call)
    except FAILURES as refusal:
        return ExecuteResponse(str(refusal), REFUSED)
    is_truncated = bool(result.stdout_file or result.stderr_file)
    return ExecuteResponse(for_model(result), result.exit_code, is_truncated)


async def ls(box: Operations, path: str) -> LsResult:
    try:
        entries = await files.list_folder(box, path)
    except FAILURES as error:
        return LsResult(error=str(error))
    found = [FileInfo(path=os.path.join(path, it.name), is_dir=it.kind == "d") for it in entries]
    return LsResult(entries=found)


async def read(box: Operations, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
    try:
        content = await files.read_bytes(box, file_path, MAX_READ_BYTES + 1)
    except FAILURES as error:
        return ReadResult(error=str(error))
    if len(content) > MAX_READ_BYTES:
        size = f"{MAX_READ_BYTES >> 20} MiB"
        return ReadResult(error=f"{file_path} is over {size}. Read a part of it with a command.")
    if b"\0" in content or content.startswith(b"%PDF-"):
        return ReadResult(file_data={"content": base64(content), "encoding": "base64"})
    text = content.decode("utf-8-sig", errors="replace")
    return slice_read_response({"content": text, "encoding": "utf-8"}, offset, limit)


async def write(box: Operations, file_path: str, content: str) -> WriteResult:
    try:
        await files.write_bytes(box, file_path, content.encode(errors="replace"))
    except FAILURES as error:
        return WriteResult(error=f"Error: {error}")
    return WriteResult(path=file_path)


async def edit(
    box: Operations, file_path: str, old_string: str, new_string: str, replace_all: bool = False
) -> EditResult:
    try:
        result = await box.edit_file(file_path, old_string, new_string, replace_all=replace_all)
        files.require_success(result, file_path)
    except FAILURES as error:
        return EditResult(error=f"Error: {error}")
    return EditResult(path=file_path, occurrences=result.file.replacements if result.file else None)


async def delete(box: Operations, file_path: str) -> DeleteResult:
    try:
        await files.remove(box, file_path)
    except FAILURES as error:
        return DeleteResult(error=f"Error: {error}")
    return DeleteResult(path=file_path)


async def _search(box: Operations, root: str, words: list[str]) -> tuple[bytes, bool]:
    """What a search prints, and whether that is all. It goes on past what it can't read."""
    try:
        result, found, _ = await capture(box, shlex.join(words), env=files.PLAIN_ERRORS)
    except TooMuchOutput as error:
        return error.stdout, False
    if result.status == "refused" or (result.stderr and not found):
        files.require_success(result, root)
    return found, result.status == "exited"


async def grep(
    box: Operations,
    pattern: str,
    path: str | None = None,
    glob: str | None = None,
    *,
    max_count: int | None = None,
    ignore_case: bool = False,
) -> GrepResult:
    root = os.path.join(box.workspace, path) if path else box.workspace
    flags = "-rsHnFZIi" if ignore_case else "-rsHnFZI"
    try:
        is_wanted = compile_grep_include_glob(glob) if glob else lambda _: True
        base = root if (await files.stat(box, root)).kind == "d" else os.path.dirname(root)
        words = ["grep", flags, "--exclude-dir=.git", "-e", pattern, "--", root]
        found, is_whole = await _search(box, root, words)
    except FAILURES as error:
        return GrepResult(error=str(error))
    matches: list[GrepMatch] = []
    for row in found.decode(errors="replace").split("\n")[:-1]:
        file, _, rest = row.partition("\0")
        line, _, text = rest.partition(":")
        if line.isdecimal() and is_wanted(os.path.relpath(file, base)):
            if len(matches) == max_count:
                return GrepResult(matches=matches, truncated=True)
            matches.append(GrepMatch(path=file, line=int(line), text=text.removesuffix("\r")))
    return GrepResult(matches=matches, truncated=not is_whole)


async def glob(box: Operations, pattern: str, path: str | None = None) -> GlobResult:
    root = os.path.join(box.workspace, path) if path else box.workspace
    words = ["find", "-H", root, "-name", ".git", "-prune", "-o", "-xtype", "f", "-printf", r"%P\0"]
    try:
        is_wanted = compile_grep_include_glob(pattern)
        found, is_whole = await _search(box, root, words)
    except FAILURES as error:
        return GlobResult(error=str(error))
    names = sorted(filter(is_wanted, found.decode(errors="replace").split("\0")[:-1]))
    matches = [FileInfo(path=os.path.join(root, it), is_dir=False) for it in names]
    if is_whole and len(matches) <= MAX_GLOB_MATCHES:
        return GlobResult(matches=matches)
    return GlobResult(None, matches[:MAX_GLOB_MATCHES], truncated=True, truncation_reason="budget")


async def upload(box: Operations, uploads: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
    responses = [FileUploadResponse(path) for path, _ in uploads]
    for response, (path, content) in zip(responses, uploads, strict=True):
        try:
            await files.write_bytes(box, path, content)
        except FAILURES as error:
            response.error = TRANSFER_ERRORS.get(type(error), str(error))
    return responses


async def download(box: Operations, paths: list[str]) -> list[FileDownloadResponse]:
    responses = [FileDownloadResponse(path) for path in paths]
    for response in responses:
        try:
            response.content = await files.read_bytes(box, response.path)
        except FAILURES as error:
            response.error = TRANSFER_ERRORS.get(type(error), str(error))
    return responses
