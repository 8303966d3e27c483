"""A blocking client of the agent API, for the command line and the test harness."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

_ATTEMPTS_TO_REATTACH = 20


class ApiFailure(Exception):
    """The server refused, or could not be reached."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Event(NamedTuple):
    name: str
    data: Any


class _Frame(NamedTuple):
    """Without an event it is a heartbeat."""

    id: str
    event: Event | None


def thread_path(thread_id: str) -> str:
    # A client would take . and .. for steps in the path.
    return "/threads/" + quote(thread_id, safe="").replace(".", "%2E")


def message(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


def flat(wire: Mapping[str, Any]) -> Mapping[str, Any]:
    """A message in either of the server's formats."""
    if "lc" not in wire:
        return wire
    roles = {"HumanMessage": "user", "AIMessage": "assistant", "ToolMessage": "tool"}
    return {"role": roles.get(wire["id"][-1].removesuffix("Chunk"), "system"), **wire["kwargs"]}


def text_of(wire: Mapping[str, Any]) -> str:
    content = flat(wire).get("content", "")
    return (
        content
        if isinstance(content, str)
        else "".join(part if isinstance(part, str) else part.get("text", "") for part in content)
    )


class Client:
    def __init__(
        self, url: str, token: str | None = None, headers: Mapping[str, str] | None = None, title: str = ""
    ) -> None:
        """`title` is what messages call the app, in place of its URL."""
        credentials = {"authorization": f"Bearer {token}"} if token else {}
        own = {name.lower(): value for name, value in (headers or {}).items()}
        try:
            local = httpx.URL(url).host in ("127.0.0.1", "localhost", "::1")
            self.http = httpx.Client(
                base_url=url, headers=credentials | own, timeout=httpx.Timeout(330, connect=10), trust_env=not local
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise ApiFailure(f"The URL, token or a header is malformed: {type(error).__name__}.") from None
        self.title = title or str(self.http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def close(self) -> None:
        self.http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        response = self._send(self.http.build_request(method, path, **options))
        response.read()
        return response

    def route_key(self, name: str | None) -> str:
        """From a key or a path, or from nothing if the app has one route."""
        if name and "#" in name:
            return name
        keys: list[str] = self.request("GET", "/routes").json()["routes"]
        found = [key for key in keys if name is None or key.rpartition("#")[0] == f"/{name.lstrip('/')}"]
        if len(found) != 1:
            cause = f"The app has no route {name}" if name else "The app has several routes"
            raise ApiFailure(f"{cause}. Name one of: {', '.join(keys)}.")
        return found[0]

    def run(self, thread_id: str, route: str, given: object) -> Iterator[Event]:
        return self._following(
            thread_id, self._frames("POST", f"{thread_path(thread_id)}/runs/stream", {"route": route, "input": given})
        )

    def resume(self, thread_id: str, route: str, answers: Mapping[str, object]) -> Iterator[Event]:
        entries = [{"interruptId": key, "status": "resolved", "payload": value} for key, value in answers.items()]
        return self._following(
            thread_id, self._frames("POST", f"{thread_path(thread_id)}/resume", {"route": route, "resume": entries})
        )

    def attach(self, thread_id: str) -> Iterator[Event]:
        return self.events("GET", f"{thread_path(thread_id)}/runs/stream")

    def events(self, method: str, path: str, body: object = None) -> Iterator[Event]:
        return (frame.event for frame in self._frames(method, path, body) if frame.event)

    def _frames(self, method: str, path: str, body: object = None, last_id: str = "") -> Iterator[_Frame]:
        headers = {"last-event-id": last_id} if last_id else {}
        response, name = self._send(self.http.build_request(method, path, json=body, headers=headers)), ""
        try:
            for line in response.iter_lines():
                if line.startswith("id: "):
                    last_id = line.removeprefix("id: ")
                elif line.startswith("event: "):
                    name = line.removeprefix("event: ")
                elif line.startswith("data: "):
                    yield _Frame(last_id, Event(name, json.loads(line.removeprefix("data: "))))
                elif line.startswith(":"):
                    yield _Frame(last_id, None)
        except httpx.TransportError:
            return
        finally:
            response.close()

    def _following(self, thread_id: str, frames: Iterable[_Frame]) -> Iterator[Event]:
        """Up to `done`, across breaks. Where the server cannot go on, a `state` event stands for all before it."""
        fruitless, last_id = 0, ""
        while (fruitless := fruitless + 1) <= _ATTEMPTS_TO_REATTACH:
            at_rest = None
            for frame in frames:
                if (event := frame.event) is None:
                    fruitless = 0
                    continue
                last_id = frame.id
                if event.name == "state" and not event.data["live"]:
                    at_rest = event.data
                if event.name == "done":
                    yield from self._ending(thread_id, at_rest) if at_rest else [event]
                    return
                if event.name != "detached":
                    fruitless = 0
                    yield event
            frames = self._reattach(thread_id, last_id)
        raise ApiFailure("The run's stream keeps breaking off. The run may be going on.")

    def _reattach(self, thread_id: str, last_id: str) -> Iterator[_Frame]:
        """The replica that ended the stream may be the one that is stopping."""
        try:
            yield from self._frames("GET", f"{thread_path(thread_id)}/runs/stream", last_id=last_id)
        except ApiFailure as failure:
            if failure.status not in (None, 502, 503):
                raise
            time.sleep(1)

    def _ending(self, thread_id: str, state: Mapping[str, Any]) -> Iterator[Event]:
        """Of a run that ended while nobody was attached."""
        thread = self.request("GET", thread_path(thread_id)).json()
        yield from (Event("interrupt", prompt["value"]) for prompt in state["interrupts"])
        cancelled = {"cancelled": True} if thread["status"] == "interrupted" and not state["interrupts"] else None
        yield Event(
            "done",
            {"output": {"error": thread["last_error"]} if "last_error" in thread else cancelled or state["values"]},
        )

    def error_of(self, thread_id: str, output: object) -> str | None:
        """Why a run did not finish. A route may itself return such keys, so the thread has the last word."""
        if not (isinstance(output, dict) and [*output] in (["error"], ["cancelled"])):
            return None
        thread = self.request("GET", thread_path(thread_id)).json()
        error: str | None = thread.get("last_error")
        return "The run was cancelled." if "cancelled" in output and thread["status"] == "interrupted" else error

    def _send(self, request: httpx.Request) -> httpx.Response:
        try:
            response = self.http.send(request, stream=True)
            if response.is_success:
                return response
            response.read()
        except httpx.HTTPError as error:
            raise ApiFailure(
                f"{self.title} cannot be reached ({type(error).__name__}). Check the URL, and that the app is running."
            ) from None
        try:
            fault = response.json()["error"]
            raise ApiFailure(fault["message"], response.status_code, fault["details"]["code"])
        except (ValueError, LookupError, TypeError):
            raise ApiFailure(
                f"The server answered {response.status_code}: {response.text[:500]}", response.status_code
            ) from None
