"""The endpoints that read a thread's workspace: nothing outside it, and nothing that is denied."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from opentelemetry import trace

from threadyard.permissions import PermissionDenied
from threadyard.permissions.policy import PathKey
from threadyard.sandbox import transfer
from threadyard.sandbox.filesystem import Filesystem
from threadyard.sandbox.protocol import FileMissing
from threadyard.sandbox.service import ThreadSandbox
from threadyard.sandbox.shell.transfer import Block
from threadyard.server.api.file_errors import sandbox_errors
from threadyard.server.api.sandbox_use import trail_for
from threadyard.server.auth import authorization
from threadyard.server.auth.actors import actor_of
from threadyard.server.auth.guard import user_of
from threadyard.server.http.downloads import Download
from threadyard.server.http.encoding import Json, ResponseModel
from threadyard.server.http.openapi import CONTENT, THREAD, describe
from threadyard.server.http.requests import ThreadId
from threadyard.server.http.slots import Limit, Slots
from threadyard.storage.runs import Caller
from threadyard.storage.threads import Thread

# A backend lists names alone, so each takes a try of its own.
_MOST_TOLD_APART = 100
_PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_TOO_MANY = "A server moves at most {each} files at once for one user or thread, and {in_all} in all. Try again."
# Each holds a shell and a few blocks.
TRANSFERS = Limit(each=8, in_all=32, queue_seconds=60, refusal=(429, "too_many_transfers", _TOO_MANY))

router = APIRouter(prefix="/threads")

_FILE = f"{CONTENT} file_not_found file_unreadable sandbox_unavailable"
PathQuery = Annotated[str, Query(alias="path", description="Within the workspace.")]


class SandboxPhase(ResponseModel):
    phase: str | None


class Folder(ResponseModel):
    names: list[str]
    folders: list[str]


@router.get("/{thread_id}/sandbox", response_model=SandboxPhase, openapi_extra=describe(THREAD, "sandbox_unavailable"))
async def get_sandbox(request: Request, thread_id: ThreadId) -> Response:
    """The sandbox's phase, without waking it. Null if the thread has none."""
    thread = await authorization.thread_for(request, "thread.get", thread_id)
    with sandbox_errors():
        phase = await authorization.replica_of(request).services.sandboxes.phase(thread)
    return Json(SandboxPhase(phase=phase), headers=_PRIVATE)


@router.get("/{thread_id}/files", response_model=Folder, openapi_extra=describe(_FILE))
async def list_files(request: Request, thread_id: ThreadId, given: PathQuery = "") -> Response:
    """The names in a folder of the workspace, and which of the first 100 are folders. It wakes the sandbox."""
    async with _opened(request, thread_id, given, "listDir") as (_, sandbox, path):
        names = [*await sandbox.files.list(path)]
        folders = [name for name in names[:_MOST_TOLD_APART] if await _is_folder(sandbox.files, f"{path}/{name}")]
        return Json(Folder(names=names, folders=folders), headers=_PRIVATE)


@router.get("/{thread_id}/file", openapi_extra=describe(_FILE, "too_many_transfers", download=True))
async def read_file(request: Request, thread_id: ThreadId, given: PathQuery = "") -> Response:
    """Download a file of the workspace, of up to 4 GiB. It wakes the sandbox."""

    @asynccontextmanager
    async def opening() -> AsyncIterator[tuple[str, AsyncIterator[Block]]]:
        async with (
            _opened(request, thread_id, given, "readFile") as (thread, sandbox, path),
            transfer_slot(request, thread_id),
            await _recorded(request, thread, transfer.download(sandbox, path), path) as blocks,
        ):
            yield PurePosixPath(path).name, blocks

    return Download(opening, _PRIVATE)


@router.get("/{thread_id}/archive", openapi_extra=describe(_FILE, "too_many_transfers", download=True))
async def read_archive(request: Request, thread_id: ThreadId, given: PathQuery = "") -> Response:
    """Download a folder of the workspace as a tar, without what the permission rules deny. It wakes the sandbox."""
    policy = authorization.replica_of(request).services.policy

    @asynccontextmanager
    async def opening() -> AsyncIterator[tuple[str, AsyncIterator[Block]]]:
        async with _opened(request, thread_id, given, "listDir", "readFile") as (thread, sandbox, path):
            denied = await policy.denied_below(("listDir", "readFile"), given, path, sandbox.files.resolve)
            tar = transfer.archive(sandbox, path, [*denied])
            async with (
                transfer_slot(request, thread_id),
                await _recorded(request, thread, tar, path, archive=True) as blocks,
            ):
                yield f"{PurePosixPath(path).name or 'workspace'}.tar", blocks

    return Download(opening, _PRIVATE)


def transfer_slot(request: Request, thread_id: str) -> AbstractAsyncContextManager[None]:
    """Taken once the sandbox is open, so that one which is slow to wake holds up no other."""
    slots: Slots = request.app.state.transfer_slots
    return slots.hold(repr((user.tenant, user.subject) if (user := user_of(request)) else thread_id))


def hide_path_from_traces() -> None:
    """A file's name is what a user or model wrote."""
    trace.get_current_span().set_attribute("url.query", "path=REDACTED")


def is_outside(resolved: str) -> bool:
    return resolved.startswith("/") or ".." in PurePosixPath(resolved).parts


async def screen(request: Request, operation: PathKey, given: str, resolved: str, files: Filesystem) -> None:
    """Raise PermissionDenied if a rule denies the path."""
    policy = authorization.replica_of(request).services.policy
    if denied := await policy.path_denial(operation, given, resolved, files.resolve):
        raise PermissionDenied(denied.message(operation))


@asynccontextmanager
async def _opened(
    request: Request, thread_id: str, given: str, *operations: PathKey
) -> AsyncIterator[tuple[Thread, ThreadSandbox, str]]:
    hide_path_from_traces()
    thread = await authorization.thread_for(request, "thread.files", thread_id)
    caller = await authorization.check_routes(request, thread) or Caller()
    if not (thread.routes or authorization.administered(request)):
        # Its files were uploaded, or made by a command. So there is no route to ask the middleware about.
        caller = await authorization.callers_of(request).identify(request, None, {})
    services = authorization.replica_of(request).services
    with sandbox_errors():
        async with services.sandboxes.without_run(
            services.database, thread, read_only=True, caller=caller.key, tenant=caller.tenant
        ) as sandbox:
            path = await _within(sandbox.files, given or ".")
            for operation in operations:
                await screen(request, operation, given, path, sandbox.files)
            yield thread, sandbox, path


async def _recorded(
    request: Request, thread: Thread, blocks: AsyncGenerator[Block], path: str, **details: object
) -> AbstractAsyncContextManager[AsyncIterator[Block]]:
    return aclosing(trail_for(request, thread, await actor_of(request, thread)).download(blocks, path, **details))


async def _within(files: Filesystem, given: str) -> str:
    if is_outside(path := await files.resolve(given)):
        raise FileMissing("The path leads outside the workspace.")
    return path


async def _is_folder(files: Filesystem, path: str) -> bool:
    try:
        await files.list(await _within(files, path))
    except OSError:
        return False
    return True
