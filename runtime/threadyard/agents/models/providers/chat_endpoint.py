"""Call a server's Chat Completions, with the headers and the errors of OpenAI's SDK.

The SDK itself is slow to import and to build a request. It is loaded only for an error or a blocking call.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from threadyard.agents.models.providers.connections import Answer, Connections
from threadyard.agents.models.providers.wire import Wire, dumps

if TYPE_CHECKING:
    import httpx2
    import openai

Key = str | Callable[[], str]

_PATH = "/chat/completions"


class ChatEndpoint:
    def __init__(self, base_url: str, key: Key, silence: float) -> None:
        self._base_url, self._key, self._silence = base_url, key, silence
        parts = urlsplit(base_url)
        self._url = parts._replace(path=parts.path.rstrip("/") + _PATH).geturl()
        self._proxy = os.environ.get("OPENAI_PROXY") or None
        self._connections = Connections(self._proxy)
        self._headers = _from_environment()

    @asynccontextmanager
    async def answer(self, body: Wire, headers: Mapping[str, str]) -> AsyncIterator[Answer]:
        """The answer to a request that succeeds."""
        key = await asyncio.to_thread(self._key) if callable(self._key) else self._key
        own = {"accept": "application/json", "content-type": "application/json", "user-agent": "threadyard"}
        own |= {"authorization": f"Bearer {key}"} if key else {}
        sent = own | self._headers | {name.lower(): value for name, value in headers.items()}
        try:
            answer = await self._connections.send("POST", self._url, sent, dumps(body), self._silence, follow=True)
            try:
                if answer.status >= 300:
                    raise await self._refusal(answer)
                yield answer
            finally:
                await answer.close()
        except Exception as error:
            await _load_sdk()
            if failure := self._connection_failure(error):
                raise failure from error
            raise

    def blocking(self, body: Wire, headers: Mapping[str, str]) -> object:
        return self._sdk.post(_PATH, body=body, cast_to=object, options={"headers": {**self._headers, **headers}})

    async def error_in_stream(self, error: object) -> Exception:
        await _load_sdk()
        from openai import APIError

        message = error.get("message") if isinstance(error, dict) else None
        text = message if message and isinstance(message, str) else "An error occurred during streaming"
        return APIError(text, self._request, body=error)

    async def _refusal(self, answer: Answer) -> Exception:
        body = await answer.whole()
        await _load_sdk()
        from httpx2 import Response

        response = Response(answer.status, headers=answer.headers, content=body, request=self._request)
        return self._sdk._make_status_error_from_response(response)

    def _connection_failure(self, error: Exception) -> Exception | None:
        from httpx2 import RequestError, TimeoutException
        from openai import APIConnectionError, APITimeoutError

        if isinstance(error, TimeoutException):
            return APITimeoutError(self._request)
        return APIConnectionError(request=self._request) if isinstance(error, RequestError) else None

    @property
    def _request(self) -> "httpx2.Request":
        from httpx2 import Request

        return Request("POST", self._url)

    @cached_property
    def _sdk(self) -> "openai.OpenAI":
        from openai import DefaultHttpxClient, OpenAI

        http = DefaultHttpxClient(proxy=self._proxy) if self._proxy else None
        return OpenAI(
            api_key=self._key, base_url=self._base_url, timeout=self._silence, max_retries=0, http_client=http
        )


async def _load_sdk() -> None:
    """In a thread, since every stream would stand still for it."""
    await asyncio.to_thread(import_module, "openai")


def _from_environment() -> dict[str, str]:
    """The headers that the SDK takes from variables. Only LangChain reads OPENAI_ORGANIZATION."""
    variables = os.environ
    named = {
        "openai-organization": variables.get("OPENAI_ORG_ID") or variables.get("OPENAI_ORGANIZATION"),
        "openai-project": variables.get("OPENAI_PROJECT_ID"),
    }
    lines = (line.partition(":") for line in variables.get("OPENAI_CUSTOM_HEADERS", "").split("\n"))
    custom = {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    return {name: value for name, value in named.items() if value} | custom
