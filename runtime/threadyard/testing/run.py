"""What a run did, for assertions and scorers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from threadyard.client import Event, Usage, flat, text_of


@dataclass(frozen=True)
class ToolUse:
    """One call of a tool, with its result."""

    name: str
    """The tool's name."""
    input: Any
    """The call's arguments."""
    output: Any = None
    """What the tool returned."""
    status: str | None = None
    """success or error. None for a call that is paused."""


@dataclass(frozen=True)
class Run:
    """What a run did, for a test's assertions and an eval's scorers."""

    output: Any = field(repr=False)
    """The route's state or result."""
    error: str | None
    """Why the run failed. None if it did not."""
    events: Sequence[Event] = field(repr=False)
    """The events of its stream, in order."""
    system_prompts: Sequence[str] = field(repr=False, default=())
    """The system prompt of each model call. Empty for an app at a URL."""
    usage: Usage | None = field(repr=False, default=None)
    """The tokens of all its model calls. None if there are no counts, or a call is known to lack one."""
    usage_is_estimated: bool = field(repr=False, default=False)
    """A script gave an answer with no `usage`, so the scripted model went by its length."""
    remote: bool = field(repr=False, default=False)
    """It ran in a server at a URL."""
    calls: list[ToolUse] = field(init=False)
    """The agent's own tool calls, in order."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "calls", _uses(self.data("tool_call"), self.data("tool_result")))

    def data(self, name: str) -> list[Any]:
        """The data of each event of that name."""
        return [event.data for event in self.events if event.name == name]

    @property
    def messages(self) -> list[Mapping[str, Any]]:
        """The messages in the output, as plain objects."""
        return [flat(each) for each in self.output.get("messages", [])] if isinstance(self.output, dict) else []

    @property
    def text(self) -> str:
        """The final message. For a run that failed it raises, so that a test shows the cause."""
        if self.error is not None:
            raise AssertionError(f"The run failed: {self.error}")
        if isinstance(self.output, str):
            return self.output
        return text_of(self.messages[-1]) if self.messages and self.messages[-1]["role"] == "assistant" else ""

    @property
    def interrupts(self) -> list[Any]:
        """The questions, such as approvals, on which the run parked."""
        return self.data("interrupt")

    @property
    def plan(self) -> list[Any]:
        """The plan, as the run last wrote it."""
        return next((update["todos"] for update in reversed(self.data("plan_update"))), [])

    @property
    def subagents(self) -> list[str]:
        """The names of the subagents that it started, in order."""
        return [start["subagent"] for start in self.data("subagent.start")]

    def called(self, tool: str, /, **arguments: object) -> list[ToolUse]:
        """The calls of a tool that had these arguments, among any others."""
        return [call for call in self.calls if call.name == tool and _includes(call.input, arguments)]


def _uses(calls: Sequence[Any], results: Sequence[Any]) -> list[ToolUse]:
    left, uses = list(results), []
    for call in calls:
        result: Any = next((each for each in left if each["id"] == call["id"]), {})
        if result:
            left.remove(result)
        uses.append(ToolUse(call["name"], call["input"], result.get("output"), result.get("status")))
    return uses


def _includes(found: object, wanted: object) -> bool:
    if isinstance(wanted, Mapping) and isinstance(found, Mapping):
        return all(key in found and _includes(found[key], value) for key, value in wanted.items())
    return found == wanted
