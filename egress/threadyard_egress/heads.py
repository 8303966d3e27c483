"""Bound what mitmproxy's HTTP/1 parser keeps and parses, for which it has no setting.

It would keep a head that never ends, take quadratic time over folded lines, and take 103 Early Hints for the answer.
"""

import re
from typing import Self

from mitmproxy.proxy.layers.http import _http1

from threadyard_egress.buffers import UncopiedBuffer
from threadyard_egress.rules import Refused

_MOST_BYTES, _MOST_LINES = 2**16, 256
_INTERIM = re.compile(rb"HTTP/1\.1 10[02-9]\b")


class _BoundedBuffer(UncopiedBuffer):
    def __iadd__(self, data: bytes | bytearray) -> Self:
        if len(self) > _MOST_BYTES:
            raise Refused("an HTTP head is larger than 64 KiB")
        super().__iadd__(data)
        return self

    def maybe_extract_lines(self) -> list[bytearray] | None:
        while (lines := super().maybe_extract_lines()) and _INTERIM.match(lines[0]):
            pass
        if lines and len(lines) > _MOST_LINES:
            raise Refused(f"an HTTP head has more than {_MOST_LINES} lines")
        return lines


def bound() -> None:
    vars(_http1)["ReceiveBuffer"] = _BoundedBuffer
