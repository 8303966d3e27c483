"""Open the stores that an app brings in src/stores.py, and close them when it stops."""

import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver

from threadyard.agents.programs.factories import make
from threadyard.agents.redaction import Redactor
from threadyard.errors import StartupError, with_code
from threadyard.loading.route import STORES, App
from threadyard.runs.services import OwnStores
from threadyard.storage.history.own_checkpointer import Saver, can_delete, probe
from threadyard.storage.own_stores import StoreFailed

log = logging.getLogger(__name__)

_METHODS = {"memory": ("put", "get", "delete", "list", "namespaces"), "grants": ("add", "list", "remove")}


def problems_of(app: App) -> Iterator[str]:
    if "memory" in app.own_stores and (app.config.memory.vector.model or "embeddings" in app.hooks):
        yield with_code(
            "invalid_memory",
            "src/stores.py: Threadyard keeps no embeddings in a memory store of your own. Remove "
            "memory.vector.model and src/embeddings.py, and give the store a `search` method.",
        )


def warnings_of(app: App) -> Iterator[str]:
    """Not errors, since a module of the app's own may have such a name for something else."""
    for name in STORES:
        if name not in app.own_stores and hasattr(app.hooks.get("stores"), name):
            yield f"src/stores.py: {name} is not used as a store. If it is meant as one, write `def {name}():`."


@asynccontextmanager
async def open_own_stores(factories: Mapping[str, Callable[..., object]], redact: Redactor) -> AsyncIterator[OwnStores]:
    async with AsyncExitStack() as stack:
        stores: dict[str, Any] = {}
        for name, factory in factories.items():
            try:
                stores[name] = await make(factory, stack)
            except Exception as error:
                problem = f"src/stores.py: {name}() raised {redact.describe(error)}"
                raise StartupError(problem, code="database_unavailable") from error
            if fault := _fault(name, stores[name]):
                problem = f"src/stores.py: {name}() gave a {type(stores[name]).__name__}, {fault}"
                raise StartupError(problem, code="invalid_hook")
            if name == "checkpointer":
                await _require_readable(stores[name])
            if isinstance(stores[name], InMemorySaver):
                log.warning("src/stores.py: with an InMemorySaver, every new thread is lost when the server stops.")
            log.info("Using the %s store of src/stores.py", name)
        yield OwnStores(**stores)


async def _require_readable(saver: Saver) -> None:
    try:
        await probe(saver)
    except StoreFailed:
        problem = "src/stores.py: the checkpointer cannot be read, as the log above shows. Does it need setup() first?"
        raise StartupError(problem, code="database_unavailable") from None


def _fault(name: str, store: object) -> str | None:
    if name != "checkpointer":
        missing = [method for method in _METHODS[name] if not callable(getattr(store, method, None))]
        return f"which lacks {', '.join(missing)}. `threadyard docs stores` lists the methods." if missing else None
    if not isinstance(store, BaseCheckpointSaver):
        return "which is no LangGraph checkpointer. Return one, or yield one under @asynccontextmanager."
    return None if can_delete(store) else "which cannot delete a thread. Give it an adelete_thread method."
