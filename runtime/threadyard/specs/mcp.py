"""An MCP server whose tools an agent uses, in the shape that other products' settings have."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from threadyard.specs.base import Portable, rule, rules
from threadyard.specs.units import Timeout

VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
"""A variable's name, and its default."""

_ONE_OF = "set either url, for a server that the runtime reaches, or command, for one that runs in the sandbox"
_OF_URL = "headers, and the types http and streamable-http, go with url"
_OF_COMMAND = "args, env and the type stdio go with command"
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}")
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")

_APPROVE = "Tools run unasked, unless the agent's tools.approve names them"
_REMEDIES = {
    "disabled": "Remove the server",
    "autoApprove": _APPROVE,
    "alwaysAllow": _APPROVE,
    "cwd": "A command starts in the workspace, so give paths from there",
}
_IF_SET = {*_REMEDIES, "headers", "args", "env"}

_Text = Annotated[str, Field(max_length=16_384)]


class McpServer(Portable):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule("has(self.url) != has(self.command)", _ONE_OF),
            rule("has(self.url) || (!has(self.headers) && self.?type.orValue('stdio') == 'stdio')", _OF_URL),
            rule(
                "has(self.command) || (!has(self.args) && !has(self.env) && self.?type.orValue('') != 'stdio')",
                _OF_COMMAND,
            ),
        )
    )

    type: Literal["http", "streamable-http", "stdio"] | None = None
    """Never needed, since url or command says it."""
    url: str | None = Field(None, max_length=2048, repr=False)
    """A server that the runtime reaches over streamable HTTP. ${NAME} is a variable of the runtime's."""
    headers: dict[str, _Text] | None = Field(None, max_length=32, repr=False)
    """Sent with each request to url. In a value, ${NAME} is a variable of the runtime's, as from env or envFrom."""
    command: str | None = Field(None, min_length=1, max_length=1024)
    """A program that runs in the thread's sandbox, and speaks MCP on its standard input and output."""
    args: tuple[_Text, ...] | None = Field(None, max_length=128)
    """The command's arguments. No shell reads them."""
    env: dict[str, _Text] | None = Field(None, max_length=64)
    """The command's own variables. The model's commands can read them, so they are no place for a secret."""
    timeout: Timeout = timedelta(seconds=60)
    """How long one call may take. Omitted: 1m."""

    @model_validator(mode="before")
    @classmethod
    def _as_pasted(cls, given: object) -> object:
        """Take other products' spellings, and drop what says nothing. The CRD takes only ours."""
        if not isinstance(given, dict):
            return given
        kept = {key: value for key, value in given.items() if key != "description" and (value or key not in _IF_SET)}
        if unknown := next((key for key in kept if key in _REMEDIES), None):
            raise ValueError(f"{unknown} is not supported. {_REMEDIES[unknown]}")
        if "transport" in kept and "type" not in kept:
            kept["type"] = kept.pop("transport")
        if kept.get("type") in ("streamableHttp", "streamable_http"):
            kept["type"] = "http"
        if isinstance(args := kept.get("args"), list):
            kept["args"] = [*map(_written, args)]
        if isinstance(env := kept.get("env"), dict):
            kept["env"] = {name: _written(value) for name, value in env.items()}
        return kept

    @field_validator("type", mode="before")
    @classmethod
    def _not_sse(cls, kind: object) -> object:
        if kind == "sse":
            raise ValueError("sse is MCP's old transport. Use type http, with the server's newer URL, often /mcp")
        return kind

    @field_validator("url")
    @classmethod
    def _http_url(cls, url: str | None) -> str | None:
        if url is not None and not _with_known_variables(url).lower().startswith(("http://", "https://", "${")):
            raise ValueError("must begin with http:// or https://")
        return url

    @field_validator("headers")
    @classmethod
    def _sendable(cls, headers: dict[str, str] | None) -> dict[str, str] | None:
        for name, value in (headers or {}).items():
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError("a header's name has only letters, digits and signs such as -, and no space or colon")
            _with_known_variables(value)
        return headers

    @field_validator("env")
    @classmethod
    def _literal(cls, env: dict[str, str] | None) -> dict[str, str] | None:
        for name, value in (env or {}).items():
            if not _VARIABLE_NAME.fullmatch(name):
                raise ValueError("a variable's name has only letters, digits and _, and starts with no digit")
            if "${" in value:
                raise ValueError(
                    f"{name} refers to a variable. The runtime's variables never enter a sandbox, where the model's "
                    "commands could read them. Write the value itself, or run a server that needs a secret "
                    "elsewhere and give its url"
                )
        return env

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError(_ONE_OF)
        if self.url is None and (self.headers is not None or self.type not in (None, "stdio")):
            raise ValueError(_OF_URL)
        if self.command is None and (self.args is not None or self.env is not None or self.type == "stdio"):
            raise ValueError(_OF_COMMAND)
        return self


def _written(value: object) -> object:
    """A whole number, such as a port, as text. YAML has lost how any other value was written."""
    return str(value) if type(value) is int else value


def _with_known_variables(text: str) -> str:
    if "${" in VARIABLE.sub("", text):
        raise ValueError("write a variable as ${NAME}, ${env:NAME} or ${NAME:-default}")
    return text
