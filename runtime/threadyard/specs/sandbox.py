"""What a sandbox is made of, for an AgentApp's threads and for a standalone SandboxThread."""

from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema

from threadyard.specs.base import Spec, keyed_by, rule, rules
from threadyard.specs.egress import Credential, Host, ServicePods
from threadyard.specs.pod import DnsLabel, Image, Placement, Resources, VariableName, Volume
from threadyard.specs.setup import WorkspaceSetup
from threadyard.specs.units import Quantity, Retention, Timeout

DEFAULT_RETENTION = timedelta(hours=168)

Cidr = Annotated[
    IPv4Network | IPv6Network,
    PlainValidator(lambda text: ip_network(str(text))),
    PlainSerializer(str),
    WithJsonSchema(
        {
            "type": "string",
            "maxLength": 43,
            **rules(
                rule(
                    "isIP(self) || (isCIDR(self) && cidr(self) == cidr(self).masked())",
                    "must be an address or a CIDR range with no host bits, such as 198.51.100.0/24: "
                    "a NetworkPolicy cannot match a hostname",
                )
            ),
        }
    ),
]


class Network(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "self.mode == 'deny' || !has(self.allowlist) || size(self.allowlist) == 0",
                "needs mode deny",
                "allowlist",
            ),
            rule(
                "self.mode == 'allow' || !has(self.denylist) || size(self.denylist) == 0",
                "needs mode allow",
                "denylist",
            ),
            rule("self.mode == 'deny' || !has(self.hosts) || size(self.hosts) == 0", "needs mode deny", "hosts"),
            rule(
                "!has(self.credentials) || self.credentials.all(each, has(self.hosts) && each.host in self.hosts)",
                "each host must also be in hosts, spelled the same",
                "credentials",
            ),
            rule("!has(self.caBundle) || (has(self.hosts) && size(self.hosts) > 0)", "needs hosts", "caBundle"),
        )
    )

    mode: Literal["deny", "allow"] = "deny"
    """With deny, only what is listed is reachable. With allow, every public address is, except the denylist."""
    allowlist: tuple[Cidr, ...] = Field((), max_length=256)
    """Ranges reachable in deny mode. The administrator must allow private ones."""
    denylist: tuple[Cidr, ...] = Field((), max_length=256)
    """Ranges closed in allow mode, beside the private, link-local and cluster ones."""
    hosts: tuple[Host, ...] = Field((), max_length=256)
    """Hosts reachable through the app's egress proxy, such as *.example.com. With no :port, on 80 and 443."""
    credentials: tuple[Credential, ...] = Field((), max_length=32, json_schema_extra=keyed_by("host", "header"))
    """Headers that the proxy adds to HTTPS requests to these hosts. No sandbox holds their values."""
    ca_bundle: str | None = Field(None, max_length=65536)
    """Certificates in PEM of private CAs that sign the hosts' own. The proxy and the sandboxes trust them."""
    services: tuple[ServicePods, ...] = Field((), max_length=32)
    """Pods in the cluster that are reachable directly, such as a package mirror."""
    dns: bool = True
    """Whether the cluster's resolver is reachable. Queries can carry data out, so with hosts alone it never is."""

    @property
    def reaches_dns(self) -> bool:
        return self.dns and (not self.hosts or bool(self.allowlist or self.services))


class Security(Spec):
    """Each change from these defaults weakens the boundary."""

    run_as_user: int = Field(1000, ge=0, le=2**31 - 1)
    """The UID of commands. The administrator must allow 0."""
    run_as_group: int = Field(1000, ge=0, le=2**31 - 1)
    """The GID of commands, and the group of the workspace's files."""
    read_only_root_filesystem: bool = True
    """Whether only the workspace and scratch space are writable."""
    drop_all_capabilities: bool = True
    """False keeps the container runtime's default capabilities. The administrator must allow it."""
    allow_privilege_escalation: bool = False
    """True lets setuid programs gain privileges. The administrator must allow it."""

    @property
    def is_restricted(self) -> bool:
        """Whether the Pod meets the restricted Pod Security Standard."""
        return self.run_as_user != 0 and self.drop_all_capabilities and not self.allow_privilege_escalation


class PlainVariable(Spec):
    name: VariableName
    """The variable's name."""
    value: str
    """Its value, taken literally. Every command can read it."""


class SandboxTemplate(WorkspaceSetup, Placement):
    image: Image = "python:3.12"
    """Any image with a POSIX sh and core utilities. Its entrypoint is not run. The default has pip, Git and a compiler.
    """
    env: tuple[PlainVariable, ...] = Field((), max_length=256, json_schema_extra=keyed_by("name"))
    """Variables for every command, beside HOME=/workspace. Nothing is inherited from the runtime, and Secrets cannot be
    named, since every command could read them.
    """
    resources: Resources = Resources()
    """The Pod's requests and limits. Each omitted amount gets its own default: requests of 100m and 128Mi, and limits
    of 1 core, 512Mi and 1Gi of ephemeral-storage, against which /tmp counts.
    """
    workspace: Volume = Volume()
    """The thread's disk, mounted at /workspace."""
    network: Network = Network()
    """What commands may reach. Nothing may reach them. A change applies at once."""
    security: Security = Security()
    """The Pod's user and privileges. To limit its processes, set the kubelet's podPidsLimit."""


class Quota(Spec):
    sandboxes: int | None = Field(None, ge=0)
    """Pods at once, warm ones included."""
    workspaces: int | None = Field(None, ge=0)
    """Volumes, sleeping and warm ones included."""
    cpu: Quantity | None = None
    """The sum of the Pods' CPU limits."""
    memory: Quantity | None = None
    """The sum of the Pods' memory limits."""
    storage: Quantity | None = None
    """The sum of the volumes' sizes."""


class AppSandbox(SandboxTemplate):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "has(self.__namespace__) == has(oldSelf.__namespace__)"
                " && (!has(self.__namespace__) || self.__namespace__ == oldSelf.__namespace__)",
                "is immutable: the workspaces are in it",
                "namespace",
            )
        )
    )

    startup_timeout: Timeout = timedelta(minutes=5)
    """How long a tool call waits for a sandbox that may yet start."""
    command_timeout: Timeout = timedelta(minutes=2)
    """How long a command may run, unless it is given a timeout of its own."""
    max_command_timeout: Timeout | None = None
    """The longest timeout that an agent or a caller may give a command. A value under commandTimeout has no effect.
    Omitted: commandTimeout.
    """
    idle_timeout: Timeout = timedelta(minutes=10)
    """How long an unused sandbox keeps its Pod."""
    retention: Retention = DEFAULT_RETENTION
    """How long a workspace outlives its last use, or forever."""
    warm: int = Field(0, ge=0, le=500)
    """How many unused sandboxes are kept running, so that a new thread starts at once."""
    quota: Quota = Quota()
    """The most that the app's sandboxes may take together, warm ones included. An omitted amount is the administrator's
    cap.
    """
    namespace: DnsLabel | None = None
    """A namespace that an administrator has offered to this app. Omitted: the operator makes one. Immutable."""
