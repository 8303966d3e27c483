"""Delegation: the `task` tool runs another agent as a subgraph, in the parent's run and sandbox.

LangGraph names a subgraph's checkpoints after the tool call that runs it. So when that call is made again, after a
pause or a takeover, the child goes on from where it was.
"""

import json
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Annotated, Any, Literal, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp
from pydantic import WithJsonSchema

from threadyard.agents.capabilities.steps import step_limit
from threadyard.agents.context import RunContext
from threadyard.agents.documents.markdown import one_line
from threadyard.agents.events import Chunk, Compaction, Event
from threadyard.agents.middleware import Middleware, ModelHandler
from threadyard.agents.models.errors import explain
from threadyard.agents.models.record import record_of
from threadyard.agents.prompts import with_section
from threadyard.agents.refusals import InputRefused
from threadyard.agents.setup import Graph, Setup
from threadyard.agents.streaming import events_of
from threadyard.agents.subagent_events import Identity, SubagentFailed, SubagentFinished, SubagentStart, attributed
from threadyard.agents.tools.constraints import judge
from threadyard.agents.tools.context import context_for
from threadyard.loading.agent import Approve
from threadyard.loading.route import Route
from threadyard.permissions import PARENT_CALL, PermissionDenied
from threadyard.specs.agent import AgentSpec, RuleSpec
from threadyard.storage.fence import LeaseLost

log = logging.getLogger(__name__)

MAX_DEPTH = 3

# Keys in a child's metadata, which its own tool calls inherit and its checkpoints keep.
_DEPTH = "threadyard_depth"
_DISPATCH = "threadyard_dispatch"

_INSTRUCTIONS = """\
# Subagents

Hand a piece of work to one of the agents below with `task({ subagent, input })`, choosing by its description. It sees \
nothing of this conversation, so put all that it needs in `input`. Calls that you make together run in parallel.
"""


class Subagents(Middleware):
    def __init__(self, setup: Setup, offered: list[str]) -> None:
        self._setup = setup
        self._offered = offered
        self._section = _INSTRUCTIONS + "".join(f"\n- **{name}** - {self._description(name)}" for name in offered)

        # The enum only guides the model. Any name reaches the policy, which says why it is refused.
        @tool("task")
        async def task(
            subagent: Annotated[str, WithJsonSchema({"type": "string", "enum": offered}), "Who does the work."],
            input: Annotated[str, "The work, with all that is needed to do it."],
            runtime: ToolRuntime[RunContext],
        ) -> str:
            """Give a piece of work to a subagent, and return its final answer."""
            return await self._dispatch(subagent, input, runtime)

        task.handle_tool_error = True
        self.tools = (task,)

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        return await handler(with_section(request, self._section))

    def _route(self, name: str) -> Route:
        return self._setup.app.routes[self._setup.route.subagents[name]]

    def _description(self, name: str) -> str:
        return one_line(cast(AgentSpec, self._route(name).entry).description or "") or "No description provided."

    async def _dispatch(self, name: str, text: str, runtime: ToolRuntime[RunContext]) -> str:
        if name not in self._setup.route.subagents:
            raise _refusal(
                "subagent_not_found",
                f"There is no subagent named {name}. The subagents are: {', '.join(self._offered)}.",
            )
        route, metadata = self._route(name), runtime.config.get("metadata", {})
        child = Identity(
            call_id=runtime.tool_call_id or "", subagent=name, route_id=route.path, depth=metadata.get(_DEPTH, 0) + 1
        )
        if child["depth"] > MAX_DEPTH:
            raise _refusal(
                "subagent_too_deep",
                f"{name} was not started: the maximum subagent depth is {MAX_DEPTH}. Do the work here.",
            )

        assert runtime.execution_info is not None
        graph, dispatch = self._setup.subagent_graph(route), runtime.execution_info.task_id
        # A child has checkpoints only if it was admitted, and a verdict that changed now would strand its work.
        if await _dispatch_so_far(graph, runtime.config) != dispatch:
            try:
                await self._admit(child, text, runtime.context)
            except PermissionDenied as error:
                raise _refusal("delegation_denied", str(error)) from error
        config: RunnableConfig = {
            "metadata": {**metadata, _DEPTH: child["depth"], _DISPATCH: dispatch},
            "recursion_limit": step_limit(route),
        }
        return await _supervise(child, graph, text, config, runtime)

    async def _admit(self, child: Identity, text: str, run: RunContext) -> None:
        """Check a dispatch against the parent's delegation policy. It may pause the run to ask."""
        setup, name = self._setup, child["subagent"]
        run.gate.screen_subagent(setup.route.path, name)
        rule = _rule(setup, name)
        if isinstance(rule, RuleSpec):
            denial = rule.reason or "the delegation policy does not allow it."
            verdict = {"allow": True, "deny": denial, "approve": Approve(rule.reason)}[rule.action]
        else:
            verdict = await judge(rule, name, text, context_for(run, setup.route, setup.app))
        if isinstance(verdict, Approve):
            await run.gate.subagent(setup.route.path, name, child["route_id"], text, verdict.reason, child["call_id"])
        elif verdict is not True:
            raise _refusal("delegation_denied", f"Delegation to {name} was denied: {verdict}")


def _refusal(
    code: Literal["delegation_denied", "subagent_not_found", "subagent_too_deep"], reason: str
) -> ToolException:
    """The code comes first, where no text of a model's or an app's can be taken for it."""
    return ToolException(f"[{code}] {reason}")


async def _dispatch_so_far(graph: Graph, config: RunnableConfig) -> object:
    # Another server may run the graph with no checkpointer.
    if config.get("configurable", {}).get("__pregel_checkpointer") is None:
        return None
    return ((await graph.aget_state(config)).metadata or {}).get(_DISPATCH)


async def _supervise(
    child: Identity, graph: Graph, text: str, config: RunnableConfig, runtime: ToolRuntime[RunContext]
) -> str:
    """Run a child between its start and end events. Its failure is its parent's error result."""
    emit = runtime.stream_writer
    emit(SubagentStart(**child, name=child["subagent"], routeId=child["route_id"]))
    outer_call = PARENT_CALL.set(child["call_id"])
    try:
        answer = await _converse(graph, text, config, runtime.context, lambda event: emit(attributed(event, child)))
    except (GraphBubbleUp, LeaseLost):
        raise
    except Exception as error:
        failure = error.__cause__ or error if isinstance(error, InputRefused) else error
        describe = runtime.context.redact.describe
        cause = (foreseen := explain(failure, describe)) or describe(failure)
        log.warning("Subagent %s failed: %s", child["route_id"], cause, exc_info=None if foreseen else failure)
        emit(SubagentFailed(**child, error=cause))
        raise ToolException(f"The subagent {child['subagent']} failed: {cause}") from None
    finally:
        PARENT_CALL.reset(outer_call)
    emit(SubagentFinished(**child, final_message=answer))
    return answer


async def _converse(
    graph: Graph, text: str, config: RunnableConfig, run: RunContext, publish: Callable[[Event], None]
) -> str:
    """Run the child, and return its final text, or its typed answer as JSON.

    The checkpointer, its namespace and its durability come from the calling task.
    """
    stream = graph.astream(
        {"messages": [HumanMessage(text)]}, config, context=run, stream_mode=["messages", "custom", "values"]
    )
    answer = ""
    async with aclosing(cast(AsyncGenerator[tuple[str, Any], None], stream)) as parts:
        async for part in parts:
            match part:
                # A child's reasoning and compactions are left out: a client would take them for its parent's.
                case "messages", (AIMessage() as message, _):
                    for piece in events_of(message):
                        if isinstance(piece, Chunk):
                            publish(piece)
                case "custom", Event() as event if not isinstance(event, Compaction):
                    publish(event)
                case "values", {"structured_response": typed} if typed is not None:
                    answer = json.dumps(typed, ensure_ascii=False, default=str)
                case "values", {"messages": [*_, AIMessage() as message]}:
                    stop = record_of(message).get("stop_reason")
                    answer = str(message.text) + (f"\n\n[This answer was cut short: {stop}.]" if stop else "")
    return answer


def _rule(setup: Setup, name: str) -> RuleSpec | Callable[..., object]:
    policy = setup.agent.delegation
    return policy.rules.get(name, RuleSpec(action=policy.default))


def capability(setup: Setup) -> Middleware | None:
    # A child that did not load is missing from the routes, and is a problem of its own.
    rules = {name: _rule(setup, name) for name, key in setup.route.subagents.items() if key in setup.app.routes}
    offered = sorted(name for name, rule in rules.items() if not isinstance(rule, RuleSpec) or rule.action != "deny")
    return Subagents(setup, offered) if offered else None
