import subprocess
import sys
from importlib import import_module

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from tests.memory.making import recall, record
from threadyard.memory import MemoryStore
from threadyard.memory.embedder import Embedder
from threadyard.memory.vectors import require_pgvector


@pytest.fixture(scope="module")
def quality():
    pytest.importorskip("onnxruntime", reason="onnxruntime is missing. Where it has a build, run `make venv-bench`.")
    # Another process downloads the model, since this one trusts no public certificate authority.
    subprocess.run([sys.executable, "-c", "from benchmarks.memory.quality import MiniLM; MiniLM()"], check=True)
    return import_module("benchmarks.memory.quality")


class Broken(DeterministicFakeEmbedding):
    def embed_query(self, text):
        return [float("nan")] * self.size

    def embed_documents(self, texts):
        raise ConnectionError("sk-secret")


async def test_a_real_model_finds_the_paraphrases_that_keywords_miss_and_codes_still_match(database, quality):
    found = await quality.recall_at_8(database, quality.MiniLM())

    assert found["keyword", "paraphrases"] < 0.4 < 0.7 < found["hybrid", "paraphrases"], found
    assert found["keyword", "codes"] == found["hybrid", "codes"] == 1


async def test_vectors_are_compared_only_within_a_namespace_and_a_model(database):
    await database.transact(require_pgvector)
    old, new, resized = (
        MemoryStore(database, _embedder=Embedder(name, DeterministicFakeEmbedding(size=size)))
        for name, size in (("old", 4), ("new", 4), ("new", 8))
    )
    await old.put(record("mine"))
    await new.put(record("theirs", namespace="tenant=other"))

    assert (await recall(old, "unrelated"), await recall(new, "unrelated")) == (["mine"], [])
    assert await new.embed_missing() == (1, 0)
    assert (await recall(new, "unrelated"), await recall(resized, "unrelated")) == (["mine"], [])


async def test_when_embedding_fails_keywords_do(database, caplog):
    store = MemoryStore(database, _embedder=Embedder("broken", Broken(size=4)))
    await store.put(record("kept anyway"))

    assert await recall(store, "kept") == ["kept anyway"]
    assert await store.embed_missing() == (0, 1)
    assert "ConnectionError" in caplog.text
    assert "sk-secret" not in caplog.text
