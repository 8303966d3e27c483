"""Tell a call to a model from any other HTTP request, and find the scripted model's path for it."""

import inspect
import json
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseLanguageModel

_VERTEX = r"/(v1|v1beta1)(/projects/[^/]+/locations/[^/]+)?/publishers/"
# A gateway may put any prefix before a path. Each is matched at the end of the host and path, and the first wins.
_SCRIPTED = {
    r"groq.*/chat/completions": "/groq/openai/v1/chat/completions",
    r"openrouter.*/chat/completions": "/openrouter/api/v1/chat/completions",
    r"mistral\.ai/.*chat/completions": "/mistral/v1/chat/completions",
    r"/chat/completions": "/v1/chat/completions",
    _VERTEX + r"anthropic/models/[^/]+:(rawPredict|streamRawPredict)": r"\g<0>",
    _VERTEX + r"google/models/[^/]+:(generateContent|streamGenerateContent)": r"\g<0>",
    r"/models/[^/]+:(generateContent|streamGenerateContent)": r"/v1beta\g<0>",
    r"/model/[^/]+/(converse|converse-stream)": r"\g<0>",
}
# Other services have such paths too, so these count only if the body names a model.
_SCRIPTED_IF_NAMED = {"/responses": "/v1/responses", "/messages": "/v1/messages", "/api/chat": "/api/chat"}
_UNSCRIPTED_IF_NAMED = re.compile(r"/(embeddings|embed|completions|generate|generations|moderations|rerank|chat)$")
_UNSCRIPTED = re.compile(
    r"^([\w-]+\.)*(api\.(openai\.com|anthropic\.com|mistral\.ai|groq\.com|x\.ai)|openrouter\.ai|openai\.azure\.com"
    r"|generativelanguage\.googleapis\.com|[\w-]*aiplatform\.googleapis\.com|bedrock-runtime\.[\w-]+\.amazonaws\.com)/"
    r"|/model/[^/]+/invoke[a-z-]*$|/models/[^/]+:(embedContent|batchEmbedContents|predict)$"
)
_PROMPT_KEYS = frozenset({"messages", "input", "inputs", "prompt", "texts", "documents"})
_MODEL_METHOD = re.compile(r"_a?(generate|stream|call)(_chat_model_events)?|a?embed_(query|documents)")


class Request(NamedTuple):
    host: str
    port: int | None
    target: str
    """The path and the query, as they are sent."""
    body: object

    def is_for(self, url: str) -> bool:
        parts = urlsplit(url)
        return (self.host, self.port) == (parts.hostname, parts.port)

    @property
    def address(self) -> str:
        """Without the query, which may hold a key."""
        return self.host + self.target.partition("?")[0]

    @property
    def asks_a_model(self) -> bool:
        """Whether the body names a model, and has something to put to it."""
        try:
            body = json.loads(self.body) if isinstance(self.body, str | bytes | bytearray) else None
        except (ValueError, RecursionError):
            return False
        return isinstance(body, dict) and "model" in body and not _PROMPT_KEYS.isdisjoint(body)


def scripted_target(request: Request) -> str | None:
    """Where the scripted model serves the API that a request is for. None if it serves no such API."""
    _, mark, query = request.target.partition("?")
    for pattern, path in (_SCRIPTED | (_SCRIPTED_IF_NAMED if request.asks_a_model else {})).items():
        if match := re.search(f"{pattern}$", request.address.replace("%3A", ":")):
            return match.expand(path) + mark + query
    return None


def is_for_a_model(request: Request) -> bool:
    """Whether it is for a provider or an API that is known, or is made by any LangChain model at all."""
    return bool(
        scripted_target(request)
        or _UNSCRIPTED.search(request.address)
        or (_UNSCRIPTED_IF_NAMED.search(request.address) and request.asks_a_model)
        or _is_inside_a_model()
    )


def _is_inside_a_model() -> bool:
    # A callback would miss embeddings, and would take the code that reads a stream for the model's own.
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if _MODEL_METHOD.fullmatch(frame.f_code.co_name) and isinstance(
            frame.f_locals.get("self"), BaseLanguageModel | Embeddings
        ):
            return True
    return False
