"""`threadyard chat`."""

import json
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from threadyard.cli.options import Cwd, EnvFile, Headers, ThreadId, Url
from threadyard.cli.threads.connecting import connect
from threadyard.cli.threads.transcript import Transcript
from threadyard.client import ApiFailure, Client, Event, message, thread_path


def chat(
    route: Annotated[str | None, typer.Argument(help="The route's path. It is needed if the app has several.")] = None,
    thread: ThreadId = None,
    url: Url = None,
    header: Headers = None,
    env_file: EnvFile = None,
    cwd: Cwd = Path(),
) -> None:
    """Talk to an agent. Ctrl-C cancels a turn, and Ctrl-D leaves."""
    with suppress(ImportError):
        import readline  # noqa: F401 - importing it gives input() editing and history

    with connect(url, header, cwd, env_file) as client, suppress(EOFError, KeyboardInterrupt):
        talk = _Conversation(client, client.route_key(route), thread or str(uuid.uuid4()), Transcript())
        talk.screen.line(f"{talk.route}, thread {talk.thread}", "dim")
        if thread:
            talk.turn(client.attach(thread), unless=("thread_not_found", "thread_route_unknown"))
        while True:
            if text := input("> ").strip():
                talk.turn(client.run(talk.thread, talk.route, message(text)))


@dataclass(frozen=True)
class _Conversation:
    client: Client
    route: str
    thread: str
    screen: Transcript

    def turn(self, events: Iterable[Event], unless: tuple[str, ...] = ()) -> None:
        try:
            while prompts := self._watch(events):
                events = self.client.resume(
                    self.thread, self.route, {each["interruptId"]: self._ask(each) for each in prompts}
                )
        except ApiFailure as failure:
            if failure.code not in unless:
                self.screen.line(f"error: {failure}", "red")

    def _watch(self, events: Iterable[Event]) -> list[Any]:
        prompts = []
        try:
            for event in events:
                if event.name == "interrupt":
                    prompts.append(event.data)
                    continue
                self.screen.show(event)
                if event.name == "state":
                    prompts = [each["value"] for each in event.data["interrupts"]]
                if event.name == "done" and (error := self.client.error_of(self.thread, event.data["output"])):
                    self.screen.line(f"error: {error}", "red")
        except KeyboardInterrupt:
            self.client.request("POST", f"{thread_path(self.thread)}/cancel")
            self.screen.output.forget()
            self.screen.line("Cancelled.", "yellow")
            return []
        return list({each["interruptId"]: each for each in prompts}.values())

    def _ask(self, prompt: Mapping[str, Any]) -> object:
        self.screen.prompt(prompt)
        if prompt["type"] != "permission-request":
            text = input("Your answer, as JSON or text: ")
            with suppress(ValueError):
                return json.loads(text)
            return text
        offered = ("once", "always", "deny") if prompt.get("grantable", True) else ("once", "deny")
        *others, last = (f"[{decision[0]}]{decision[1:]}" for decision in offered)
        decisions = {typed: decision for decision in offered for typed in (decision, decision[0])}
        while (typed := input(f"{', '.join(others)} or {last}? ").strip().lower()) not in decisions:
            pass
        return decisions[typed]
