"""The AgentApp resource: agents, the runtime that serves them, and their threads' sandboxes."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from threadyard.specs.agent import NAMED, AgentSpec
from threadyard.specs.base import Spec, keyed_by, rule, rules
from threadyard.specs.config import SharedConfig
from threadyard.specs.deployed import SCHEMA_NAME
from threadyard.specs.pod import Image, Reference, Variable, VariablesSource, Volume
from threadyard.specs.runtime import Runtime
from threadyard.specs.sandbox import AppSandbox
from threadyard.specs.server import Auth
from threadyard.specs.status import Status
from threadyard.specs.units import Time

DeletionPolicy = Literal["Retain", "Delete"]

_ONE_WRITER = "must be 0 or 1 with SQLite, which has a single writer: set storage.postgres for more"


class SecretKey(Reference):
    key: str = Field(min_length=1, max_length=253)
    """The key to read."""


class Postgres(Spec):
    url_from: SecretKey
    """A Secret in the app's namespace, and its key that holds a URL such as postgresql://user:password@host/db."""
    schema_name: str | None = Field(None, alias="schema", max_length=63, pattern=SCHEMA_NAME)
    """The schema that holds the app's tables. Omitted: one named after the app and its namespace."""
    pool_size: int | None = Field(None, ge=2, le=999)
    """The most connections that each replica opens. Omitted: 8."""


class Storage(Spec):
    sqlite: Volume = Volume()
    """The volume that holds the SQLite database. Not used with postgres."""
    postgres: Postgres | None = None
    """A Postgres database in place of SQLite, which more than one replica needs."""


class AgentAppSpec(SharedConfig):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "has(self.image) || (has(self.agents) && size(self.agents) > 0)"
                " || self.?server.?sandboxApi.?commands.orValue(false)"
                " || self.?server.?sandboxApi.?ports.orValue(false)",
                "set agents, image or both; or, for sandboxes alone, turn on server.sandboxApi.commands",
                "agents",
            ),
            rule("self.replicas <= 1 || has(self.storage.postgres)", _ONE_WRITER, "replicas"),
        )
    )

    agents: dict[str, AgentSpec] = Field(default_factory=dict, max_length=64, json_schema_extra=NAMED)
    """Agents that need no image of their own, by name, each with the keys of agent.yaml. Each is served as the route
    /<name>#agent. Their MCP servers get their keys through env or envFrom.
    """
    image: Image | None = None
    """An image with your own app in its working directory. Declared agents are served beside its routes. Omitted: the
    operator's.
    """
    env: tuple[Variable, ...] = Field((), max_length=256, json_schema_extra=keyed_by("name"))
    """The runtime's variables, as on a container. No sandbox sees them. DATABASE_URL is yours to use, unless
    storage.postgres sets it.
    """
    env_from: tuple[VariablesSource, ...] = Field((), max_length=64)
    """Secrets and ConfigMaps whose keys become variables for the runtime, such as the model's key."""
    replicas: int = Field(1, ge=0, le=1000)
    """How many runtime Pods serve the app. 0 stops it and keeps its data. More than 1 needs storage.postgres."""
    storage: Storage = Storage()
    """Where threads and their conversations are kept."""
    auth: Auth = Auth()
    """Who may call the API."""
    deletion_policy: DeletionPolicy = "Retain"
    """What happens to the data when the AgentApp is deleted. Retain keeps the SQLite database, and keeps workspaces for
    their retention. Delete removes both.
    """
    runtime: Runtime = Runtime()
    """The Pods that serve the API."""
    sandbox: AppSandbox = AppSandbox()
    """The Pod and disk that each thread gets."""

    @model_validator(mode="after")
    def _one_writer(self) -> Self:
        if self.replicas > 1 and self.storage.postgres is None:
            raise ValueError(f"replicas {_ONE_WRITER}")
        return self


class Check(Spec):
    model_config = ConfigDict(extra="ignore")

    subject: str
    """A digest of what was checked."""
    result: Literal["Passed", "Failed", "Pending", "Skipped"]
    """Pending: the check could not run, and is tried again. Skipped: it was given up."""
    attempts: int
    """How often this subject has been tried."""
    checked_at: Time
    """When the last attempt ended."""
    reason: str | None = None
    """Why it failed, as one CamelCase word."""
    message: str | None = None
    """Why it failed or could not run, for people."""
    unset: tuple[str, ...] | None = None
    """The variables without which a model cannot be called."""


class AgentAppStatus(Status):
    replicas: int = 0
    """How many runtime Pods there are."""
    selector: str | None = None
    """The labels of the runtime's Pods, for an autoscaler."""
    url: str | None = None
    """The API's address inside the cluster."""
    sandbox_namespace: str | None = None
    """The namespace that holds the threads' sandboxes."""
    runtime_check: Check | None = None
    """The operator's record of the last check of the runtime. Read the conditions instead."""
    sandbox_check: Check | None = None
    """The operator's record of the last check of the sandbox image. Read the conditions instead."""
    setup_check: Check | None = None
    """The operator's record of the last check of the workspace's setup. Read the conditions instead."""
    sandbox_files: str | None = None
    """The ConfigMap, in the sandbox namespace, that holds the operator's copy of sandbox.files."""
    egress_proxy: str | None = None
    """The address at which sandboxes reach the egress proxy, if the app names hosts."""
