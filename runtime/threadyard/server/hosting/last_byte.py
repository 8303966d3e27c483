"""Hold back the end of a response, since a serverless host may freeze the process once it has it."""

from math import inf

from starlette.datastructures import Headers
from starlette.types import Message, Scope, Send


class LastByte:
    def __init__(self, scope: Scope, send: Send) -> None:
        self._is_head = scope.get("method") == "HEAD"
        self._send = send
        self._held: list[Message] = []
        self._left = inf

    async def send(self, message: Message) -> None:
        if not (self._held or self._completes(message)):
            await self._send(message)
        elif message.get("body") and self._left == inf:
            # A stream's last events need not wait for its end.
            await self._send({**message, "more_body": True})
            self._held.append({**message, "body": b""})
        else:
            self._held.append(message)

    async def release(self) -> None:
        for message in self._held:
            await self._send(message)

    def _completes(self, message: Message) -> bool:
        """A response of known length is whole with its last byte, whatever messages follow."""
        match message["type"]:
            case "http.response.start":
                self._left = float(Headers(raw=message.get("headers", [])).get("content-length", "inf"))
                return self._is_head or message["status"] in (204, 304) or self._left == 0
            case "http.response.body":
                self._left -= len(message.get("body", b""))
                return self._left <= 0 or not message.get("more_body", False)
        return bool(message["type"] == "websocket.close")
