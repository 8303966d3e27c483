"""`client.files`. Paths in the workspace are text, and files on this machine are `Path`s."""

import os
import shutil
import uuid
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Iterator
from contextlib import ExitStack, aclosing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from threadyard.client.blocking import Blocking, blocking, blocking_iterator
from threadyard.client.connection import BlockingConnection, Connection, thread_path
from threadyard.client.results import Folder, Uploaded

_PIECE_BYTES = 1 << 20

Source = bytes | os.PathLike[str] | IO[bytes] | Iterable[bytes] | AsyncIterable[bytes]
Target = str | os.PathLike[str] | IO[bytes]


class AsyncFiles:
    """The methods of `client.files`, which move files to and from a thread's workspace."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def upload(self, thread_id: str, path: str, source: Source) -> Uploaded:
        """Replace a file, whole or not at all, with bytes, a `Path`'s content, an open file or pieces of bytes."""
        if isinstance(source, str):
            raise TypeError("A str could be content or a file's name. Give text.encode(), or Path(name).")
        if isinstance(source, AsyncIterable) and isinstance(self._connection, BlockingConnection):
            raise TypeError("Client cannot read an async source. Use AsyncClient.")
        with ExitStack() as stack:
            size = memoryview(source).nbytes if isinstance(source, bytes | bytearray | memoryview) else None
            if isinstance(source, os.PathLike):
                local = Path(source)
                source = file = stack.enter_context(await self._connection.offload(lambda: local.open("rb")))
                # A pipe and a file in /proc have no size.
                size = os.fstat(file.fileno()).st_size or None
            # With the size, the server can refuse a file that is too large before it is sent.
            headers = {"content-type": "application/octet-stream"} | ({"content-length": str(size)} if size else {})
            async with aclosing(self._pieces(source, size)) as pieces:
                options = {"params": {"path": path}, "headers": headers, "content": self._connection.body(pieces)}
                return await self._connection.fetch(Uploaded, "PUT", f"{thread_path(thread_id)}/file", **options)

    async def read(self, thread_id: str, path: str) -> bytes:
        """A whole file, in memory."""
        return (await self._connection.request("GET", f"{thread_path(thread_id)}/file", params={"path": path})).content

    def stream(self, thread_id: str, path: str) -> AsyncGenerator[bytes, None]:
        """A file in pieces. If it breaks off, the last piece is followed by an error."""
        return self._connection.download(f"{thread_path(thread_id)}/file", params={"path": path})

    async def download(self, thread_id: str, path: str, to: Target) -> None:
        """Write a file to an open one, or to a path, which is replaced only once all of it has come."""
        await self._save(self.stream(thread_id, path), to)

    async def archive(self, thread_id: str, path: str, to: Target) -> None:
        """Download a folder as a tar file."""
        await self._save(self._connection.download(f"{thread_path(thread_id)}/archive", params={"path": path}), to)

    async def list(self, thread_id: str, path: str = "") -> Folder:
        """The names in a folder of the workspace."""
        return await self._connection.fetch(Folder, "GET", f"{thread_path(thread_id)}/files", params={"path": path})

    async def remove(self, thread_id: str, path: str, *, recursive: bool = False) -> None:
        """Remove a file, or with `recursive` a folder."""
        query = {"path": path} | ({"recursive": "true"} if recursive else {})
        await self._connection.request("DELETE", f"{thread_path(thread_id)}/file", params=query)

    async def _pieces(self, source: Any, size: int | None) -> AsyncGenerator[bytes, None]:
        if isinstance(source, bytes | bytearray | memoryview):
            whole = memoryview(source).cast("B")
            for start in range(0, len(whole), _PIECE_BYTES):
                yield bytes(whole[start : start + _PIECE_BYTES])
        elif isinstance(source, AsyncIterable):
            async for piece in source:
                yield piece
        else:
            pieces = _read(source, size) if hasattr(source, "read") else iter(source)
            while (piece := await self._connection.offload(partial(next, pieces, None))) is not None:
                yield piece

    async def _save(self, pieces: AsyncGenerator[bytes, None], to: Target) -> None:
        with ExitStack() as stack:
            file = stack.enter_context(_replacing(Path(to))) if isinstance(to, str | os.PathLike) else to
            async with aclosing(pieces):
                async for piece in pieces:
                    await self._connection.offload(partial(file.write, piece))


class Files(Blocking):
    upload = blocking(AsyncFiles.upload)
    read = blocking(AsyncFiles.read)
    stream = blocking_iterator(AsyncFiles.stream)
    download = blocking(AsyncFiles.download)
    archive = blocking(AsyncFiles.archive)
    list = blocking(AsyncFiles.list)
    remove = blocking(AsyncFiles.remove)


def _read(file: IO[bytes], size: int | None) -> Iterator[bytes]:
    """A file's pieces. The last is held back until the file is known to have the `size` that the server was told."""
    piece, sent = file.read(_PIECE_BYTES), 0
    while piece:
        following, sent = file.read(_PIECE_BYTES), sent + len(piece)
        if size is not None and (sent >= size if following else sent != size):
            raise OSError(f"{file.name} changed size while it was being uploaded.")
        yield piece
        piece = following


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A draft that takes the place of `path` if the block ends well. A pipe or a device is written as it is."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = path.with_name(f".threadyard-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
