"""An agent as its author declares it in Python: the data of agent.yaml, and the parts that only code can give."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Discriminator, Field, InstanceOf, Tag, model_validator

from threadyard.specs import agent as data
from threadyard.specs.agent import AgentSpec, DelegationSpec, RuleSpec, Skill, ToolsSpec
from threadyard.specs.base import JsonObject, Provider
from threadyard.specs.memory import MemorySpec
from threadyard.specs.model import Api, ModelName, ModelSpec, Reasoning

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool


@dataclass(frozen=True)
class Approve:
    """What a constraint function returns when a person must decide on the call."""

    reason: str | None = None
    """Why the call needs approval, which is shown to that person."""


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


# LangChain is imported only where one of its parts is given.


def _chat_model(value: object) -> object:
    from langchain_core.language_models import BaseChatModel

    if not isinstance(value, BaseChatModel):
        raise ValueError(
            f"a {type(value).__name__} is neither a model's name nor a LangChain chat model. "
            "Give the chat model itself, without bind(), bind_tools() or with_…()"
        )
    return value


def _middleware(value: object) -> object:
    from langchain.agents.middleware import AgentMiddleware

    if not isinstance(value, AgentMiddleware):
        raise ValueError(
            f"a {type(value).__name__} is not a LangChain AgentMiddleware. "
            "Give an instance of one, or a function with a decorator such as @before_model"
        )
    return value


def _pydantic_model(value: object) -> object:
    if not (isinstance(value, type) and issubclass(value, BaseModel)):
        raise ValueError(
            f"{getattr(value, '__name__', type(value).__name__)} is neither a pydantic model nor a JSON Schema. "
            "Give one subclass of BaseModel, without ToolStrategy or ProviderStrategy"
        )
    return value


def _kind_of_model(value: object) -> str:
    return "name" if isinstance(value, str) else "settings" if isinstance(value, Mapping | ModelSpec) else "instance"


_Name = Annotated[ModelName, Tag("name")]
_Instance = Annotated[Any, AfterValidator(_chat_model), Tag("instance")]
_Model = Annotated[_Name | _Instance, Discriminator(lambda value: "name" if isinstance(value, str) else "instance")]
_Fallback = Annotated[_Name | Annotated[ModelSpec, Tag("settings")] | _Instance, Discriminator(_kind_of_model)]
_Format = Annotated[
    Annotated[JsonObject, Tag("schema")] | Annotated[type[BaseModel], BeforeValidator(_pydantic_model), Tag("model")],
    Discriminator(lambda value: "schema" if isinstance(value, Mapping) else "model"),
]


class Agent(AgentSpec):
    """The entry of a route whose model decides what to do: `agent = Agent(model=…, system_prompt=…)` in index.py."""

    model: _Model
    """A model's name, or a LangChain chat model."""
    fallback_models: tuple[_Fallback, ...] = Field((), max_length=8)
    """Models to try in turn when a call fails: names, mappings of a model's settings, or LangChain chat models."""
    tools: Tools = Tools()
    """Which tools the model has, and which of their calls are checked first."""
    extra_tools: tuple[Any, ...] = ()
    """Functions and LangChain tools, beside those in tools/."""
    middleware: tuple[Annotated[Any, AfterValidator(_middleware)], ...] = ()
    """LangChain's AgentMiddleware. The first is the outermost."""
    response_format: _Format | None = None  # type: ignore[assignment]
    """A pydantic model, or a JSON Schema. The agent's answer has this form, and is its structured_response."""
    delegation: Delegation = Delegation()
    """Which subagents may be given work."""
    subagents: Mapping[str, _AgentOrPath] = Field(default_factory=dict)  # type: ignore[assignment]
    """By the name that the model sees: an Agent, or a route's path."""

    @model_validator(mode="after")
    def _has_no_ignored_settings(self) -> Self:
        settings = (name for name in ModelSpec.model_fields if name not in ("model", "context_window"))
        ignored = [name for name in settings if getattr(self, name) not in (None, {})]
        if ignored and not isinstance(self.model, str):
            raise ValueError(
                f"{', '.join(ignored)} would be ignored, since model is a {type(self.model).__name__} with settings "
                "of its own. Set that on the chat model, or give the model by name"
            )
        return self

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            model: str | BaseChatModel,
            provider: Provider | None = None,
            api: Api | None = None,
            base_url: str | None = None,
            api_key_env: str | None = None,
            temperature: float | None = None,
            max_output_tokens: int | None = None,
            context_window: int | None = None,
            model_options: Mapping[str, object] = ...,
            fallback_models: Sequence[str | Mapping[str, object] | BaseChatModel] = (),
            system_prompt: str = "",
            description: str | None = None,
            reasoning: Reasoning | None = None,
            retry: Retry = ...,
            max_steps: int = 200,
            tools: Tools = ...,
            extra_tools: Sequence[Callable[..., object] | BaseTool] = (),
            middleware: Sequence[AgentMiddleware[Any, Any, Any]] = (),
            response_format: type[BaseModel] | Mapping[str, object] | None = None,
            mcp_servers: Mapping[str, Mapping[str, object]] = ...,
            subagents: Mapping[str, "Agent | str"] = ...,
            delegation: Delegation = ...,
            plan: str | None = None,
            skills: Mapping[str, Skill] = ...,
            memory: MemorySpec | None = None,
        ) -> None: ...
