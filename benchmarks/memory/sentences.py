"""Embeddings of many real sentences. Random vectors do not cluster as text does, and an index depends on that."""

import ast
import logging
import random
import re
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy
from numpy.typing import NDArray

from benchmarks.memory.quality import MiniLM

log = logging.getLogger("benchmarks")

_CACHE = Path(__file__).parents[2] / ".tools"
_SENTENCE = re.compile(r"[A-Z][a-z]*(?: [^\s.]+){4,24}\.(?!\S)")


def embedded_sentences(count: int) -> tuple[list[str], NDArray[numpy.float32]]:
    """Distinct sentences from the strings of the installed Python code, and their unit vectors. They are cached."""
    if not (file := _CACHE / f"sentences-{count}.npz").exists():
        log.info("Embedding %d sentences, which takes some minutes the first time", count)
        sentences = random.Random(0).sample(sorted({*_sentences()}), count)
        vectors = numpy.array(MiniLM().embed_documents(sentences), numpy.float32)
        vectors /= numpy.linalg.norm(vectors, axis=1, keepdims=True)
        numpy.savez(file, sentences="\n".join(sentences), vectors=vectors)
    with numpy.load(file) as cached:
        return str(cached["sentences"]).split("\n"), cached["vectors"]


def _sentences() -> Iterator[str]:
    for file in Path(sysconfig.get_path("purelib")).rglob("*.py"):
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield from filter(str.isprintable, _SENTENCE.findall(" ".join(node.value.split())))
