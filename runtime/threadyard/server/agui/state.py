"""Work out which of a route's state an AG-UI client has changed, and may change. No I/O."""

import json
from collections.abc import Mapping

from ag_ui import core
from langgraph.channels import BaseChannel
from langgraph.graph.state import CompiledStateGraph
from pydantic import JsonValue, PydanticUserError, TypeAdapter, ValidationError

from threadyard.agents.programs.program import Program
from threadyard.server.agui import inbound
from threadyard.server.agui.snapshots import OFFER, state_in
from threadyard.server.http.requests import invalid
from threadyard.specs.base import JsonObject


def input_for(program: Program, body: core.RunAgentInput, latest: object, seen: object = None) -> JsonObject:
    """The state in a run's input. `seen` is the thread's state as the client last had it, if that is not the latest."""
    current = state_in(latest)
    fields = program.route.state.model_fields if program.route.state and program.route.kind == "agent" else {}
    required = {name: current[name] for name, field in fields.items() if field.is_required() and name in current}
    edits = _changed(_sent(body), current if seen is None else state_in(seen))
    return _settable(program, required | edits) | (_offer(body) if OFFER in _inputs(program) else {})


def _offer(body: core.RunAgentInput) -> JsonObject:
    tools = [tool["function"] for tool in inbound.front_end(body)["tools"].values()]
    context: list[JsonValue] = [{"description": each.description, "value": each.value} for each in body.context or ()]
    return {OFFER: {"tools": tools, "context": context}}


def _inputs(program: Program) -> Mapping[str, object]:
    """The channels of a graph's input, by key."""
    graph = program.graph
    return graph.builder.schemas[graph.builder.input_schema] if isinstance(graph, CompiledStateGraph) else {}


def set_by_input(program: Program, before: object, after: object) -> JsonObject:
    """The state that an earlier run's input had, from the checkpoints around it."""
    return _settable(program, _changed(state_in(after), state_in(before)))


def pages_own(body: core.RunAgentInput, latest: object) -> JsonObject:
    """The client's keys that the thread lacks, such as a dynamic segment. A snapshot without them would erase them."""
    current = latest if isinstance(latest, Mapping) else {}
    return {key: value for key, value in _sent(body).items() if key not in current}


def _sent(body: core.RunAgentInput) -> JsonObject:
    return body.state if isinstance(body.state, dict) else {}


def _changed(state: JsonObject, before: JsonObject) -> JsonObject:
    return {key: value for key, value in state.items() if key not in before or _rounded(value) != _rounded(before[key])}


def _rounded(value: JsonValue) -> object:
    """As JavaScript holds it, which has only doubles."""
    return json.loads(json.dumps(value), parse_int=float)


def _settable(program: Program, state: JsonObject) -> JsonObject:
    """The part of a state that a client may set, under the names of the route's input."""
    if program.route.kind == "agent":
        fields = program.route.state.model_fields if program.route.state else {}
        return {field.alias or name: state[name] for name, field in fields.items() if name in state}
    inputs = _inputs(program)
    shown = state_in(program.present(dict.fromkeys(inputs)))
    return {key: _checked(key, value, inputs[key]) for key, value in state.items() if key in shown}


def _checked(key: str, value: JsonValue, channel: object) -> JsonValue:
    """A value replaces the field's without passing its reducer, so one of another type would fail every later run."""
    try:
        TypeAdapter(channel.ValueType if isinstance(channel, BaseChannel) else None).validate_json(
            json.dumps(value), strict=True
        )
    except ValidationError as error:
        raise invalid(error, f"state.{key}") from None
    except (PydanticUserError, NameError):
        # The type is one that pydantic does not know.
        pass
    return value
