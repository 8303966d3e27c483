"""Make a model from its spec."""

import logging
import os
from contextvars import ContextVar
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn, Self

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from threadyard.agents.models.instances import adopted, name_of
from threadyard.agents.models.model import Model, ModelUnavailable, Settings
from threadyard.agents.models.providers import openai
from threadyard.agents.models.registry import INTEGRATIONS, provider_of, required_key, specs_of, would_leak_key
from threadyard.agents.redaction import hide
from threadyard.errors import StartupError, coded
from threadyard.specs.agent import AgentSpec
from threadyard.specs.base import problems
from threadyard.specs.model import ModelSpec

log = logging.getLogger(__name__)

# The clients insist on a key, even for a server that wants none.
_NO_KEY = "unused"


class _Unavailable(BaseChatModel):
    """A stand-in for a model that lacks a setting, so that the server still starts and serves its threads."""

    variable: str

    @property
    def _llm_type(self) -> str:
        return "unavailable"

    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self

    def _generate(self, *_: Any, **__: Any) -> NoReturn:
        raise ModelUnavailable(self.variable)


@dataclass(frozen=True)
class UnderTest:
    """What a harness changes about the models that are made within it."""

    watcher: BaseCallbackHandler
    script_url: str | None
    """Where a script answers in place of every provider."""


UNDER_TEST: ContextVar[UnderTest | None] = ContextVar("threadyard.under_test", default=None)


def make_models(agent: AgentSpec, source: str) -> list[Model]:
    """An agent's own model, and then its fallbacks."""
    own, *fallbacks = (
        make_model(each, source, keyless=would_leak_key(agent, each)) if isinstance(each, ModelSpec) else model_of(each)
        for each in specs_of(agent)
    )
    return [replace(own, window=agent.context_window or own.window), *fallbacks]


def model_of(client: BaseChatModel) -> Model:
    """Make a model from a LangChain chat model."""
    test = UNDER_TEST.get()
    return _finished(openai.scripted(name_of(client), test.script_url) if test and test.script_url else adopted(client))


def make_model(spec: ModelSpec, source: str, *, keyless: bool = False) -> Model:
    """Make a model from its spec. `source` says where the model is named, for messages."""
    test = UNDER_TEST.get()
    script_url = test and test.script_url
    model = openai.scripted(spec.model, script_url) if script_url else _provided(spec, source, keyless=keyless)
    if spec.temperature is not None and (model.client.profile or {}).get("temperature") is False:
        log.warning("%s: temperature is ignored. %s takes none.", source, spec.model)
        return make_model(spec.model_copy(update={"temperature": None}), source, keyless=keyless)
    return _finished(replace(model, window=spec.context_window or model.window))


def _finished(model: Model) -> Model:
    """The model with its window, and with the watcher of a harness."""
    client = model.client
    if test := UNDER_TEST.get():
        assert client.callbacks is None or isinstance(client.callbacks, list)
        others = (each for each in client.callbacks or () if each is not test.watcher)
        client = client.model_copy(update={"callbacks": [*others, test.watcher]})
    return replace(model, client=client, window=model.window or (client.profile or {}).get("max_input_tokens"))


def missing_setting(spec: ModelSpec, source: str) -> str | None:
    """The variable that must be set before the model can be called."""
    client = _provided(spec, source).client
    return client.variable if isinstance(client, _Unavailable) else None


@coded("invalid_model")
def _provided(spec: ModelSpec, source: str, *, keyless: bool = False) -> Model:
    provider = provider_of(spec, source)
    integration = INTEGRATIONS[provider]
    if find_spec(integration.package) is None:
        raise StartupError(
            f"{source}: the model {spec.model} needs Threadyard's {provider} extra, which is not installed. "
            f"In Threadyard's source folder, run: pip install '.[{provider}]'",
            code="missing_extra",
        )
    if spec.api and provider not in ("openai", "azure"):
        raise StartupError(f"{source}: api is for the providers openai and azure, and this is {provider}. Remove it.")
    if spec.api_key_env and not integration.key_variable:
        raise StartupError(f"{source}: {provider} takes no key, only the cloud's own credentials. Remove apiKeyEnv.")
    url = spec.base_url or _variable(integration.url_variable)
    key = None if keyless else _variable(spec.api_key_env or integration.key_variable)
    if key:
        hide(key)
    try:
        if not key and (variable := required_key(spec)):
            raise ModelUnavailable(variable)
        settings = Settings(spec, url, key or (_NO_KEY if integration.needs_key else None), source)
        model: Model = import_module(f"threadyard.agents.models.providers.{provider}").make(settings)
    except ModelUnavailable as missing:
        return Model(_Unavailable(variable=missing.variable), provider)
    except ValidationError as error:
        causes = (f"{source}: the client of {spec.model} refuses its settings: {each}" for each in problems(error))
        raise StartupError(*causes) from None
    return model


def _variable(name: str | None) -> str | None:
    return os.environ.get(name or "", "").strip() or None
