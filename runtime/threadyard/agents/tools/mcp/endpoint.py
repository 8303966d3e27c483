"""Fill the runtime's variables into a server's URL and headers, and work out which of the values are secret."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from threadyard.specs.mcp import VARIABLE, McpServer

_CREDENTIAL = re.compile("auth|key|token|secret|password|cookie|signature", re.IGNORECASE)
_PARAMETER = re.compile(r"[?&]([^=&#]+)=([^&#]+)")
_ORIGIN = re.compile(r"https?://(?:[^/?#]*@)?([^/?#]+)", re.IGNORECASE)
# Shorter values are placeholders, and hiding them would garble ordinary words.
_SHORTEST = 8


class BadEndpoint(ValueError):
    """The message is the cause, as a clause. It quotes no value."""


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    secrets: frozenset[str] = field(repr=False)


def unset_variables(spec: McpServer, environment: Mapping[str, str]) -> list[str]:
    found = (each for text in (spec.url or "", *(spec.headers or {}).values()) for each in VARIABLE.finditer(text))
    return sorted({each[1] for each in found if each[2] is None and not environment.get(each[1], "").strip()})


def endpoint_of(spec: McpServer, environment: Mapping[str, str]) -> Endpoint:
    if unset := unset_variables(spec, environment):
        raise BadEndpoint(
            f"{unset[0]} is not set. Set it in the runtime's environment, or in the AgentApp's env or envFrom"
        )
    secrets = set[str]()

    def value_of(variable: re.Match[str]) -> str:
        # A Secret that was made from a file often ends in a line break.
        secrets.add(value := environment.get(variable[1], "").strip())
        return value or variable[2]

    if not (origin := _ORIGIN.match(url := VARIABLE.sub(value_of, spec.url or ""))):
        raise BadEndpoint("its url does not begin with http:// or https:// and a host")
    # Its results may well name its host.
    secrets -= {value for value in secrets if value in origin[1] or (value == origin[0] and "@" not in value)}
    secrets |= {value for name, value in _PARAMETER.findall(url) if _CREDENTIAL.search(name)}
    headers = {name: VARIABLE.sub(value_of, value).strip() for name, value in (spec.headers or {}).items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise BadEndpoint(f"its header {name} has a line break or a character that is not ASCII")
        if _CREDENTIAL.search(name):
            secrets |= {value, value.rpartition(" ")[2]}
    return Endpoint(url, headers, frozenset(value for value in secrets if len(value) >= _SHORTEST))
