"""Decide which hosts and addresses may be reached, and which get a credential."""

import base64
import re
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Any, NamedTuple, Self

# The last label starts with a letter, so that no spelling of an address, such as 0x7f.1, is a name.
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{0,62}")
_HEADER_VALUE = re.compile(rb"[\x20-\x7e]+")


class Refused(OSError):
    """The rules forbid a connection or a request. The message says why, and is shown to the sandbox."""


class Destination(NamedTuple):
    host: str
    port: int

    @classmethod
    def of(cls, host: str, port: int) -> Self:
        return cls(host.lower().removesuffix("."), port)

    def __str__(self) -> str:
        # A client chose the name, and it goes into a status line and a model's context.
        host = re.sub(r"[^a-z0-9_.:-]", "?", self.host[:253])
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"


@dataclass(frozen=True)
class Credential:
    header: str
    file: Path
    prefix: str
    username: str | None

    def value(self) -> bytes:
        """The header's value. The file is read each time, since the kubelet replaces it when its Secret changes."""
        try:
            secret = self.file.read_bytes().strip()
        except OSError:
            raise Refused(f"the Secret for its {self.header} header is missing, or lacks the key") from None
        if not _HEADER_VALUE.fullmatch(secret):
            raise Refused(f"the Secret for its {self.header} header is empty, or is not one line of ASCII")
        if self.username is None:
            return self.prefix.encode() + secret
        return b"Basic " + base64.b64encode(self.username.encode() + b":" + secret)


@dataclass(frozen=True)
class Rules:
    # A host may start with *., which stands for one label or more.
    hosts: frozenset[Destination]
    credentials: dict[Destination, list[Credential]]
    # An address in a closed range is refused, unless it is also in an opened one.
    closed: tuple[IPv4Network | IPv6Network, ...]
    opened: tuple[IPv4Network | IPv6Network, ...]

    @classmethod
    def parse(cls, config: dict[str, Any]) -> Self:
        credentials: dict[Destination, list[Credential]] = {}
        for each in config["credentials"]:
            credential = Credential(each["header"], Path(each["file"]), each["prefix"], each["username"])
            credentials.setdefault(Destination(each["host"], each["port"]), []).append(credential)
        return cls(
            frozenset(Destination(host, port) for host, port in config["hosts"]),
            credentials,
            tuple(map(ip_network, config["closed"])),
            tuple(map(ip_network, config["opened"])),
        )

    def check_name(self, destination: Destination) -> None:
        host, port = destination
        if len(host) > 253 or not _NAME.fullmatch(host):
            raise Refused("only full hostnames can be reached, and not addresses")
        labels = host.split(".")
        patterns = (host, *(".".join(["*", *labels[start:]]) for start in range(1, len(labels))))
        if not any((pattern, port) in self.hosts for pattern in patterns):
            raise Refused("it is not in sandbox.network.hosts")

    def may_dial(self, address: str) -> bool:
        parsed = ip_address(address)
        return not any(parsed in each for each in self.closed) or any(parsed in each for each in self.opened)
