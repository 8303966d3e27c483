"""Make a model from a LangChain chat model that the app has built itself."""

from dataclasses import replace
from importlib import import_module

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from threadyard.agents.models.model import Dialect, Model
from threadyard.agents.redaction import hide

# By a base class, in the order to try them: the module in providers/ that knows its API.
_PROVIDERS = {
    "ChatAnthropic": "anthropic",
    "ChatBedrockConverse": "bedrock",
    "ChatGoogleGenerativeAI": "google",
    "ChatGroq": "groq",
    "ChatMistralAI": "mistral",
    "ChatOllama": "ollama",
    "ChatOpenRouter": "openrouter",
    "BaseChatOpenAI": "openai",
}
_ANY_API = Dialect(one_system_message=True, attachments_in_results=False)


def name_of(client: BaseChatModel) -> str:
    """The model's name at its provider, or else its class's."""
    names = (getattr(client, field, None) for field in ("model_name", "model", "model_id", "deployment_name"))
    return next((name for name in names if name and isinstance(name, str)), type(client).__name__)


def adopted(given: BaseChatModel) -> Model:
    """The model for a client, which is left as it is. Classes are known by name, so that none is imported."""
    for value in vars(given).values():
        if isinstance(value, SecretStr):
            hide(value.get_secret_value())
    changes: dict[str, object] = {}
    if isinstance(given.callbacks, BaseCallbackManager):
        changes["callbacks"] = [*given.callbacks.handlers]
    # A reply is stored in its provider's own blocks, and not in LangChain's translation of them.
    if given.output_version == "v1":
        changes["output_version"] = None
    client, name = given.model_copy(update=changes), name_of(given)
    # Reasoning goes back only to the class that wrote it, since each has a form of its own for it.
    model = Model(client, f"{type(client).__name__}/{name}", _ANY_API)
    bases = {kind.__name__ for kind in type(client).__mro__ if kind.__module__.startswith("langchain_")}
    if provider := next((provider for base, provider in _PROVIDERS.items() if base in bases), None):
        fitted: Model = import_module(f"threadyard.agents.models.providers.{provider}").adopt(model, name)
        return fitted
    return replace(model, reports_finish=False)
