"""Print a conversation in a terminal."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from rich.console import Console

from threadyard.cli.options import inert
from threadyard.cli.threads.live_output import LiveOutput
from threadyard.client import Event, flat, text_of

_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_SHOWN_LINES, _SHOWN_CHARS = 8, 600


class Transcript:
    def __init__(self, *, stderr: bool = False) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)
        self.output = LiveOutput(self.console)
        self._writing: str | None = None
        """The kind of event whose line is not yet ended."""

    def line(self, text: str, style: str = "") -> None:
        self.end_line()
        self.console.print(inert(text), style=style)

    def end_line(self) -> None:
        self.output.erase()
        if self._writing:
            self.console.print()
        self._writing = None

    def show(self, event: Event) -> None:
        name, data = event
        match name:
            case "chunk" | "reasoning":
                self._write(name, data)
            case "message":
                self.end_line()
            case "custom":
                self.line(f"· {_brief(data)}", "dim")
            case "compaction":
                self.line("The model is now shown less of the earlier conversation, to make room.", "yellow")
            case "interrupt":
                self.prompt(data)
            case "state":
                self._state(data)
            case "done":
                self._done(data)
            case _:
                self._work(name, data)

    def _work(self, name: str, data: Mapping[str, Any]) -> None:
        """What an agent or one of its subagents does."""
        child = f"  {data['subagent']}: " if name.startswith("subagent.") else ""
        match name.removeprefix("subagent."):
            case "tool_call" if data["name"] != "writeTodos":
                self.line(f"{child}→ {data['name']} {_brief(data['input'])}", "cyan")
            case "tool_output":
                if self._writing:
                    self.end_line()
                self.output.show(data)
            case "tool_result" if data["name"] != "writeTodos":
                self._result(child, data)
            case "plan_update":
                self.line(
                    "\n".join(
                        f"{child}{_MARKS.get(todo['status'], '[ ]')} {todo['content']}" for todo in data["todos"]
                    ),
                    "magenta",
                )
            case "start" | "workspace_reset":
                self.line(f"{child}started" if child else f"The workspace was reset. {data['reason']}", "yellow")

    def _result(self, child: str, data: Mapping[str, Any]) -> None:
        self.end_line()
        output = data["output"]
        if self.output.finish(data) and isinstance(output, dict) and "exitCode" in output:
            output = f"(exit code {output['exitCode']})"
        self.line(f"{child}← {_brief(output)}", "red" if data["status"] == "error" else "dim")

    def _done(self, data: Mapping[str, Any]) -> None:
        self.end_line()
        self.output.forget()
        if "stop_reason" in data:
            self.line(f"The model stopped early: {data['stop_reason']}.", "yellow")

    def _write(self, kind: str, text: str) -> None:
        if kind != self._writing:
            self.end_line()
        self.console.print(inert(text), end="", style="dim italic" if kind == "reasoning" else "")
        self._writing = kind

    def prompt(self, prompt: Mapping[str, Any]) -> None:
        """In full, since it is what someone will approve."""
        detail = prompt["detail"]
        is_permission = prompt["type"] == "permission-request"
        self.line(f"Approval needed: {prompt['kind']}" if is_permission else "The graph asks:", "bold yellow")
        for key, value in detail.items() if isinstance(detail, dict) else [("value", detail)]:
            if key != "suggestedPattern" or prompt.get("grantable", True):
                self.line(f"  {key}: {json.dumps(value, ensure_ascii=False)}", "yellow")
        if is_permission and (covers := prompt.get("alwaysCovers")):
            self.line(f"  Always covers {covers}.", "yellow")

    def _state(self, state: Mapping[str, Any]) -> None:
        self.output.forget()
        self._history((state["values"] or {}).get("messages", []) if isinstance(state["values"], dict) else [])
        if state["input"] and not state["resume"]:
            self._history(state["input"].get("messages", []))
        for entry in state["turn"] or ():
            self.show(Event(entry["type"], entry if entry["type"].startswith("tool_") else entry["data"]))

    def _history(self, messages: Iterable[Any]) -> None:
        for each in (flat(message) for message in messages if isinstance(message, dict)):
            if each.get("role") == "tool":
                self.line(f"← {_brief(text_of(each))}", "dim")
            elif text := text_of(each):
                self.line(*((f"> {text}", "bold") if each.get("role") == "user" else (text,)))
            for call in each.get("tool_calls", ()):
                self.line(f"→ {call['name']} {_brief(call['args'])}", "cyan")


def _brief(value: Any) -> str:
    if isinstance(value, dict) and value.keys() >= {"stdout", "stderr", "exitCode"}:
        value = f"{value['stdout']}{value['stderr']}".rstrip() + (
            f"\n(exit code {value['exitCode']})" if value["exitCode"] else ""
        )
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    short = "\n  ".join(text[:_SHOWN_CHARS].split("\n")[:_SHOWN_LINES])
    return short + " …" * (len(text) > _SHOWN_CHARS or text.count("\n") >= _SHOWN_LINES)
