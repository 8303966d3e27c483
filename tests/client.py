"""A client of the agent API for tests, against any server: a local process, or an AgentApp in a cluster."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx

from tests.patience import PATIENCE
from threadyard.client import Event, thread_path


class Turn(list[Event]):
    """The events of a finished stream."""

    def all(self, name: str) -> list[Any]:
        return [event.data for event in self if event.name == name]

    @property
    def text(self) -> str:
        return "".join(self.all("chunk"))

    @property
    def results(self) -> list[Any]:
        return self.all("tool_result")

    @property
    def result(self) -> Any:
        """The turn's only tool result: `{id, name, output, status}`."""
        assert len(self.results) == 1, self
        return self.results[0]

    @property
    def output(self) -> Any:
        assert self[-1].name == "done", self
        return self[-1].data["output"]


def code(response: httpx.Response) -> tuple[int, str]:
    """An error's status and code."""
    return response.status_code, response.json()["error"]["details"]["code"]


async def read_events(response: httpx.Response) -> AsyncIterator[Event]:
    name = ""
    async for line in response.aiter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield Event(name, json.loads(line.removeprefix("data: ")))


async def read_frames(response: httpx.Response) -> AsyncIterator[tuple[str, Event]]:
    """Each event with its id, which it must have."""
    fields = {}
    async for line in response.aiter_lines():
        name, _, value = line.partition(": ")
        fields[name] = value
        if name == "data":
            yield fields.pop("id"), Event(fields.pop("event", ""), json.loads(value))


class Client(httpx.AsyncClient):
    """`async with Client(url, token) as client: turn = await client.turn("Ticket/42", "hello")`"""

    def __init__(self, base_url: str, token: str | None = None, *, route: str = "/coder#agent", timeout=PATIENCE):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=base_url, headers=headers, timeout=timeout, trust_env=False)
        self.route = route

    def body(self, text: str, route: str | None = None) -> dict[str, Any]:
        return {"route": route or self.route, "input": {"messages": [{"role": "user", "content": text}]}}

    async def wait(self, thread_id: str, text: str, *, route: str | None = None, key: str | None = None):
        headers = {"idempotency-key": key} if key else {}
        return await self.post(f"{thread_path(thread_id)}/runs/wait", json=self.body(text, route), headers=headers)

    @asynccontextmanager
    async def watch(self, thread_id: str, text: str, *, route: str | None = None):
        """Start a run, and give its events as they come. Leaving the block disconnects."""
        async with self.stream(
            "POST", f"{thread_path(thread_id)}/runs/stream", json=self.body(text, route)
        ) as response:
            assert response.status_code == 200, await response.aread()
            yield read_events(response)

    async def turn(self, thread_id: str, text: str, *, route: str | None = None) -> Turn:
        async with self.watch(thread_id, text, route=route) as events:
            return Turn([event async for event in events])

    @asynccontextmanager
    async def rejoin(self, thread_id: str, last_id: str):
        """Reattach with a `Last-Event-ID`, and give the events with their ids."""
        headers = {"last-event-id": last_id}
        async with self.stream("GET", f"{thread_path(thread_id)}/runs/stream", headers=headers) as response:
            assert response.status_code == 200, await response.aread()
            yield read_frames(response)

    async def rest(self, thread_id: str, last_id: str) -> Turn:
        async with self.rejoin(thread_id, last_id) as frames:
            return Turn([event async for _, event in frames])

    async def answer(self, thread_id: str, prompts: list[Any], *payloads: Any) -> httpx.Response:
        entries = [
            {"interruptId": prompt["interruptId"], "status": "resolved", "payload": payload}
            for prompt, payload in zip(prompts, payloads, strict=True)
        ]
        return await self.post(f"{thread_path(thread_id)}/resume", json={"resume": entries, "route": self.route})

    async def resume(self, thread_id: str, prompts: list[Any], *payloads: Any) -> Turn:
        response = await self.answer(thread_id, prompts, *payloads)
        assert response.status_code == 200, response.text
        return Turn([event async for event in read_events(response)])

    async def thread(self, thread_id: str) -> dict[str, Any]:
        return (await self.get(thread_path(thread_id))).raise_for_status().json()

    async def messages(self, thread_id: str) -> list[dict[str, Any]]:
        return (await self.get(f"{thread_path(thread_id)}/state")).raise_for_status().json()["values"]["messages"]

    async def delete_thread(self, thread_id: str) -> None:
        (await self.delete(thread_path(thread_id))).raise_for_status()
