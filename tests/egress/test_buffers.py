"""The proxy's receive buffer answers as h11's does."""

import random
import runpy

from h11._receivebuffer import ReceiveBuffer

from tests.egress.conftest import ROOT

# The proxy is not installed here, and this file of it needs only h11.
UncopiedBuffer = runpy.run_path(str(ROOT / "egress/threadyard_egress/buffers.py"))["UncopiedBuffer"]


def test_any_order_of_reads_and_extractions_gives_what_h11_gives():
    numbers = random.Random(7)
    for _ in range(500):
        ours, theirs = UncopiedBuffer(), ReceiveBuffer()
        for _ in range(30):
            data = b"".join(numbers.choices([b"a", b"b", b"\r", b"\n", b"\r\n"], k=numbers.randrange(6)))
            name, *arguments = numbers.choice(
                [
                    ("__iadd__", data),
                    ("__iadd__", data),
                    ("maybe_extract_at_most", numbers.randrange(12)),
                    ("maybe_extract_next_line",),
                    ("maybe_extract_lines",),
                ]
            )
            got, wanted = (getattr(each, name)(*arguments) for each in (ours, theirs))
            assert (got is ours) if name == "__iadd__" else (got == wanted)
            assert (bytes(ours), len(ours), bool(ours)) == (bytes(theirs), len(theirs), bool(theirs))


def test_a_read_that_is_all_body_is_not_copied():
    buffer, data = UncopiedBuffer(), bytes(1000)
    buffer += data
    assert buffer.maybe_extract_at_most(2000) is data
