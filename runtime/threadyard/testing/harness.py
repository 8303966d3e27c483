"""An app under test. It has its own model, database and port, so any number can run at once."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import httpx
from anyio.from_thread import start_blocking_portal

from threadyard.client import ApiFailure, Client, Event, message, thread_path
from threadyard.errors import StartupError
from threadyard.middleware import Allowance
from threadyard.sandbox.protocol import Provider
from threadyard.testing.model import ScriptedModel
from threadyard.testing.run import Run
from threadyard.testing.script import Script

if TYPE_CHECKING:
    from threadyard.memory import Record
    from threadyard.server.settings import Settings

Mode = Literal["replay", "live", "record"]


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
        self._fixture = Path(fixture) if fixture else None
        self._changes = (mocks or {}, sandbox, caller)
        self._url, self._token, self._headers = url, token, headers
        self._settings: Settings | None = None
        self._threads: list[str] = []
        self._prompts: list[Any] = []
        self._running = ExitStack()

    def __enter__(self) -> Self:
        from threadyard.testing.local_app import serving
        from threadyard.testing.recording import Recorder

        self._recorder, self.model = Recorder(), ScriptedModel()
        with ExitStack() as stack:
            if self._mode == "replay":
                stack.enter_context(self.model)
                if self._fixture and self._fixture.exists():
                    self.model.add(_load(self._fixture))
                self.model.add(self._script or Script())
            url, token = self._url, self._token
            if url is None:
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
                with suppress(ApiFailure):
                    self._client.request("DELETE", thread_path(thread_id))
            # A failure of the provider must not leave half a fixture in place of a whole one.
            if (
                self._mode == "record"
                and self._fixture
                and self._recorder.is_whole
                and (recorded := self.recorded).turns
            ):
                recorded.save(self._fixture)

    @property
    def thread_id(self) -> str:
        return self._threads[-1]

    @property
    def http(self) -> httpx.Client:
        """A client of the app's API, for tests of the protocol itself."""
        return self._client.http

    @property
    def recorded(self) -> Script:
        """The model's answers so far."""
        return Script(turns=tuple(turn for turn in self._recorder.script().turns if turn.steps))

    def new_thread(self) -> None:
        """Later runs begin a new conversation, with a new workspace. Memory stays."""
        self._threads.append(f"test-{uuid.uuid4()}")

    def run(self, given: str | Mapping[str, Any], script: Script | None = None) -> Run:
        """Run a turn with a user's message, or a route's whole input. Raises ApiFailure if the run is refused."""
        if script:
            self.model.add(script)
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
                async with open_memory_store(settings) as (_, store):
                    for record in records:
                        await store.put(record)

        if self._settings is None:
            raise ValueError("Memory cannot be seeded in a server at a URL.")
        with start_blocking_portal() as portal:
            portal.call(seed, self._settings)

    @contextmanager
    def models(self) -> Iterator[None]:
        """Models that Threadyard makes in this block, such as a judge, are scripted or recorded with the app's."""
        from threadyard.agents.models.factory import UNDER_TEST, UnderTest

        token = UNDER_TEST.set(UnderTest(self._recorder, self.model.url if self._mode == "replay" else None))
        try:
            yield
        finally:
            UNDER_TEST.reset(token)

    def _watch(self, stream: Iterable[Event]) -> Run:
        earlier, events = len(self._recorder.exchanges), list(stream)
        output = events[-1].data["output"]
        prompts = [each.prompt for each in list(self._recorder.exchanges.values())[earlier:]]
        run = Run(output, self._client.error_of(self.thread_id, output), events, prompts)
        self._prompts = run.interrupts
        return run


def _load(fixture: Path) -> Script:
    try:
        return Script.load(fixture)
    except ValueError as error:
        raise StartupError(f"{error}. Correct it, or record it again.") from None
