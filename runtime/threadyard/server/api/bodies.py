"""Models of the answers about threads and their state."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot
from pydantic import BaseModel, Field, RootModel, SkipValidation
from pydantic.json_schema import SkipJsonSchema

from threadyard.agents.models.record import StopReason
from threadyard.runs.events.endings import Parked
from threadyard.server.http.encoding import ResponseModel
from threadyard.specs.units import Time
from threadyard.storage import threads
from threadyard.storage.usage import Usage

T = TypeVar("T")
Omittable = Annotated[T | SkipJsonSchema[None], Field(exclude_if=lambda value: value is None)]
"""A field that is left out when it is None."""
Title = Annotated[str | None, Field(max_length=256)]
Content = str | list[dict[str, Any] | str]

EVENTS = (
    "Server-Sent Events whose data is JSON: chunk, reasoning, tool_call, tool_output, tool_result, plan_update, "
    "compaction, workspace_reset, custom, message, interrupt and subagent.*, and last done or detached."
)


class PageQuery(BaseModel):
    """Asks for a page of a thread's runs or checkpoints."""

    cursor: str | None = Field(None, pattern="^[0-9]{1,18}$")

    @property
    def before(self) -> int | None:
        return int(self.cursor) if self.cursor else None


class Thread(ResponseModel):
    thread_id: str
    title: str | None
    created_at: Time
    updated_at: Time
    metadata: dict[str, Any]
    status: threads.ThreadStatus
    usage: Omittable[Usage] = None
    last_error: Omittable[str] = None
    stamp: Omittable[dict[str, Any]] = None

    @classmethod
    def of(cls, thread: threads.Thread, stamp: dict[str, Any] | None = None) -> Self:
        """`stamp` is the thread's own, for a caller who may see it."""
        return cls(
            thread_id=thread.id,
            title=thread.title,
            created_at=thread.created_at,
            updated_at=thread.updated_at,
            metadata={**thread.metadata, **({"parked_route": thread.pause.route} if thread.pause else {})},
            status=thread.status,
            usage=thread.usage if any(vars(thread.usage).values()) else None,
            last_error=thread.last_error or None,
            stamp=stamp,
        )


# The models from here to Output only describe. http/encoding.py writes messages, with no copy of the state.
class MessageToolCall(ResponseModel):
    id: str | None
    name: str
    args: dict[str, Any]


class FlatMessage(ResponseModel):
    id: str | None
    type: str
    role: str
    content: Content
    name: Omittable[str] = None
    tool_calls: Omittable[list[MessageToolCall]] = None
    tool_call_id: Omittable[str] = None
    status: Omittable[Literal["success", "error"]] = None
    stop_reason: Omittable[StopReason] = None


class LangChainKwargs(ResponseModel, extra="allow"):
    content: Content


class LangChainMessage(ResponseModel):
    lc: Literal[1]
    type: Literal["constructor"]
    id: list[str]
    kwargs: LangChainKwargs


class Message(RootModel[FlatMessage | LangChainMessage]):
    """The document narrows it to the app's messageFormat."""


class AgentState(ResponseModel, extra="allow"):
    messages: list[Message]
    interrupts: Omittable[list[Any]] = None


class Output(RootModel[AgentState | Any]):
    """An agent's state, or the state or result of any other kind of route."""


class CheckpointKey(ResponseModel):
    thread_id: str
    checkpoint_ns: str
    checkpoint_id: str


class CheckpointConfig(ResponseModel):
    configurable: CheckpointKey

    @classmethod
    def of(cls, config: RunnableConfig) -> Self:
        known = config["configurable"]
        return cls(configurable=CheckpointKey(**{key: known.get(key, "") for key in CheckpointKey.model_fields}))


class State(ResponseModel):
    config: CheckpointConfig
    created_at: str | None
    metadata: SkipValidation[Mapping[str, Any] | None]
    next: tuple[str, ...]
    parent_config: CheckpointConfig | None
    values: SkipValidation[Output]

    @classmethod
    def of(cls, state: StateSnapshot) -> Self:
        """Send it wrapped in `Json`. If it is returned bare, FastAPI serialises the values itself."""
        values: Any = state.values
        return cls(
            config=CheckpointConfig.of(state.config),
            created_at=state.created_at,
            metadata=state.metadata,
            next=state.next,
            parent_config=CheckpointConfig.of(state.parent_config) if state.parent_config else None,
            values=values,
        )


class PendingInterrupt(ResponseModel):
    interrupt_id: str = Field(alias="interruptId")
    resume_key: str | None = Field(alias="resumeKey")
    value: Any


class PendingInterrupts(ResponseModel):
    interrupts: list[PendingInterrupt]


def parked_body(parked: Parked) -> Mapping[str, object]:
    state = parked.output if isinstance(parked.output, Mapping) else {"output": parked.output}
    return {**state, "interrupts": [prompt.value for prompt in parked.pause.prompts]}


def pending_body(thread: threads.Thread) -> Mapping[str, object]:
    prompts = thread.pause.prompts if thread.pause else []
    return {"interrupts": [{"interruptId": each.id, "resumeKey": each.key, "value": each.value} for each in prompts]}
