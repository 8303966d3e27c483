"""An app under test. It has its own model, database and port, so any number can run at once."""

import logging
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import httpx
from anyio.from_thread import start_blocking_portal

from threadyard.client import ApiFailure, Client, Done, Event, Usage, message, thread_path
from threadyard.middleware import Allowance
from threadyard.sandbox.protocol import Provider
from threadyard.testing.model import ScriptedModel
from threadyard.testing.replay.source import Mode as Mode
from threadyard.testing.replay.source import ModelSource
from threadyard.testing.run import Run
from threadyard.testing.script import Script, Tokens

if TYPE_CHECKING:
    from threadyard.memory import Record
    from threadyard.server.settings import Settings
    from threadyard.testing.recording import Exchange

log = logging.getLogger(__name__)


class Harness:
    """Runs an app for a test. Use it in a `with` block. Its methods block, in sync and async tests alike."""

    model: ScriptedModel
    """In replay mode, what answers in place of every provider."""

    def __init__(
        self,
        app: str | Path = ".",
        route: str | None = None,
        *,
        script: Script | None = None,
        fixture: str | Path | None = None,
        mode: Mode = "replay",
        mocks: Mapping[str, Callable[..., Any]] | None = None,
        sandbox: Provider | None = None,
        caller: Allowance | None = None,
        url: str | None = None,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if url and (mocks or sandbox or caller or mode == "record"):
            raise ValueError(
                "mocks, sandbox, caller and recording cannot reach into a server at a URL. Drop one or the other."
            )
        self._app, self._route, self._script, self._mode = Path(app), route, script, mode
        self._fixture = fixture
        self._changes = (mocks or {}, sandbox, caller)
        self._url, self._token, self._headers = url, token, headers
        self._settings: Settings | None = None
        self._threads: list[str] = []
        self._used: set[str] = set()
        self._prompts: list[Any] = []
        self._running = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._source = stack.enter_context(
                ModelSource(self._mode, self._script, self._fixture, local=not self._url)
            )
            self.model = self._source.model
            url, token = self._url, self._token
            if url is None:
                from threadyard.testing.local_app import serving

                with self.models():
                    self._settings, url, token = stack.enter_context(serving(self._app, self._route, *self._changes))
            self._client = stack.enter_context(closing(Client(url, token, self._headers)))
            self._running = stack.pop_all()
        self.new_thread()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._running:
            # This is what removes their sandboxes.
            for thread_id in self._threads:
                try:
                    self._client.request("DELETE", thread_path(thread_id))
                except ApiFailure as failure:
                    # Under a JWT, a thread that was never made is refused too.
                    if self._url and thread_id in self._used:
                        log.warning("The thread %s could not be deleted: %s", thread_id, failure)
            self._source.save()

    @property
    def thread_id(self) -> str:
        """The id of the thread that the next run uses."""
        return self._threads[-1]

    @property
    def http(self) -> httpx.Client:
        """A client of the app's API, for tests of the protocol itself."""
        return self._client.http

    @property
    def recorded(self) -> Script:
        """The model's answers so far."""
        return self._source.recorded

    def new_thread(self) -> None:
        """Later runs begin a new conversation, with a new workspace. Memory stays."""
        self._threads.append(f"test-{uuid.uuid4()}")

    def run(self, given: str | Mapping[str, Any], script: Script | None = None) -> Run:
        """Run a turn with a user's message, or a route's whole input. Raises ApiFailure if the run is refused."""
        if script:
            self._source.add(script)
        route = self._client.route_key(self._route)
        return self._watch(self._client.run(self.thread_id, route, message(given) if isinstance(given, str) else given))

    def resume(self, *answers: object) -> Run:
        """Resume the last run. Give one answer for each interrupt: once, always or deny, or a graph's own value."""
        if len(answers) != len(self._prompts):
            raise ValueError(
                f"The last run has {len(self._prompts)} interrupts, and {len(answers)} answers were given."
            )
        by_id = {prompt["interruptId"]: answer for prompt, answer in zip(self._prompts, answers, strict=True)}
        return self._watch(self._client.resume(self.thread_id, self._client.route_key(self._route), by_id))

    def read(self, path: str) -> str:
        """A text file of the thread's workspace."""
        return self._client.request(
            "GET", f"{thread_path(self.thread_id)}/file", params={"path": path}
        ).content.decode()

    def remember(self, *records: "Record") -> None:
        """Seed the app's long-term memory."""
        from threadyard.server.hosting.assembly import open_memory_store

        async def seed(settings: "Settings") -> None:
            with self.models():
                async with open_memory_store(settings) as store:
                    for record in records:
                        await store.put(record)

        if self._settings is None:
            raise ValueError("Memory cannot be seeded in a server at a URL.")
        with start_blocking_portal() as portal:
            portal.call(seed, self._settings)

    def models(self) -> AbstractContextManager[None]:
        """Models that are called in this block, such as a judge, are scripted or recorded with the app's."""
        return self._source.applied()

    def _watch(self, stream: Iterable[Event]) -> Run:
        exchanges = self._source.recorder.exchanges
        earlier, events = len(exchanges), list[Event]()
        for event in stream:
            self._used.add(self.thread_id)
            events.append(event)
        output, made = events[-1].data["output"], list(exchanges.values())[earlier:]
        error, prompts = self._client.error_of(self.thread_id, output), [each.prompt for each in made]
        usage, is_estimated = self._usage(Done(*events[-1]), made), self._source.estimates(made)
        run = Run(output, error, events, prompts, usage, is_estimated, remote=bool(self._url))
        self._prompts = run.interrupts
        return run

    def _usage(self, done: Done, made: Sequence["Exchange"]) -> Usage | None:
        counts = [each.answer.usage for each in made if each.answer]
        if None in counts or self._source.lacks_usage(made):
            return None
        # The run's own count misses a call from a thread that the app has started.
        seen = Usage(**{f"{name}_tokens": sum(getattr(each, name) for each in counts) for name in Tokens.model_fields})
        usage = max(done.usage, seen, key=lambda each: each.input_tokens + each.output_tokens)
        return usage if usage != Usage() else None
