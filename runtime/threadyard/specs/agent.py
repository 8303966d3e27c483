"""An agent as data: the content of agent.yaml, and of each entry in an AgentApp's `agents`."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from threadyard.specs.base import JsonObject, Portable, rule, rules
from threadyard.specs.mcp import McpServer
from threadyard.specs.memory import MemorySpec
from threadyard.specs.model import Fallback, ModelSpec
from threadyard.specs.units import Duration

NAME_PATTERN = "^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"
NAME_HINT = "a name is up to 63 letters, digits, - and _, and starts with a letter or digit"
NAMED = rules(rule(f"self.all(name, name.matches('{NAME_PATTERN}'))", NAME_HINT))
_ANY_OBJECT: JsonObject = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}

Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=63)]
ToolNames = Annotated[tuple[Annotated[str, Field(min_length=1, max_length=64)], ...], Field(max_length=128)]


class Retry(Portable):
    max_attempts: int = Field(3, ge=1, le=20)
    """Tries of one model call, the first included. Omitted: 3."""
    base_delay: Duration = timedelta(seconds=1)
    """The wait before the second try, which then doubles. Omitted: 1s."""


class ToolsSpec(Portable):
    allow: ToolNames = ()
    """Built-in tools that the agent keeps when it runs as a subagent, which otherwise has none."""
    deny: ToolNames = ()
    """Tools that the model is never offered. It wins over allow."""
    approve: ToolNames = ()
    """Tools whose every call needs a person's approval."""


class RuleSpec(Portable):
    action: Literal["allow", "deny", "approve"]
    """What happens when the agent delegates to this subagent."""
    reason: str | None = None
    """Shown to the person who approves, or to the model that is denied."""


class DelegationSpec(Portable):
    default: Literal["allow", "deny", "approve"] = "allow"
    """The action for a subagent that has no rule. Omitted: allow."""
    rules: dict[str, RuleSpec] = Field(default_factory=dict, max_length=64)
    """The rule for each subagent, by its name."""


class Skill(Portable):
    """Instructions that the model loads only when it needs them."""

    description: str = Field(min_length=1)
    """When to use the skill. It is all that the model sees before choosing it."""
    instructions: str
    """What readSkill returns."""


class AgentSpec(ModelSpec):
    fallback_models: tuple[Fallback, ...] = Field((), max_length=8)
    """Models to try in turn when a call fails. Each is a name, or an object with `model` and its own settings."""
    system_prompt: str = ""
    """The agent's standing instructions."""
    description: str | None = None
    """What the agent is for, in a sentence. A parent chooses among its subagents by it."""
    retry: Retry = Retry()
    """How a model call is tried again after a failure that may be temporary."""
    max_steps: int = Field(200, ge=1, le=10_000)
    """The most model calls in one turn. Omitted: 200."""
    tools: ToolsSpec = ToolsSpec()
    """Which tools the model has, and which need approval."""
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict, max_length=16, json_schema_extra=NAMED)
    """MCP servers by name. The model gets each tool as <name>_<tool>."""
    response_format: JsonObject | None = Field(None, json_schema_extra=_ANY_OBJECT)
    """The JSON Schema of an object. The agent answers with one, which is the output's structured_response."""
    subagents: dict[str, str] = Field(default_factory=dict, max_length=64, json_schema_extra=NAMED)
    """Agents to delegate to: the name that the model sees, and a sibling's name or a route's path."""
    delegation: DelegationSpec = DelegationSpec()
    """Which subagents may be given work."""
    plan: str | None = Field(None, max_length=65_536)
    """Turns planning on, with this Markdown checklist as the first plan. In a folder, plan.md does the same."""
    skills: dict[str, Skill] = Field(default_factory=dict, max_length=64, json_schema_extra=NAMED)
    """Instructions that the model loads when it needs them, by name. In a folder, skills/ does the same."""
    memory: MemorySpec | None = None
    """Turns long-term memory on. In a folder, memory.py does the same."""
