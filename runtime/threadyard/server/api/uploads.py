"""The endpoints that put a file into a thread's workspace, and remove one."""

import asyncio
import posixpath
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.requests import ClientDisconnect

from threadyard.permissions import PermissionDenied
from threadyard.permissions.policy import PathKey
from threadyard.sandbox import transfer
from threadyard.sandbox.filesystem import Filesystem
from threadyard.sandbox.protocol import FileError
from threadyard.sandbox.shell.files import MAX_PATH_BYTES, unfit
from threadyard.server.api.file_errors import CHANGING, sandbox_errors
from threadyard.server.api.files import hide_path_from_traces, is_outside, screen, transfer_slot
from threadyard.server.api.sandbox_use import gate_for, trail_for, using
from threadyard.server.auth import authorization
from threadyard.server.http import downloads
from threadyard.server.http.encoding import ResponseModel
from threadyard.server.http.errors import ApiError
from threadyard.server.http.limits import raw_body, sent_headers
from threadyard.server.http.openapi import CONTENT, describe
from threadyard.server.http.requests import ThreadId
from threadyard.storage.runs import Caller

router = APIRouter(prefix="/threads")

_CHANGE = f"{CONTENT} invalid_path permission_denied file_not_found file_unwritable sandbox_unavailable"
_UPLOAD = f"{_CHANGE} thread_being_deleted file_too_large disk_full upload_incomplete too_many_transfers"
_READS: tuple[PathKey, ...] = ("readFile", "listDir")
FilePath = Annotated[str, Query(alias="path", description="Within the workspace.")]


class Uploaded(ResponseModel):
    path: str
    size: int


@router.put("/{thread_id}/file", openapi_extra=describe(_UPLOAD, upload=True))
async def write_file(request: Request, thread_id: ThreadId, given: FilePath) -> Uploaded:
    """Save the body as a file, of up to 4 GiB: all of it, or none. It creates the thread and folders if need be."""
    hide_path_from_traces()
    # Before the thread, so that a request which is bound to fail leaves none behind.
    _check_path(given)
    _check_headers(request)
    thread, caller = await authorization.sandbox_user(request, "thread.upload", thread_id, create=True)
    _check_tool(request, caller)
    async with using(request, thread, caller, create=True) as sandbox:
        path = _inside(await sandbox.files.resolve(given))
        await screen(request, "writeFile", given, path, sandbox.files)
        trail = trail_for(request, thread, caller.actor)
        async with transfer_slot(request, thread_id), trail.file("upload", path) as details:
            details["size"] = size = await transfer.upload(sandbox, path, _body(request))
    return Uploaded(path=path, size=size)


@router.delete("/{thread_id}/file", status_code=204, openapi_extra=describe(_CHANGE))
async def remove_file(request: Request, thread_id: ThreadId, given: FilePath, recursive: bool = False) -> Response:
    """Remove a file or a link, or with `recursive` a folder and all that is in it."""
    hide_path_from_traces()
    _check_path(given := given.rstrip("/"))
    thread, caller = await authorization.sandbox_user(request, "thread.remove_file", thread_id)
    _check_tool(request, caller)
    async with using(request, thread, caller, create=False) as sandbox:
        # The last part is not followed: a link is removed, and not what it leads to.
        folder, name = posixpath.split(given)
        path = _inside(posixpath.normpath(posixpath.join(await sandbox.files.resolve(folder or "."), name)))
        await _screen_tree(request, ("writeFile", *_READS), given, path, sandbox.files)
        # A rule for reading covers what its path links to, so to remove a link on the way would lift the rule.
        with suppress(FileError):
            await _screen_tree(request, _READS, given, await sandbox.files.resolve(path), sandbox.files)
        async with trail_for(request, thread, caller.actor).file("remove", path, recursive=recursive or None):
            await transfer.remove(sandbox, path, recursive=recursive)
    return Response(status_code=204)


async def _screen_tree(request: Request, keys: Sequence[PathKey], given: str, path: str, files: Filesystem) -> None:
    """Raise PermissionDenied if a rule denies the path, or anything below it."""
    policy = authorization.replica_of(request).services.policy
    for key in keys:
        await screen(request, key, given, path, files)
        for denied in (await policy.denied_below([key], given, path, files.resolve)).values():
            raise PermissionDenied(denied.message(key))


def _check_path(given: str) -> None:
    if problem := unfit(given, MAX_PATH_BYTES):
        raise ApiError(400, "invalid_path", f"The path {problem}.")
    if posixpath.basename(given) in ("", ".", ".."):
        raise ApiError(400, "invalid_path", "The path must end with a name, as in data/sales.csv.")
    # Only the sandbox knows whether an absolute path is in its workspace.
    _inside(posixpath.normpath(given).lstrip("/"))


def _inside(resolved: str) -> str:
    if is_outside(resolved):
        raise ApiError(400, "invalid_path", "The path leads outside the workspace.")
    return resolved


def _check_headers(request: Request) -> None:
    headers = sent_headers(request)
    if headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise ApiError(400, "invalid_request", "Send the file itself as the body, as curl -T does, and not a form.")
    if "content-range" in headers:
        raise ApiError(
            400, "invalid_request", "An upload cannot be resumed. Send the whole file, with no Content-Range."
        )
    with sandbox_errors(CHANGING):
        transfer.check_size("The file", int(headers.get("content-length", 0)), transfer.MAX_FILE_BYTES)


def _check_tool(request: Request, caller: Caller) -> None:
    with sandbox_errors(CHANGING):
        gate_for(request, caller).screen_tool("writeFile")


async def _body(request: Request) -> AsyncIterator[bytes]:
    parts = raw_body(request)
    try:
        while True:
            async with asyncio.timeout(downloads.STALL_SECONDS):
                part = await anext(parts, None)
            if part is None:
                return
            yield part
    except (ClientDisconnect, TimeoutError):
        raise ApiError(400, "upload_incomplete", "The upload broke off, so the file is as it was.") from None
