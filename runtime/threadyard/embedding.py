"""Using an app from a process that is not Threadyard's."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from threadyard.memory import MemoryStore
    from threadyard.server.hosting.embedded import EmbeddedApp
    from threadyard.server.hosting.serverless import ServerlessApp


def create_app(
    folder: str | os.PathLike[str], *, auth: Literal["environment", "host"] = "environment"
) -> "EmbeddedApp":
    """The app in `folder`, for ASGI. A host that mounts it must also enter its `lifespan`.

    Callers need the token or JWT that `threadyard start` would ask for. With neither set up, this raises, unless
    `auth="host"` says that the host checks every caller itself.
    """
    # FastAPI and LangGraph take seconds to import, and most who import threadyard need neither.
    from threadyard.server.hosting.embedded import EmbeddedApp

    return EmbeddedApp(Path(folder), auth)


def create_serverless_app(folder: str | os.PathLike[str], *, name: str) -> "ServerlessApp":
    """The app in `folder`, for an ASGI host with no disk, and no processor between requests.

    `name` stands for the folder's name, which a host changes. This raises without Postgres or authentication.
    """
    from threadyard.server.hosting.serverless import ServerlessApp

    return ServerlessApp(Path(folder), name)


@asynccontextmanager
async def open_memory(folder: str | os.PathLike[str]) -> AsyncIterator["MemoryStore"]:
    """The long-term memory of the app in `folder`, which may be running meanwhile."""
    from threadyard.server.hosting.assembly import open_memory_store
    from threadyard.server.settings import read_settings

    async with open_memory_store(read_settings(Path(folder), os.environ)) as store:
        yield store
