"""The model providers: their names, keys and addresses. Nothing here imports a client."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from threadyard.agents.models.instances import name_of
from threadyard.agents.models.names import warning_for
from threadyard.errors import StartupError
from threadyard.loading.route import App
from threadyard.specs.agent import AgentSpec
from threadyard.specs.base import Provider
from threadyard.specs.model import ModelSpec


@dataclass(frozen=True)
class Integration:
    package: str
    """What the extra of the provider's name installs."""
    url_variable: str
    key_variable: str | None = None
    needs_key: bool = True
    family: str | None = None
    """Matches the start of the model names that mean this provider."""


INTEGRATIONS: Mapping[Provider, Integration] = {
    "openai": Integration("openai", "OPENAI_BASE_URL", "OPENAI_API_KEY", family=r"(ft:)?(gpt-(?!oss)|chatgpt|o\d)"),
    "anthropic": Integration("langchain_anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", family="claude"),
    "google": Integration("langchain_google_genai", "GOOGLE_API_ENDPOINT", "GOOGLE_API_KEY", family="gemini"),
    "mistral": Integration(
        "langchain_mistralai",
        "MISTRAL_BASE_URL",
        "MISTRAL_API_KEY",
        family="(open-)?(mistral|mixtral|ministral|magistral|codestral|devstral|pixtral)",
    ),
    "groq": Integration("langchain_groq", "GROQ_API_BASE", "GROQ_API_KEY"),
    "ollama": Integration("langchain_ollama", "OLLAMA_HOST", "OLLAMA_API_KEY", needs_key=False),
    "xai": Integration("langchain_xai", "XAI_API_BASE", "XAI_API_KEY", family="grok"),
    "openrouter": Integration("langchain_openrouter", "OPENROUTER_API_BASE", "OPENROUTER_API_KEY"),
    "azure": Integration("azure", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", needs_key=False),
    "bedrock": Integration(
        "langchain_aws", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_BEARER_TOKEN_BEDROCK", needs_key=False
    ),
    "vertex": Integration("langchain_google_genai", "GOOGLE_VERTEX_BASE_URL", needs_key=False),
}


def family_of(model: str) -> Provider | None:
    """The provider that makes a model of this name."""
    families = ((name, integration.family) for name, integration in INTEGRATIONS.items())
    return next((name for name, family in families if family and re.match(family, model, re.IGNORECASE)), None)


def provider_of(spec: ModelSpec, source: str = "An agent") -> Provider:
    if provider := spec.provider or family_of(spec.model):
        return provider
    if spec.base_url or os.environ.get("OPENAI_BASE_URL"):
        return "openai"
    raise StartupError(
        f"{source}: the name {spec.model} does not say whose model it is. Set provider to one of "
        f"{', '.join(INTEGRATIONS)}, or set baseUrl or OPENAI_BASE_URL to a gateway that serves it.",
        code="invalid_model",
    )


def required_key(spec: ModelSpec) -> str | None:
    """The variable without which the model cannot be called. A server at the spec's own address may need none."""
    integration = INTEGRATIONS[provider_of(spec)]
    return spec.api_key_env or (integration.key_variable if integration.needs_key and not spec.base_url else None)


def would_leak_key(agent: AgentSpec, fallback: ModelSpec) -> bool:
    """Whether a fallback that names no key would take the agent's own to another host."""
    if not fallback.base_url or fallback.api_key_env:
        return False
    # Where a chat model of the app's own takes its key is not known.
    if not isinstance(agent.model, str):
        return True
    own = INTEGRATIONS[provider_of(agent)]
    is_same_key = INTEGRATIONS[provider_of(fallback)].key_variable == (agent.api_key_env or own.key_variable)
    own_url = agent.base_url or os.environ.get(own.url_variable, "")
    return is_same_key and urlsplit(own_url).hostname != urlsplit(fallback.base_url).hostname


def specs_of(agent: AgentSpec) -> list[ModelSpec | BaseChatModel]:
    """An agent's own model, and then its fallbacks."""
    own = agent if isinstance(agent.model, str) else agent.model
    return [own, *(_reached_like(agent, each) if isinstance(each, str) else each for each in agent.fallback_models)]


def models_of(app: App) -> Iterator[tuple[str, ModelSpec]]:
    """The models that an app's agents give by name, each with the place where it is named."""
    for route in app.routes.values():
        if isinstance(route.entry, AgentSpec):
            yield from ((route.source, spec) for spec in specs_of(route.entry) if isinstance(spec, ModelSpec))


def name_warnings(app: App) -> list[str]:
    """A warning for each model that the app names which is deprecated, or looks misspelt."""
    named = [(source, spec.model, provider_of(spec)) for source, spec in models_of(app)]
    summarization, distill = app.config.summarization, app.config.memory.distill
    for source, model, provider in (
        ("summarization.model", summarization.model, summarization.provider),
        ("memory.distill.model", distill.model, distill.provider),
    ):
        if model:
            named.append((source, model, provider or family_of(model) or "openai"))
    found = ((source, warning_for(model, provider)) for source, model, provider in named)
    return [*dict.fromkeys(f"{source}: {warning}" for source, warning in found if warning)]


def helper_of(agent: AgentSpec, name: str | None, provider: Provider | None) -> ModelSpec:
    """A model that the app names for all its agents. It is reached in the agent's cloud or gateway, if any."""
    name = name or (agent.model if isinstance(agent.model, str) else name_of(agent.model))
    has_own_way = agent.base_url or agent.api_key_env or agent.provider in ("azure", "bedrock", "vertex")
    return _reached_like(agent, name) if has_own_way and not provider else ModelSpec(model=name, provider=provider)


def _reached_like(agent: AgentSpec, name: str) -> ModelSpec:
    """A model that is only a name is reached as the agent's model is, unless it is plainly another maker's."""
    if not isinstance(agent.model, str):
        return ModelSpec(model=name)
    own, family = family_of(agent.model), family_of(name)
    at_its_maker = own is not None and agent.provider in (None, own) and not agent.base_url
    if family not in (None, agent.provider or own) and (at_its_maker or not (agent.provider or agent.base_url)):
        return ModelSpec(model=name)
    reach = agent.model_dump(include={"api", "base_url", "api_key_env"})
    return ModelSpec(model=name, provider=agent.provider or own or "openai", **reach)
