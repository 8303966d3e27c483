"""The models behind memory: one that embeds, and one that distills."""

from functools import cache

from langchain.embeddings import init_embeddings
from langchain_core.embeddings import Embeddings
from langchain_core.messages import HumanMessage, SystemMessage

from threadyard.agents.models.factory import UNDER_TEST, make_model
from threadyard.agents.models.retrying import retrying
from threadyard.agents.redaction import Redactor
from threadyard.errors import StartupError
from threadyard.loading.route import App
from threadyard.memory.distillation import Ask
from threadyard.memory.embedder import Embedder
from threadyard.specs.agent import AgentSpec
from threadyard.specs.memory import Distill


def embedder_of(app: App, redact: Redactor) -> Embedder | None:
    """The app's embedder.

    `memory.vector.model` names the vectors, and without src/embeddings.py also chooses the model.
    """
    name = app.config.memory.vector.model
    if module := app.hooks.get("embeddings"):
        if not isinstance(embeddings := getattr(module, "embeddings", None), Embeddings):
            raise StartupError(
                "src/embeddings.py: it has no LangChain Embeddings named embeddings. Define one.", code="invalid_hook"
            )
        own = getattr(embeddings, "model", None) or getattr(embeddings, "model_name", None)
        return Embedder(name or (own if isinstance(own, str) else type(embeddings).__name__), embeddings)
    if name is None or ((test := UNDER_TEST.get()) and test.script_url):
        return None
    # Its own check downloads a tokenizer, and sends numbers that only OpenAI itself takes.
    options = {"check_embedding_ctx_length": False} if name.startswith("openai:") else {}
    try:
        return Embedder(name, init_embeddings(name, **options))  # type: ignore[arg-type]
    except Exception as error:
        raise StartupError(
            f"memory.vector.model: {name} cannot be used: {redact.describe(error)}", code="invalid_model"
        ) from error


def distilling(config: Distill) -> Ask:
    """A function that asks the model that distills memory.

    The model is made at the first question, so a pass with nothing to do needs no key.
    """
    spec = AgentSpec(model=config.model, provider=config.provider)
    model = cache(lambda: make_model(spec, "memory.distill.model").client)

    async def ask(instructions: str, material: str) -> str:
        messages = [SystemMessage(instructions), HumanMessage(material)]
        return str((await retrying(spec.retry, lambda: model().ainvoke(messages))).text)

    return ask
