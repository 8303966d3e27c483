"""`client.commands`. Each command has an Idempotency-Key, so it runs once however often it is sent."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from threadyard.client import sse
from threadyard.client.blocking import Blocking, blocking, blocking_iterator
from threadyard.client.connection import Connection, given, thread_path
from threadyard.client.errors import ApiFailure
from threadyard.client.events import ToolOutput
from threadyard.client.results import json_of
from threadyard.client.retries import Patience, insist, keyed
from threadyard.sandbox.protocol import CommandResult

# An `error` event has only the code, since the stream's own status was sent before it.
_STATUSES = {
    "thread_not_found": 404,
    **dict.fromkeys(("idempotency_key_reused", "outcome_unknown", "thread_being_deleted"), 409),
    "too_many_commands": 429,
    **dict.fromkeys(("database_unavailable", "sandbox_unavailable", "server_busy", "shutting_down"), 503),
}
# Of more than a result holds, the server cannot send the whole again.
_REMEMBERED_CHARS = 256 << 10


class AsyncCommands:
    """The methods of `client.commands`, which run commands in a thread's sandbox with no agent."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def run(
        self, thread_id: str, command: str, *, timeout: float | None = None, idempotency_key: str | None = None
    ) -> CommandResult:
        """Run a command in the workspace. After `timeout` seconds it is killed, with the exit code 124."""
        path, options = f"{thread_path(thread_id)}/commands", self._options(command, timeout)
        return _result(json_of(await insist(self._connection, "POST", path, headers=keyed(idempotency_key), **options)))

    async def stream(
        self, thread_id: str, command: str, *, timeout: float | None = None, idempotency_key: str | None = None
    ) -> AsyncGenerator[ToolOutput | CommandResult, None]:
        """Run a command, and give its output as it is printed, and last its result."""
        path, options = f"{thread_path(thread_id)}/commands", self._options(command, timeout)
        headers, patience = keyed(idempotency_key) | {"accept": "text/event-stream"}, Patience(self._connection)
        repeats = _Repeats()
        while True:
            repeats.rewind()
            try:
                async with aclosing(sse.events(self._connection, "POST", path, headers=headers, **options)) as events:
                    async for event in events:
                        if event.name == "done":
                            yield _result(event.data)
                            return
                        if event.name == "error":
                            code = event.data["code"]
                            raise ApiFailure(event.data["message"], _STATUSES.get(code, 500), code)
                        if isinstance(event, ToolOutput) and (text := repeats.new_part(event.stream, event.text)):
                            patience.renew()
                            yield ToolOutput(event.name, event.data | {"text": text})
                raise ApiFailure("The command's stream keeps breaking off. The command may be going on.")
            except ApiFailure as failure:
                await patience.bear(failure)

    def _options(self, command: str, timeout: float | None) -> dict[str, Any]:
        # The app's own timeout is not known here. If it is longer than this, the next try rejoins the command.
        return {"json": given(command=command, timeout=timeout), "timeout": self._connection.timeout_for(timeout or 0)}


class Commands(Blocking):
    run = blocking(AsyncCommands.run)
    stream = blocking_iterator(AsyncCommands.stream)


class _Repeats:
    """Drops output that was given already. A command that is rejoined sends its output from the start."""

    def __init__(self) -> None:
        self._given: defaultdict[str, str] = defaultdict(str)
        self._expected: dict[str, str] = {}

    def rewind(self) -> None:
        self._expected = {**self._given}

    def new_part(self, stream: str, text: str) -> str:
        expected = self._expected.pop(stream, "")
        if expected.startswith(text):
            self._expected[stream] = expected[len(text) :]
            return ""
        text = text.removeprefix(expected)
        if len(self._given[stream]) < _REMEMBERED_CHARS:
            self._given[stream] += text
        return text


def _result(data: Mapping[str, Any]) -> CommandResult:
    return CommandResult(data["stdout"], data["stderr"], data["exitCode"])
