"""Where a harness's models get their answers: from a script, or from their providers with a recorder beside them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from threadyard.errors import StartupError
from threadyard.testing.model import ScriptedModel
from threadyard.testing.script import Script, Turn

if TYPE_CHECKING:
    from threadyard.testing.recording import Exchange

Mode = Literal["replay", "live", "record"]


class ModelSource:
    def __init__(
        self, mode: Mode, script: Script | None = None, fixture: str | Path | None = None, *, local: bool = True
    ) -> None:
        """Without `local`, the app runs elsewhere, so only what is called within `applied` is affected."""
        # Importing threadyard.testing must not load LangChain.
        from threadyard.testing.recording import Recorder

        self.recorder, self.model = Recorder(), ScriptedModel()
        self._mode, self._script, self._local = mode, script or Script(), local
        self._fixture = Path(fixture) if fixture else None
        self._replayed = Script()
        self._written: list[Turn] = []
        self._running = ExitStack()

    def __enter__(self) -> Self:
        from threadyard.agents.models.factory import UnderTest
        from threadyard.testing.replay.harnesses import opened

        with ExitStack() as stack:
            if self._mode == "replay":
                stack.enter_context(self.model)
                if self._fixture and self._fixture.exists():
                    self._replayed = _load(self._fixture)
                self.model.add(self._replayed)
                self.add(self._script)
            self._test = UnderTest(self.recorder, self.model.url if self._mode == "replay" else None)
            stack.enter_context(opened(self._test, local=self._local))
            self._running = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    def save(self) -> None:
        """Write the fixture, if this is a recording."""
        # A failure of the provider must not leave half a fixture in place of a whole one.
        if self._mode == "record" and self._fixture and self.recorder.is_whole and (recorded := self.recorded).turns:
            recorded.save(self._fixture)

    @property
    def recorded(self) -> Script:
        return Script(turns=tuple(turn for turn in self.recorder.script().turns if turn.steps))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """The models that are called in this block, and in the tasks that it starts, are this source's."""
        from threadyard.agents.models.factory import UNDER_TEST

        token = UNDER_TEST.set(self._test)
        try:
            yield
        finally:
            UNDER_TEST.reset(token)

    def add(self, script: Script) -> None:
        self.model.add(script)
        self._written += script.turns

    def lacks_usage(self, exchanges: Sequence["Exchange"]) -> bool:
        """Whether the fixture answers one of these calls without saying how many tokens that took."""
        return _leaves_uncounted(self._replayed.turns, exchanges)

    def estimates(self, exchanges: Sequence["Exchange"]) -> bool:
        """Whether a script that the test gave does so."""
        return self._mode == "replay" and _leaves_uncounted(self._written, exchanges)


@contextmanager
def without_providers(mode: Mode) -> Iterator[None]:
    """For code that runs before any case, such as an eval's file. In replay, no model answers it."""
    with ModelSource(mode) as source, source.applied():
        yield


def _leaves_uncounted(turns: Sequence[Turn], exchanges: Sequence["Exchange"]) -> bool:
    uncounted = (turn for turn in turns if any(step.usage is None for step in turn.steps))
    return any(
        turn.user in each.user and (turn.system or "") in each.prompt for turn in uncounted for each in exchanges
    )


def _load(fixture: Path) -> Script:
    try:
        return Script.load(fixture)
    except ValueError as error:
        raise StartupError(f"{error}. Correct it, or record it again.") from None
