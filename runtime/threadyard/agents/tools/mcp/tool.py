"""An MCP server's tool, as a LangChain tool."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, cast

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError

from threadyard.agents.tools.mcp.schemas import outline
from threadyard.agents.tools.signatures import InvalidArguments


class McpTool(BaseTool):
    """All threads share it."""

    remote_name: str
    """The name that the server knows it by."""
    size: int
    """The characters that it adds to a request."""
    coroutine: Callable[..., Awaitable[ToolMessage]]
    """Makes a call. LangGraph sees that it takes `threadyard_runtime`, and adds that to the call's arguments."""

    @property
    def parameters(self) -> dict[str, Any]:
        return cast(dict[str, Any], self.args_schema)

    def validated(self, arguments: Mapping[str, object]) -> dict[str, object]:
        """The arguments as the server will read them, for a check on the call. It would take "13" for 13."""
        from jsonschema import Draft202012Validator

        if fault := next(Draft202012Validator(outline(self.parameters)).iter_errors(dict(arguments)), None):
            cause = PydanticCustomError("type", "it is not of the type that the tool's schema gives")
            detail = InitErrorDetails(type=cause, loc=tuple(fault.absolute_path), input=None)
            raise InvalidArguments(self.name, ValidationError.from_exception_data(self.name, [detail]))
        described = {name: each for name, each in self.parameters["properties"].items() if isinstance(each, dict)}
        return {**{name: each["default"] for name, each in described.items() if "default" in each}, **arguments}

    async def ainvoke(self, input: Any, config: Any = None, **kwargs: Any) -> ToolMessage:
        # Not `_arun`, where an argument named `config` or `self` would meet LangChain's own.
        arguments = dict(input["args"])
        runtime = arguments.pop("threadyard_runtime")
        return await self.coroutine(self, {**input, "args": arguments}, runtime)

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError(f"{self.name} can be called only by its agent.")
