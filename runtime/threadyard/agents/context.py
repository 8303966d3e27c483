"""The context that one run passes to the graph, which all runs of a route share."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from langgraph.runtime import get_runtime

from threadyard.agents.models.history import Conversation
from threadyard.agents.redaction import Redactor
from threadyard.memory.of_run import RunMemory
from threadyard.permissions.gate import Gate
from threadyard.sandbox.workspace import Workspace
from threadyard.specs.base import JsonObject
from threadyard.storage.runs import Caller
from threadyard.telemetry.metrics import Metrics
from threadyard.telemetry.operations import Operation, timed_by


@dataclass(frozen=True)
class RunContext:
    thread_id: str
    run_id: str
    params: JsonObject
    """The values that the input gives for the route's dynamic segments."""
    workspace: Workspace
    redact: Redactor
    gate: Gate
    caller: Caller
    memory: RunMemory
    metrics: Metrics = field(default_factory=Metrics)
    follows_failure: bool = False
    """The thread's last run failed."""
    is_watched: Callable[[], bool] = lambda: False
    """Whether any client is following the run's events."""
    requested_context: JsonObject = field(default_factory=dict)
    """What a client with full access gave for a graph's `runtime.context`."""
    key_salt: str = ""
    """Sets the keys of a step that is tried again apart from those of its earlier try."""
    takes_taps: bool = False
    """Whether the run connects the taps that its model calls offer."""
    conversations: dict[str, Conversation] = field(default_factory=dict, compare=False, repr=False)
    """What the run last sent to each model."""

    def tool_call(self, name: str) -> Operation:
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        return Operation(f"execute_tool {name}", timed_by(self.metrics.tool_seconds, name), attributes)


def step_key(run: RunContext, *parts: str | int) -> str:
    """A key for the current step, from its task's id.

    That id is from the checkpoint, so it outlasts pauses and takeovers. Unlike a call's id, it is unique.
    """
    try:
        task = getattr(get_runtime(), "execution_info", None)
    except RuntimeError:
        task = None
    step = (task.task_id if task else run.run_id) + run.key_salt
    return hashlib.sha256(json.dumps([step, *parts]).encode()).hexdigest()[:32]
