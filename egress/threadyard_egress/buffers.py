"""Pass a body through mitmproxy's HTTP/1 parser without copying it, which h11's buffer would do four times."""

from typing import Self, cast

from h11._receivebuffer import ReceiveBuffer


class UncopiedBuffer(ReceiveBuffer):
    """Keeps the latest read apart, so that one that is all body comes out as the object that went in."""

    _latest = b""

    def __iadd__(self, data: bytes | bytearray) -> Self:
        self._merge()
        self._latest = bytes(data)
        return self

    def __len__(self) -> int:
        return super().__len__() + len(self._latest)

    def __bytes__(self) -> bytes:
        return super().__bytes__() + self._latest

    def maybe_extract_at_most(self, count: int) -> bytearray | None:
        if 0 < len(self._latest) == len(self) <= count:
            whole, self._latest = self._latest, b""
            # Its callers only measure it, compare it and make bytes of it.
            return cast(bytearray, whole)
        self._merge()
        return super().maybe_extract_at_most(count)

    def maybe_extract_next_line(self) -> bytearray | None:
        self._merge()
        return super().maybe_extract_next_line()

    def maybe_extract_lines(self) -> list[bytearray] | None:
        self._merge()
        return super().maybe_extract_lines()

    def _merge(self) -> None:
        super().__iadd__(self._latest)
        self._latest = b""
