"""What a sandbox may reach by name or by label: hosts, their credentials, and Pods in the cluster."""

from typing import Annotated

from pydantic import ConfigDict, Field

from threadyard.specs.base import Spec, rule, rules
from threadyard.specs.pod import DnsLabel, Reference

# The last label starts with a letter, so that no address passes for a name.
_NAME = r"([a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{0,62}"
_PORT = r"(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?"
# These say where a request goes, or where it ends.
_RESERVED_HEADERS = ["host", "content-length", "transfer-encoding", "connection", "upgrade", "expect"]
PROXY_URL_VARIABLE = "THREADYARD_EGRESS_URL"


def _matching(pattern: str, message: str) -> object:
    return Field(max_length=259, json_schema_extra=rules(rule(f"self.matches(r'^{pattern}$')", message)))


Host = Annotated[
    str,
    _matching(
        rf"(\*\.)?{_NAME}{_PORT}",
        "must be a full hostname in lower case, such as git.example.com, *.example.com or git.example.com:8443, "
        "with no scheme or path: an address goes in allowlist",
    ),
]
ExactHost = Annotated[str, _matching(_NAME + _PORT, "must be one host, such as git.example.com, with no *")]


def destinations(host: str) -> list[tuple[str, int]]:
    """The names and ports that an entry of `hosts` stands for. With no port, those of HTTP and HTTPS."""
    name, _, port = host.partition(":")
    return [(name, int(port))] if port else [(name, 80), (name, 443)]


class CredentialSource(Reference):
    key: str = Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")
    """The key to read."""


class Credential(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule("!(has(self.prefix) && has(self.username))", "cannot be set with prefix", "username"),
            rule("!self.host.endsWith(':80')", "a credential is sent only over HTTPS", "host"),
            rule(f"!(self.header.lowerAscii() in {_RESERVED_HEADERS})", "is not one that can be set", "header"),
        )
    )

    host: ExactHost
    """An entry of hosts, spelled as it is there. Only its HTTPS requests get the header."""
    header: str = Field("Authorization", max_length=128, pattern=r"^[A-Za-z0-9_-]+$")
    """The header to set. It replaces one that the sandbox sent."""
    value_from: CredentialSource
    """A Secret in the app's namespace, and its key that holds the value."""
    prefix: str | None = Field(None, max_length=128, pattern=r"^[ -~]*$")
    """Text to put before the value, such as "Bearer " with its space."""
    username: str | None = Field(None, max_length=256, pattern=r"^[ -9;-~]*$")
    """Sends the value as this user's password, in Basic authentication, which is what Git servers take."""


class ServicePods(Spec):
    namespace: DnsLabel
    """Their namespace. The administrator must allow it."""
    labels: dict[
        str, Annotated[str, Field(max_length=63, pattern=r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$")]
    ] = Field(min_length=1, max_length=16)
    """Labels that the Pods all have."""
    ports: tuple[Annotated[int, Field(ge=1, le=65535)], ...] = Field((), max_length=32)
    """The TCP ports on which the Pods themselves listen. Omitted: all ports."""
