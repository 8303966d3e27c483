"""An agent as its author declares it in Python: the data of agent.yaml, and the parts that only code can give."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Discriminator, Field, InstanceOf, Tag

from threadyard.specs import agent as data
from threadyard.specs.agent import AgentSpec, DelegationSpec, RuleSpec, Skill, ToolsSpec
from threadyard.specs.base import Provider
from threadyard.specs.memory import MemorySpec
from threadyard.specs.model import Api, Reasoning


@dataclass(frozen=True)
class Approve:
    """A constraint's verdict that a person must decide."""

    reason: str | None = None


Constraint = Callable[..., bool | str | Approve | Awaitable[bool | str | Approve]]

# The signatures below are for editors and type checkers, which would otherwise ask for the stored types: a tuple where
# a list will do, and a timedelta where "500ms" will.


class Retry(data.Retry):
    """How a model call that failed in a way that may pass is tried again."""

    if TYPE_CHECKING:

        def __init__(self, *, max_attempts: int = 3, base_delay: timedelta | str = "1s") -> None: ...


class Rule(RuleSpec):
    """What happens when an agent delegates to one subagent."""


class Tools(ToolsSpec):
    """Which tools the model has, and which of their calls are checked first."""

    constrain: Mapping[str, Constraint] = Field(default_factory=dict)
    """By tool: a function of the call's arguments that returns True, a reason to deny, or Approve()."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            allow: Sequence[str] = (),
            deny: Sequence[str] = (),
            approve: Sequence[str] = (),
            constrain: Mapping[str, Constraint] = ...,
        ) -> None: ...


_RuleOrConstraint = Annotated[
    Annotated[RuleSpec, Tag("Rule")] | Annotated[Constraint, Tag("function")],
    Discriminator(lambda value: "function" if callable(value) else "Rule"),
]


class Delegation(DelegationSpec):
    """Which subagents may be given work."""

    rules: Mapping[str, _RuleOrConstraint] = Field(default_factory=dict)  # type: ignore[assignment]
    """By subagent: a Rule, or a function of the input that returns True, a reason to deny, or Approve()."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            default: Literal["allow", "deny", "approve"] = "allow",
            rules: Mapping[str, Rule | Constraint] = ...,
        ) -> None: ...


_AgentOrPath = Annotated[
    Annotated[InstanceOf[AgentSpec], Tag("Agent")] | Annotated[str, Tag("path")],
    Discriminator(lambda value: "path" if isinstance(value, str) else "Agent"),
]


class Agent(AgentSpec):
    """The entry of a route whose model decides what to do: `agent = Agent(model=…, system_prompt=…)` in index.py."""

    tools: Tools = Tools()
    delegation: Delegation = Delegation()
    subagents: Mapping[str, _AgentOrPath] = Field(default_factory=dict)  # type: ignore[assignment]
    """By the name that the model sees: an Agent, or a route's path."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            model: str,
            provider: Provider | None = None,
            api: Api | None = None,
            base_url: str | None = None,
            api_key_env: str | None = None,
            temperature: float | None = None,
            max_output_tokens: int | None = None,
            context_window: int | None = None,
            model_options: Mapping[str, object] = ...,
            fallback_models: Sequence[str | Mapping[str, object]] = (),
            system_prompt: str = "",
            description: str | None = None,
            reasoning: Reasoning | None = None,
            retry: Retry = ...,
            max_steps: int = 200,
            tools: Tools = ...,
            subagents: Mapping[str, "Agent | str"] = ...,
            delegation: Delegation = ...,
            plan: str | None = None,
            skills: Mapping[str, Skill] = ...,
            memory: MemorySpec | None = None,
        ) -> None: ...
