"""How the API is served, and to whom."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from threadyard.specs.base import Portable, Spec, rule, rules
from threadyard.specs.units import Quantity, Retention, Timeout

Words = Annotated[tuple[Annotated[str, Field(min_length=1, max_length=256)], ...], Field(max_length=64)]


class Cors(Portable):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "!(has(self.credentials) && self.credentials && '*' in self.origins)",
                "browsers refuse credentials for the origin *",
                "credentials",
            )
        )
    )

    origins: Words
    """The sites whose pages may call the API, such as https://app.example.com, or * for all."""
    credentials: bool = False
    """Whether pages may send cookies. Omitted: false."""
    methods: Words = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
    """The HTTP methods that pages may use. Omitted: GET, POST, PUT, PATCH, DELETE and OPTIONS."""
    headers: Words | None = None
    """The headers that pages may send. Omitted: whichever they ask for."""
    expose_headers: Words = ()
    """The headers that pages may read, beside the standard ones."""
    max_age: Timeout = timedelta(minutes=10)
    """How long a browser keeps the answer to its preflight. Omitted: 10m."""


class Limits(Portable):
    body_size: Quantity = "8Mi"
    """The largest request body. Omitted: 8Mi."""
    runs: int = Field(2000, ge=1)
    """Runs in flight on one replica. Omitted: 2000."""
    runs_per_caller: int = Field(200, ge=1)
    """Runs in flight for one identified caller. Omitted: 200."""
    sandboxes_per_caller: int = Field(50, ge=1)
    """Sandboxes awake for one identified caller. Past it, their longest-idle one is put to sleep. Omitted: 50."""
    tokens_per_run: int | None = Field(None, ge=1)
    """Input and output tokens, after which a run makes no more model calls. Omitted: no limit."""
    tokens_per_caller_per_day: int | None = Field(None, ge=1)
    """The same for all of a caller's runs in a UTC day. Unidentified callers count as one. Omitted: no limit."""


class History(Portable):
    runs: int = Field(1000, ge=1)
    """How many of a thread's latest runs keep their checkpoints. The conversation itself stays whole. Omitted: 1000."""


class Audit(Portable):
    retention: Retention = timedelta(days=366)
    """How long an entry is kept, or forever. Omitted: 8784h, which is 366 days."""


class SandboxApi(Portable):
    commands: bool = False
    """Whether callers may run commands in their threads' sandboxes, with no agent. Omitted: false."""
    ports: bool = False
    """Whether callers may reach servers that run in their threads' sandboxes. Omitted: false."""
    preview_url: str | None = Field(None, max_length=200, pattern=r"^https?://\*(\.[a-z0-9-]+)+(:[0-9]{1,5})?/?$")
    """Gives each preview link a host of its own, as in https://*.preview.example.com. Omitted: links are paths."""


class LangGraphApi(Portable):
    enabled: bool = True
    """Whether the LangGraph Server API is served under /langgraph. Omitted: true."""
    full_access: bool = False
    """Whether its clients see and set all of a route's state and config, as for a langgraph.json. Omitted: false."""
    webhook_hosts: Words = ()
    """The hosts that runs may name in a webhook, such as hooks.example.com or *.example.com. Omitted: none."""


class AgUi(Portable):
    on_disconnect: Literal["cancel", "continue"] = "cancel"
    """What becomes of a run when the client that started it disconnects. Omitted: cancel."""


class Server(Portable):
    cors: Cors | None = None
    """Which other sites' pages may call the API from a browser. Omitted: none."""
    message_format: Literal["flat", "langchain"] = "flat"
    """The form of messages in answers. flat is a plain object, and langchain wraps it in LangChain's constructor
    envelope. Omitted: flat.
    """
    thread_retention: Retention = "forever"
    """How long a thread outlives its last run, or forever. Omitted: forever."""
    history: History = History()
    """How far back a thread can be read and branched."""
    audit: Audit = Audit()
    """The record of who did what."""
    limits: Limits = Limits()
    """What is refused as too much."""
    sandbox_api: SandboxApi = SandboxApi()
    """What callers may do in a sandbox directly."""
    langgraph: LangGraphApi = LangGraphApi()
    """The API for LangGraph's clients."""
    agui: AgUi = AgUi()
    """The API for chat front ends."""


class Claim(Spec):
    claim: str = Field(min_length=1, max_length=256)
    """A claim's name, such as roles, or the path to a nested one, such as realm_access.roles."""
    value: str = Field(min_length=1, max_length=256)
    """What it must be, or have in its list."""


class Jwt(Spec):
    issuer: str = Field(min_length=1, max_length=2048)
    """The iss claim that a token must have."""
    audience: str = Field(min_length=1, max_length=2048)
    """A value that its aud claim must have."""
    audience_claim: Literal["aud", "client_id", "azp"] | None = None
    """The claim that has the audience: client_id for Cognito's access tokens. Omitted: aud."""
    jwks_url: str | None = Field(None, max_length=2048, pattern=r"^https?://\S+$")
    """Where the signing keys are. Omitted: found through the issuer's OpenID configuration."""
    tenant_claim: str | None = Field(None, min_length=1, max_length=256)
    """The claim that names the caller's tenant, such as org or the nested org.id. Omitted: each subject is its own."""
    admin: Claim | None = None
    """What makes a token an administrator's, who may read, export and erase all tenants' data. Omitted: nothing."""


class Auth(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule("(has(self.mode) && self.mode == 'jwt') == has(self.jwt)", "goes with mode jwt, and no other", "jwt")
        )
    )

    mode: Literal["token", "jwt", "none"] = "token"
    """token: the bearer token in the Secret <name>-auth. jwt: a signed token for each user. none: anyone is let in."""
    jwt: Jwt | None = None
    """Which tokens are accepted."""
