"""What recall finds with keywords alone, and with a real small embedding model beside them."""

import random
from itertools import groupby, islice
from pathlib import Path

import numpy
import yaml
from huggingface_hub import hf_hub_download
from langchain_core.embeddings import Embeddings
from onnxruntime import InferenceSession, disable_telemetry_events
from tokenizers import Tokenizer

from threadyard.memory import MemoryStore, Record, SearchQuery
from threadyard.memory.embedder import Embedder
from threadyard.memory.vectors import require_pgvector
from threadyard.storage.database import Database

MODEL = "Xenova/all-MiniLM-L6-v2"
QUERIES: dict[str, dict[str, str]] = yaml.safe_load(Path(__file__).with_name("paraphrases.yaml").read_text())
_FILLER = (
    ("The auditor", "A supplier", "Our intern", "The board", "A reviewer", "The landlord", "Marketing", "Legal"),
    ("asked about", "postponed", "approved", "questioned", "summarized"),
    ("the roadmap.", "the logo.", "a survey.", "the carpet.", "next year's budget."),
)


class MiniLM(Embeddings):
    """all-MiniLM-L6-v2, by the Sentence Transformers project, as exported to ONNX by Xenova."""

    def __init__(self) -> None:
        disable_telemetry_events()
        self._tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        self._session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # Texts of one length in tokens make a batch that needs no padding.
        tokens = {text: self._tokenizer.encode(text, padding=None).ids for text in texts}
        vectors: dict[str, list[float]] = {}
        for _, group in groupby(sorted(tokens, key=lambda text: len(tokens[text])), lambda text: len(tokens[text])):
            while batch := list(islice(group, 32)):
                vectors |= zip(batch, self._embed([tokens[text] for text in batch]), strict=True)
        return [vectors[text] for text in texts]

    def _embed(self, batch: list[list[int]]) -> list[list[float]]:
        ids = numpy.array(batch, numpy.int64)
        given = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        vectors: list[list[float]] = self._session.run(None, given)[0].mean(axis=1).tolist()
        return vectors


async def recall_at_8(database: Database, model: Embeddings) -> dict[tuple[str, str], float]:
    """By way of searching and kind of query, among the wanted records and 200 others."""
    await database.transact(require_pgvector)
    keyword, hybrid = MemoryStore(database), MemoryStore(database, _embedder=Embedder(MODEL, model))
    contents = [f"{who} {did} {what}" for who in _FILLER[0] for did in _FILLER[1] for what in _FILLER[2]]
    contents += [content for queries in QUERIES.values() for content in queries.values()]
    random.Random(0).shuffle(contents)
    for content in contents:
        await keyword.put(Record(namespace="route=/a", content=content))
    await hybrid.embed_missing()

    async def finds(store: MemoryStore, query: str, wanted: str) -> bool:
        return wanted in [each.content for each in await store.search(SearchQuery(namespace="route=/a", query=query))]

    return {
        (way, kind): sum([await finds(store, *pair) for pair in queries.items()]) / len(queries)
        for way, store in (("keyword", keyword), ("hybrid", hybrid))
        for kind, queries in QUERIES.items()
    }
