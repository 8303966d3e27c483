"""A model and how to reach it: an agent's own, or one of its fallbacks."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag, WithJsonSchema

from threadyard.specs.base import JsonObject, Portable, Provider

Api = Literal["responses", "chat"]
ModelName = Annotated[str, Field(min_length=1, max_length=256)]

# A CRD's schema cannot say "any JSON" or "a string or an object" in another way.
_UNCHECKED: JsonObject = {"x-kubernetes-preserve-unknown-fields": True}


class Reasoning(Portable):
    """How much a reasoning model thinks before it answers."""

    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"]
    """How long a reasoning model thinks. The provider decides which values a model takes."""


class ModelSpec(Portable):
    model: ModelName
    """The model's name at its provider, such as gpt-5.4-mini."""
    provider: Provider | None = None
    """Whose API serves the model. Omitted: inferred from the model's name."""
    api: Api | None = None
    """Which of OpenAI's APIs to speak. Omitted: responses at OpenAI and for models that need it, otherwise chat."""
    base_url: str | None = Field(None, pattern=r"^https?://[^\s/]\S*$", max_length=2048)
    """The provider's address. Omitted: from its variable, such as OPENAI_BASE_URL, or else its public one."""
    api_key_env: str | None = Field(None, pattern="^[A-Za-z_][A-Za-z0-9_]*$", max_length=128)
    """The name of the environment variable that holds the key. Omitted: the provider's usual one."""
    reasoning: Reasoning | None = None
    """How much a reasoning model thinks before it answers. Omitted: the provider's default."""
    temperature: float | None = Field(None, ge=0, le=2)
    """How freely the model picks its words. Omitted: the client's default."""
    max_output_tokens: int | None = Field(None, ge=1)
    """The longest reply, reasoning included. Omitted: the client's default."""
    context_window: int | None = Field(None, ge=1)
    """The tokens that the model can hold. Omitted: known for most hosted models, and 32768 on Ollama."""
    model_options: JsonObject = Field(default_factory=dict, json_schema_extra=_UNCHECKED)
    """Further settings, under the provider's own names, such as top_p."""


Fallback = Annotated[
    Annotated[ModelName, Tag("name")] | Annotated[ModelSpec, Tag("settings")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "settings"),
    WithJsonSchema(_UNCHECKED),
]
