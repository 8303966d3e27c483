"""An app's settings: threadyard.yaml, and the sections of it that an AgentApp can also have."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from threadyard.specs.agent import ToolNames
from threadyard.specs.base import Portable, Provider
from threadyard.specs.memory import MemoryConfig
from threadyard.specs.pod import Image
from threadyard.specs.sandbox import PlainVariable, Security
from threadyard.specs.server import Jwt, Server
from threadyard.specs.setup import WorkspaceSetup
from threadyard.specs.units import Duration, Quantity, Timeout

Patterns = Annotated[tuple[Annotated[str, Field(min_length=1, max_length=4096)], ...], Field(max_length=1024)]
Mode = Literal["interactive", "non-interactive", "bypass"]


class Rules(Portable):
    bash: Patterns = ()
    """Leading words of a command, such as `git status`. Each command in a line is judged alone. * is any."""
    read_file: Patterns = ()
    """Files or folders that are read, by an absolute path or one relative to the workspace. Inside the workspace only
    deny matters. These rules do not restrict shell commands.
    """
    write_file: Patterns = ()
    """Files or folders that are written, in the same form as readFile."""
    list_dir: Patterns = ()
    """Folders that are listed, in the same form as readFile."""
    tool: Patterns = ()
    """Names of tools. Allowing one spares it approval, and denying one refuses every call."""
    subagent: Patterns = ()
    """A parent's route and its name for the subagent, as JSON: ["/support","researcher"]."""
    memory: Patterns = ()
    """Beginnings of namespaces in which facts may be replaced, such as workspace=app|route=/support|."""


class Permissions(Portable):
    mode: Mode = "interactive"
    """What happens to a call that no rule decides: interactive asks a person, and non-interactive denies it. bypass
    checks nothing, not even deny. Omitted: interactive.
    """
    allow: Rules = Rules()
    """What needs no approval."""
    deny: Rules = Rules()
    """What is refused, whatever is allowed."""


class ToolOutput(Portable):
    offload_threshold_chars: int = Field(40_000, ge=1)
    """A longer result goes to a file in the workspace, and the model gets a preview. Omitted: 40000."""
    preview_lines: int = Field(10, ge=0)
    """The most lines in a preview. Omitted: 10."""
    preview_chars: int = Field(2000, ge=0)
    """The most characters in a preview. Omitted: 2000."""
    max_size: Quantity = "256Mi"
    """The most that a workspace keeps of such files, dropping the least recently used. Omitted: 256Mi."""
    ttl: Duration = timedelta(hours=3)
    """How long such a file is kept while it is not used. Omitted: 3h."""
    gc_throttle: Duration = timedelta(seconds=10)
    """The least time between clean-ups of a workspace. Omitted: 10s."""
    no_offload_tools: ToolNames = ()
    """Tools whose results are never offloaded, beside readFile and listDir."""


class Summarization(Portable):
    enabled: bool = False
    """Whether the model is shown a summary in place of older turns. Omitted: false."""
    max_tokens: int = Field(12_000, ge=1)
    """The history's size above which it is summarized. Omitted: 12000."""
    keep_recent_turns: int = Field(6, ge=1)
    """The latest turns, which are always shown whole. Omitted: 6."""
    model: str | None = Field(None, min_length=1, max_length=256)
    """The model that writes summaries. Omitted: the agent's own."""
    provider: Provider | None = None
    """That model's provider. Omitted: inferred from its name."""


class SharedConfig(Portable):
    permissions: Permissions = Permissions()
    """Which commands, paths, tools and subagents need a person's approval."""
    tool_output: ToolOutput = ToolOutput()
    """How large tool results are kept out of the model's context."""
    summarization: Summarization = Summarization()
    """How long conversations are kept within the model's context."""
    memory: MemoryConfig = MemoryConfig()
    """How long-term memory is written, recalled and kept."""
    server: Server = Server()
    """How the API is served."""


# The settings of an AgentApp's sandbox.network that only a cluster can enforce.
_FILTERS = ("allowlist", "denylist", "dns", "hosts", "credentials", "services", "caBundle")


def _refuse_filters(given: object) -> object:
    """Say why a cluster's network settings are not taken, which "unknown key" would not."""
    if not isinstance(given, dict):
        return given
    network = given.get("network")
    found = [name for name in _FILTERS if name in given]
    found += [f"network.{name}" for name in network] if isinstance(network, dict) else []
    if found:
        raise ValueError(
            f"{', '.join(found)} cannot be enforced outside a cluster. Here sandbox.docker.network is deny, for no "
            "network, or allow, for all of it. To filter it, set sandbox.network in an AgentApp."
        )
    return given


class Docker(Portable):
    image: Image = "python:3.12"
    """The image of each thread's container. Omitted: python:3.12."""
    network: Literal["deny", "allow"] = "deny"
    """deny gives no network. allow gives Docker's default bridge, which unlike a cluster's allow leaves private ranges
    open. Omitted: deny.
    """
    cpu: Quantity = "1"
    """The most processor time, in cores. Omitted: 1."""
    memory: Quantity = "512Mi"
    """The most memory. Omitted: 512Mi."""
    pids_limit: int = Field(512, ge=16)
    """The most processes. Omitted: 512."""
    idle_timeout: Timeout = timedelta(minutes=10)
    """How long an unused container keeps running. Its workspace outlasts it. Omitted: 10m."""
    security: Security = Security()
    """The container's user and privileges."""

    _has_no_filters = model_validator(mode="before")(_refuse_filters)


class LocalSandbox(Portable, WorkspaceSetup):
    """Outside a cluster. In one, the AgentApp alone decides the sandbox."""

    env: tuple[PlainVariable, ...] = ()
    """Variables for commands. The model can read them, so they are no place for a secret."""
    command_timeout: Timeout = timedelta(minutes=2)
    """How long a command may take, unless it asks for another limit. Omitted: 2m."""
    max_command_timeout: Timeout | None = None
    """The longest limit that a command may ask for. Omitted: commandTimeout."""
    docker: Docker | None = None
    """Gives each thread a container. Omitted: commands run on this machine."""

    _has_no_filters = model_validator(mode="before")(_refuse_filters)

    @model_validator(mode="after")
    def _has_no_config_map(self) -> Self:
        return self.require_inline_files()

    @property
    def longest_command(self) -> timedelta:
        return max(self.command_timeout, self.max_command_timeout or self.command_timeout)


class LocalAuth(Portable):
    """Outside a cluster. In one, the AgentApp alone decides who is let in."""

    jwt: Jwt | None = None
    """Requires a JWT of each caller, and says how it is verified."""


class AppConfig(SharedConfig):
    name: str | None = Field(None, min_length=1, max_length=256)
    """Tells apart the apps that share a Postgres database. Omitted: the folder's name."""
    auth: LocalAuth = LocalAuth()
    """Who is let in, outside a cluster."""
    app_dir: str = "src/app"
    """The folder of routes, inside the app's own. Omitted: src/app."""
    sandbox: LocalSandbox = LocalSandbox()
    """Where commands run and what a workspace starts with, outside a cluster."""
    env: str | None = Field(None, min_length=1, max_length=4096)
    """The file of variables that every command but start loads, as a path from the app's folder. Omitted: .env."""

    @field_validator("env")
    @classmethod
    def _is_path(cls, path: str | None) -> str | None:
        if path and not path.isprintable():
            raise ValueError("is not a path. Name a file, such as .env.local")
        return path

    def under(self, deployed: SharedConfig) -> Self:
        """These settings with an AgentApp's over them, field by field. What either denies stays denied."""
        theirs = deployed.model_dump(include=set(SharedConfig.model_fields), exclude_unset=True)
        merged = _overlay(self.model_dump(), theirs)
        merged["permissions"]["deny"] = {
            gate: (*patterns, *getattr(deployed.permissions.deny, gate)) for gate, patterns in self.permissions.deny
        }
        return self.model_validate(merged)


def _overlay(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    nested = {key: _overlay(base[key], top[key]) for key in top if isinstance(top[key], dict) and base.get(key)}
    # A provider was named for the model beside it, and says nothing of another.
    reset = {"provider": None} if "provider" in base and top.get("model") not in (None, base.get("model")) else {}
    return base | reset | top | nested
