"""A plan that the model keeps in the thread's state. It starts as the checklist in plan.md."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import takewhile
from typing import Annotated, Any, Literal, NotRequired, cast

from langchain.agents.middleware import AgentState, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain.agents.middleware.types import OmitFromInput
from langchain.tools import BaseTool, ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command
from pydantic import BaseModel, Field, JsonValue

from threadyard.agents.context import RunContext
from threadyard.agents.documents.markdown import TooLarge, decode_document, one_line, read_document
from threadyard.agents.events import PlanUpdate
from threadyard.agents.middleware import Middleware, ModelHandler, Value
from threadyard.agents.prompts import with_notice, with_section
from threadyard.agents.setup import Setup
from threadyard.errors import StartupError
from threadyard.loading.yaml_specs import BrokenFile
from threadyard.specs.base import JsonObject

log = logging.getLogger(__name__)

MAX_SEED_BYTES = 64 * 1024

_ITEM = re.compile(r"\[([ xX])\]\s+(\S.*)", re.DOTALL)
_INSTRUCTIONS = """\
# Planning

When the work has several steps, keep a plan with `writeTodos({ todos: [...] })`. Each call replaces the plan, so \
send every item. Mark an item `in_progress` as you start it, and `completed` as soon as it is done."""


class Todo(BaseModel):
    content: str = Field(min_length=1, pattern=r"\S")
    status: Literal["pending", "in_progress", "completed"]


def _replace(_: object, todos: list[JsonObject]) -> list[JsonObject]:
    """A reducer that keeps the last write. Without a reducer, LangGraph fails a step that has two writes."""
    return todos


class PlanState(AgentState[Any]):
    # LangGraph would start a plain list as empty, and a new thread would look like one whose plan was emptied.
    todos: NotRequired[Annotated[list[JsonObject] | None, OmitFromInput, _replace]]


async def write_todos(
    todos: Annotated[list[Todo], "The whole plan, in order."], runtime: ToolRuntime[RunContext]
) -> Command[Any]:
    """Replace the plan. Send every item, with those that have not changed."""
    plan, call_id = [todo.model_dump() for todo in todos], runtime.tool_call_id or ""
    runtime.stream_writer(PlanUpdate(plan, call_id))
    output = cast(JsonValue, {"todos": plan})
    text = json.dumps(output, ensure_ascii=False)
    result = ToolMessage(text, tool_call_id=call_id, name="writeTodos", artifact=Value(output))
    return Command(update={"todos": plan, "messages": [result]})


@cache
def _tools() -> tuple[BaseTool, ...]:
    """Made at its first use, since its schema is slow to build."""
    return (tool("writeTodos")(write_todos),)


class Planning(Middleware):
    state_schema = PlanState

    def __init__(self, seed: Sequence[Todo]) -> None:
        self.tools = _tools()
        self._seed = seed

    async def awrap_model_call(
        self, request: ModelRequest[RunContext], handler: ModelHandler
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        if (todos := cast(PlanState, request.state).get("todos")) is not None:
            return await handler(_with_plan(request, todos))
        seed = [todo.model_dump() for todo in self._seed]
        response = await handler(_with_plan(request, seed))
        return ExtendedModelResponse(response, Command(update={"todos": seed}))


def _with_plan(request: ModelRequest[RunContext], todos: Sequence[JsonObject]) -> ModelRequest[RunContext]:
    items = "".join(f"\n- [{todo['status']}] {one_line(str(todo['content']))}" for todo in todos)
    return with_notice(with_section(request, _INSTRUCTIONS), "plan", items and f"Current plan:{items}")


def checklist(markdown: str) -> Iterator[Todo]:
    """The items that have a box and some text, at any depth."""
    from markdown_it import MarkdownIt

    lines = markdown.replace("\N{NO-BREAK SPACE}", " ").split("\n")
    # The plan is flat, and Markdown would take an item that is indented too far for code or for prose.
    tokens = MarkdownIt("commonmark").parse("\n".join(line.lstrip() for line in lines))
    for opening, inline in zip(tokens, tokens[2:], strict=False):
        if opening.type != "list_item_open" or inline.type != "inline" or not inline.map:
            continue
        # An item goes on over indented lines. Markdown would also take in the prose straight under it.
        wrapped = list(takewhile(lambda line: line[:1].isspace(), lines[inline.map[0] + 1 : inline.map[1]]))
        text = "\n".join(inline.content.split("\n")[: 1 + len(wrapped)])
        for child in inline.children or ():
            if child.type == "html_inline" and child.content.startswith("<!--"):
                text = text.replace(child.content, "", 1)
        if item := _ITEM.fullmatch(text):
            yield Todo(content=one_line(item[2]), status="pending" if item[1] == " " else "completed")


def _seed(setup: Setup) -> list[Todo] | None:
    """The plan that a thread starts with, or None where the route has none."""
    route, inline = setup.route, setup.agent.plan
    file = route.folder / "plan.md" if route.folder else None
    source = f"{route.source}: plan" if file is None or inline is not None else f"{file.relative_to(setup.app.root)}:"
    try:
        if inline is None:
            text = read_document(file, MAX_SEED_BYTES) if file else None
        elif file and file.exists():
            raise BrokenFile("is set, and there is also a plan.md. Remove one of them.")
        else:
            text = decode_document(inline.encode(), MAX_SEED_BYTES)
    except TooLarge as error:
        log.warning("%s %s Until then, plans start empty.", source, error)
        return []
    except BrokenFile as error:
        raise StartupError(f"{source} {error}") from error
    return None if text is None else list(checklist(text))


def capability(setup: Setup) -> Middleware | None:
    route = setup.route
    if (seed := _seed(setup)) is None:
        return None
    if route.folder and route.state and "todos" in route.state.model_fields:
        raise StartupError(
            f"{route.folder.relative_to(setup.app.root) / 'state.py'}: the field todos is taken by planning. "
            "Remove or rename the field, or remove plan.md or the agent's plan."
        )
    return Planning(seed) if setup.offers("writeTodos") else None
