"""Embed items and queries, as the app's `store.index` says."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson
from langchain_core.embeddings import Embeddings
from langgraph.store.base import IndexConfig
from langgraph.store.base.embed import EmbeddingsLambda, ensure_embeddings, get_text_at_path

from threadyard.errors import StartupError, shortened
from threadyard.store import vectors
from threadyard.store.errors import EmbeddingFailed, InvalidOperation
from threadyard.store.search import Scorer
from threadyard.store.vectors import Vector
from threadyard.timeouts import loop_timeout

MAX_TEXTS = 1000
_TIMEOUT_SECONDS = 120
_THREADS = 8


class Indexer:
    def __init__(self, config: IndexConfig, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._dims = config.get("dims")
        self._fields = config.get("fields") or ["$"]
        try:
            self._model = ensure_embeddings(config.get("embed"))
        except Exception as error:  # noqa: BLE001 - a provider's package may raise anything
            raise StartupError(
                f"store.index.embed cannot be used: {self._describe(error)}", code="invalid_model"
            ) from None
        # Not the loop's own threads: every one of those may be a sync node that is waiting for this.
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="embedding")

    def texts(self, value: bytes, fields: Sequence[str] | None) -> list[str]:
        """What to embed of a value. `fields` replace the app's."""
        parsed = orjson.loads(value)
        found = (
            text for path in (self._fields if fields is None else fields) for text in get_text_at_path(parsed, path)
        )
        # Providers refuse an empty text.
        if len(texts := list(dict.fromkeys(filter(None, found)))) > MAX_TEXTS:
            raise InvalidOperation(f"The item has over {MAX_TEXTS:,} texts to embed. Split it, or index fewer fields.")
        return texts

    async def documents(self, items: Sequence[Sequence[str]]) -> list[bytes | None]:
        """The packed vectors of each item's texts, from one call of the model."""
        if not (texts := list(dict.fromkeys(text for item in items for text in item))):
            return [None] * len(items)
        made = dict(zip(texts, await self._checked(self._ask("embed_documents", texts), len(texts)), strict=True))
        return [vectors.pack([made[text] for text in item]) for item in items]

    async def scorer(self, query: str) -> Scorer:
        async def one() -> list[list[float]]:
            return [await self._ask("embed_query", query)]

        [vector] = await self._checked(one(), 1)
        return lambda packed: vectors.scores(packed, vector)

    def _ask(self, method: str, argument: object) -> Awaitable[Any]:
        if _is_async(self._model, f"a{method}"):
            asking: Awaitable[Any] = getattr(self._model, f"a{method}")(argument)
            return asking
        return asyncio.wrap_future(self._threads.submit(getattr(self._model, method), argument))

    async def _checked(self, asking: Awaitable[list[list[float]]], count: int) -> list[Vector]:
        try:
            async with loop_timeout(_TIMEOUT_SECONDS):
                return vectors.normalised(await asking, count, self._dims)
        except Exception as error:  # noqa: BLE001 - its text may quote a key, so it must not travel on
            raise EmbeddingFailed(f"The store's embedding model failed: {self._describe(error)}") from None

    def _describe(self, error: Exception) -> str:
        return shortened(self._redact(f"{type(error).__name__}: {error}"))


def _is_async(model: Embeddings, method: str) -> bool:
    """Whether the model has an async method of its own. The inherited one only calls the sync one in a thread."""
    if isinstance(model, EmbeddingsLambda):
        return hasattr(model, "afunc")
    return getattr(type(model), method) is not getattr(Embeddings, method)
