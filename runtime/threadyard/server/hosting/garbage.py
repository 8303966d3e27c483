"""Spare a starting process the garbage collector's scans of objects that stay for good."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Keep the collector from ever scanning what exists by the end of the block.

    It is for our own imports and graphs, which leave next to no garbage. An app's own code may leave much.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
