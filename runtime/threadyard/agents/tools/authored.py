"""An app's own tools, functions and LangChain tools alike, in the form that agents and workflows call."""

import json
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool
from pydantic import BaseModel, ValidationError, create_model
from pydantic_core import to_jsonable_python

from threadyard.agents.middleware import Value
from threadyard.agents.surrogates import without_surrogates
from threadyard.agents.tools.functions import fitted, in_thread, invoke, no_exit
from threadyard.agents.tools.mcp.tool import McpTool
from threadyard.agents.tools.signatures import InvalidArguments, Signature, read_signature
from threadyard.context import Context, using
from threadyard.errors import StartupError, coded, noting
from threadyard.loading.route import AuthoredTool, Route


class FunctionTool(BaseTool):
    """A LangChain tool that only describes a function to the model.

    The function is called with a context, for which LangChain has no place.
    """

    function: Callable[..., Any]
    signature: Signature

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError(f"{self.name} needs a context. Use `call`.")

    async def call(self, arguments: Mapping[str, object], context: Context) -> object:
        contexts = dict.fromkeys(self.signature.context_parameters, fitted(context, self.function))
        return await invoke(self.function, context, **self.signature.validate(arguments), **contexts)


def tools_of(route: Route) -> dict[str, BaseTool]:
    """Build a route's tools, or raise with all that is wrong with them."""
    tools, problems = {}, list[str]()
    for name, authored in route.tools.items():
        with noting(problems):
            tools[name] = prepare(authored)
    if problems:
        raise StartupError(*problems)
    return tools


@coded("invalid_tool")
def prepare(authored: AuthoredTool) -> BaseTool:
    name, target = authored.name, authored.target
    if isinstance(target, BaseTool):
        return _contained(target, name)
    assert callable(target)
    signature = read_signature(name, target, authored.source)
    return FunctionTool(
        name=name, description=signature.description, args_schema=signature.schema, function=target, signature=signature
    )


def function_of(tool: BaseTool) -> Callable[..., Any]:
    """The code that does a tool's work."""
    if isinstance(tool, FunctionTool):
        return tool.function
    if isinstance(tool, StructuredTool | Tool):
        return tool.coroutine or tool.func or tool._run
    return tool._run if type(tool)._arun is BaseTool._arun else tool._arun


async def call(tool: BaseTool, arguments: Mapping[str, object], context: Context) -> object:
    """Call a tool, and return its own value."""
    if isinstance(tool, FunctionTool):
        return await tool.call(arguments, context)
    with using(context):
        return await tool.ainvoke(dict(arguments))


def validated(tool: BaseTool, arguments: Mapping[str, object]) -> Mapping[str, object]:
    """A model's arguments as the tool will get them: converted, and with their defaults."""
    if isinstance(tool, FunctionTool):
        return tool.signature.validate(arguments)
    if isinstance(tool, McpTool):
        return tool.validated(arguments)
    schema = tool.get_input_schema()
    if isinstance(tool.args_schema, dict) or not issubclass(schema, BaseModel):
        return arguments
    # The schema that models are shown has lost the tool's validators, and the whole one wants what LangGraph injects.
    injected: dict[str, Any] = {name: (Any, None) for name in schema.model_fields if name not in tool.args}
    try:
        model: type[BaseModel] = create_model(tool.name, __base__=schema, **injected)
        values = dict(model.model_validate(arguments))
    except ValidationError as error:
        raise InvalidArguments(tool.name, error) from None
    return {name: value for name, value in values.items() if name not in injected}


def message_for(name: str, call_id: str | None, result: object) -> ToolMessage:
    """Make a tool's result message. Text is shown to the model as it is, and any other value as JSON."""
    try:
        value = to_jsonable_python(without_surrogates(result))
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (ValueError, RecursionError) as error:
        text = f"{name} ran, but what it returned cannot be sent as JSON: {error}"
        return ToolMessage(text, tool_call_id=call_id, name=name, status="error")
    return ToolMessage(text, tool_call_id=call_id, name=name, artifact=Value(value))


def _contained(original: BaseTool, name: str) -> BaseTool:
    """A copy that cannot end the process or, when it is sync, fill the loop's small default pool of threads."""
    tool = original.model_copy(update={"name": name})
    run = tool._arun

    async def invoke_in_thread(*args: Any, **kwargs: Any) -> Any:
        return await in_thread(lambda: tool.invoke(*args, **kwargs))

    @wraps(run)
    async def run_without_exit(*args: Any, **kwargs: Any) -> Any:
        with no_exit():
            return await run(*args, **kwargs)

    is_sync = type(tool)._arun is BaseTool._arun or (isinstance(tool, StructuredTool | Tool) and not tool.coroutine)
    vars(tool).update({"ainvoke": invoke_in_thread} if is_sync else {"_arun": run_without_exit})
    return tool
