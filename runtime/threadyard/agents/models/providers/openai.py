"""OpenAI, and servers that speak one of its two APIs."""

import os
import re
from dataclasses import replace
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

from langchain_core.language_models import ModelProfile

from threadyard.agents.models.model import TIMEOUT_SECONDS, Dialect, Model, Settings
from threadyard.agents.models.providers.chat_completions import ChatCompletions
from threadyard.agents.models.providers.chat_endpoint import ChatEndpoint, Key
from threadyard.agents.models.registry import family_of
from threadyard.specs.model import ModelSpec

if TYPE_CHECKING:
    import langchain_openai

# These take tools only on Responses.
NEEDS_RESPONSES = re.compile(r"gpt-(5\.[6-9]|[6-9])|(gpt-5[.\d]*|o\d)-pro|(gpt-[-.\w]*)?codex")
# OpenAI refuses a request that gives one of these an effort.
_WITHOUT_REASONING = re.compile(r"(ft:)?(gpt-[34]|chatgpt|gpt-5[.\d]*-chat)", re.IGNORECASE)
_OWN_HOST = re.compile(r"([a-z]+\.)?api\.openai\.com")
_CHAT = Dialect(unique_call_ids=False, attachments_in_results=False)
_MISTRAL = replace(_CHAT, one_system_message=True, user_after_result=False, call_ids=re.compile("[a-zA-Z0-9]{9}"))


def make(settings: Settings) -> Model:
    url = settings.url or os.environ.get("OPENAI_API_BASE") or "https://api.openai.com/v1"
    at_openai = bool(_OWN_HOST.fullmatch(urlsplit(url).hostname or ""))
    return at(url, settings, settings.key or "", "openai", prefers_responses=at_openai)


def at(url: str, settings: Settings, key: Key, provider: str, *, prefers_responses: bool) -> Model:
    """The model at this address, through the API that suits it."""
    spec = settings.spec
    if spec.api == "responses" or (spec.api is None and (prefers_responses or NEEDS_RESPONSES.match(spec.model))):
        return _responses(url, settings, key, provider)
    profile = _chat_profile(spec.model) if family_of(spec.model) == "openai" else None
    return chat(url, settings, key, provider, profile)


def _chat_profile(name: str) -> ModelProfile | None:
    profile = _profiles().get(name)
    # Only Responses can add a tool in the middle of a conversation.
    return profile and {**profile, **({"mid_conversation_tools": False} if "mid_conversation_tools" in profile else {})}


@cache
def _profiles() -> dict[str, ModelProfile]:
    """What LangChain knows of OpenAI's models. Importing its package for that would take a quarter of the start."""
    package: Any = find_spec("langchain_openai")
    data: Any = spec_from_file_location("profiles", Path(package.origin).parent / "data/_profiles.py")
    data.loader.exec_module(module := module_from_spec(data))
    return cast(dict[str, ModelProfile], module._PROFILES)


def scripted(name: str, url: str) -> Model:
    """What a harness puts in the place of any model."""
    spec = ModelSpec(model=name, model_options={"default_headers": {"x-any-model": "true"}})
    return chat(url, Settings(spec, url, None, "The harness"), "scripted", "openai", None)


def chat(url: str, settings: Settings, key: Key, provider: str, profile: ModelProfile | None) -> Model:
    spec = settings.spec
    # OpenAI's reasoning models refuse the older name, and many other servers know only that one.
    is_own = provider == "azure" or family_of(spec.model) == "openai"
    body = {
        "max_completion_tokens" if is_own else "max_tokens": spec.max_output_tokens,
        "reasoning_effort": _effort(settings),
    }
    client = settings.client(
        ChatCompletions,
        "extra_body",
        ls_provider=provider,
        client=ChatEndpoint(url, key, TIMEOUT_SECONDS),
        body={name: value for name, value in body.items() if value is not None},
        profile=profile,
    )
    return Model(client, f"{provider}/chat/{spec.model}", _chat_dialect(spec.model, is_own=is_own))


def adopt(model: Model, name: str) -> Model:
    client = cast("langchain_openai.ChatOpenAI", model.client)
    # Unless told to, the client asks for a stream's usage only at OpenAI's own address.
    client = client.model_copy(update={"stream_usage": client.stream_usage is not False})
    # It may choose either API for a request, so the history meets the rules of both.
    dialect = replace(_chat_dialect(name, is_own=False), unique_call_ids=True)
    origin = f"{model.origin}/responses" if client.use_responses_api else model.origin
    return replace(model, client=client, origin=origin, dialect=dialect)


def _chat_dialect(name: str, *, is_own: bool) -> Dialect:
    family = family_of(name.rpartition("/")[2])
    # Mistral's models keep its rules, whichever server runs them.
    dialect = _MISTRAL if family == "mistral" else _CHAT
    # Beside OpenAI, it is gateways to Claude and Gemini that take a file part.
    return dialect if is_own or family in ("openai", "anthropic", "google") else replace(dialect, pdf=None)


def _responses(url: str, settings: Settings, key: Key, provider: str) -> Model:
    from threadyard.agents.models.providers.responses import ChatOpenAI

    spec, effort = settings.spec, _effort(settings)
    client = settings.client(
        ChatOpenAI,
        "extra_body",
        # LangChain silently drops its own field for some models that do take one.
        temperature=None,
        extra_body=None if spec.temperature is None else {"temperature": spec.temperature},
        base_url=url,
        api_key=key,
        max_completion_tokens=spec.max_output_tokens,
        # Without a summary, none of the reasoning can be shown.
        reasoning=effort and {"effort": effort, **({} if effort == "none" else {"summary": "auto"})},
        use_responses_api=True,
        output_version="responses/v1",
        store=False,
        include=None if _WITHOUT_REASONING.match(spec.model) else ["reasoning.encrypted_content"],
        timeout=TIMEOUT_SECONDS,
        stream_chunk_timeout=TIMEOUT_SECONDS,
        max_retries=0,
    )
    return Model(client.connected(), f"{provider}/responses/{spec.model}")


def _effort(settings: Settings) -> str | None:
    return settings.effort(() if _WITHOUT_REASONING.match(settings.spec.model) else None)
