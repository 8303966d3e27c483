"""A model as an agent uses it: a client, and what its API asks of a conversation."""

import logging
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage

from threadyard.specs.model import ModelSpec

log = logging.getLogger(__name__)

# The longest silence from a model. Reasoning models think for minutes before their first word.
TIMEOUT_SECONDS = 600

Client = TypeVar("Client", bound=BaseChatModel)


def standard_pdf(base64: str, name: str) -> dict[str, Any]:
    return {"type": "file", "base64": base64, "mime_type": "application/pdf", "filename": f"{name}.pdf"}


@dataclass(frozen=True)
class Dialect:
    """An API's rules for the form of a conversation. `history.sendable` meets it."""

    one_system_message: bool = False
    """It takes one system message, first, and wants the user to speak first and last."""
    unique_call_ids: bool = True
    call_ids: re.Pattern[str] = re.compile(r"[a-zA-Z0-9_-]{1,40}")
    """The ids that it takes for calls that another model made."""
    attachments_in_results: bool = True
    pdf: Callable[[str, str], dict[str, Any]] | None = standard_pdf
    """Makes the block for a PDF, from its base64 and a unique name. None if the API takes no PDF."""
    user_after_result: bool = True
    """It takes a user's message straight after a tool's result."""
    signs_prefix: bool = False
    """Its reasoning is valid only after the very prompt that it followed."""
    finish: Callable[[list[AnyMessage]], list[AnyMessage]] = list
    """The provider's own last changes."""


def signs_prefix(claude: str) -> bool:
    """Whether a Claude model of this name binds its thinking to the prompt. All do from version 5.1 on."""
    version = re.search(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?", claude)
    return version is None or (int(version[1]), int(version[2] or 0)) >= (5, 1)


@dataclass(frozen=True)
class Model:
    client: BaseChatModel
    origin: str
    """The provider, API and name. A reply's reasoning goes back only to a model of the same origin."""
    dialect: Dialect = Dialect()
    call_options: Mapping[str, object] = field(default_factory=dict)
    window: int | None = None
    """The most tokens of input, where that is known."""
    reports_finish: bool = True
    """Its replies say why they ended, so one that does not has broken off."""


@dataclass(frozen=True)
class Settings:
    """The settings from which a provider's module makes a model."""

    spec: ModelSpec
    url: str | None
    key: str | None
    source: str
    """Where the model is named, for messages."""

    def effort(self, levels: Collection[str] | None = None) -> str | None:
        """The reasoning effort to send. One that is not among the model's `levels` is ignored with a warning."""
        if self.spec.reasoning is None:
            return None
        effort = self.spec.reasoning.effort
        if levels is None or effort in levels:
            return effort
        cause = f"takes {', '.join(levels)}" if levels else "is not a reasoning model"
        log.warning("%s: reasoning.effort %s is ignored. %s %s.", self.source, effort, self.spec.model, cause)
        return None

    def client(self, kind: type[Client], rest: str, **fields: object) -> Client:
        """Make a client. `modelOptions` that are not among its fields go into the field `rest`, for the request."""
        known = {name for key, each in kind.model_fields.items() for name in (key, each.alias)}
        # On a client these are for tracing. Providers have settings of the same names.
        known -= {"metadata", "tags"}
        options = self.spec.model_options
        given: dict[str, Any] = {"model": self.spec.model, "temperature": self.spec.temperature, **fields}
        given |= {name: value for name, value in options.items() if name in known}
        if others := {name: value for name, value in options.items() if name not in known}:
            # The SDKs refuse keyword arguments that they do not know, but pass on extra_body.
            outer, _, inner = rest.partition(".")
            given[outer] = {**(given.get(outer) or {}), **({inner: others} if inner else others)}
        return kind(**{name: value for name, value in given.items() if value is not None})


class ModelUnavailable(Exception):
    """The server lacks a setting that the model needs."""

    def __init__(self, variable: str) -> None:
        super().__init__(
            f"{variable} is not set. Set it in the server's environment, or in the AgentApp's env or envFrom."
        )
        self.variable = variable
