"""`threadyard audit`."""

import json
import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

import typer

from threadyard.cli.options import Headers, Url, say
from threadyard.cli.threads.connecting import connect_as_admin
from threadyard.client import Client
from threadyard.client.blocking import finish
from threadyard.client.connection import BlockingConnection, given
from threadyard.client.retries import insist
from threadyard.errors import StartupError
from threadyard.specs.units import format_time, parse_duration

_PAGE = 1000
_POLL_SECONDS = 1
_PLAIN = re.compile(r"[A-Za-z0-9_./:@#+-]+")
_TIME = "The start: a time such as 2026-03-01T09:00Z, or so long ago, such as 24h."


def audit(
    thread: Annotated[str | None, typer.Option(help="Only this thread's entries.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this caller's.")] = None,
    action: Annotated[str | None, typer.Option(help="Only this action, such as command.ended.")] = None,
    since: Annotated[str | None, typer.Option(help=_TIME)] = None,
    until: Annotated[str | None, typer.Option(help="The end, in the same forms as --since.")] = None,
    cursor: Annotated[int | None, typer.Option(min=0, help="Start after the entry with this id.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after so many.", show_default="all")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Wait for new entries.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print each entry as a line of JSON.")] = False,
    url: Url = None,
    header: Headers = None,
) -> None:
    """Show who did what in a running app, oldest first. It needs an administrator."""
    times = {"since": _time("--since", since), "until": _time("--until", until)}
    query = given(
        thread=thread, subject=subject, action=action, cursor=cursor, limit=min(limit or _PAGE, _PAGE), **times
    )
    with connect_as_admin(url, header) as client:
        entry = None
        for entry in islice(_entries(client, query, follow=follow), limit):
            typer.echo(json.dumps(entry) if as_json else _line(entry))
    if entry is None:
        say("No entries.", err=True)


def _entries(client: Client, query: dict[str, Any], *, follow: bool) -> Iterator[dict[str, Any]]:
    page = client.request("GET", "/audit", params=query).json()
    # A wrong address is reported at once. From here on, a rollout or a 503 must not end a long read.
    connection = BlockingConnection(client.http, client.title, client.retry_for)
    while True:
        yield from page["entries"]
        query["cursor"] = page["entries"][-1]["id"] if page["entries"] else query.get("cursor", 0)
        if page["next_cursor"] is None:
            if not follow:
                return
            time.sleep(_POLL_SECONDS)
        page = finish(insist(connection, "GET", "/audit", params=query)).json()


def _time(option: str, text: str | None) -> str | None:
    if text is None:
        return None
    try:
        if text.endswith(("h", "m", "s")):
            return format_time(datetime.now(UTC) - parse_duration(text))
        moment = datetime.fromisoformat(text)
        return format_time(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        raise StartupError(f"{option} is {text!r}. Give it {_TIME[0].lower()}{_TIME[1:]}") from None


def _line(entry: dict[str, Any]) -> str:
    names = {"subject": "subject", "tenant": "tenant", "thread": "thread_id", "run": "run_id"}
    fields = [*((label, entry[name]) for label, name in names.items()), *entry["details"].items()]
    pairs = (f"{_word(name)}={_word(value)}" for name, value in fields if value is not None)
    return " ".join([f"{_word(entry['time'][:19])}Z", _word(entry["action"]), *pairs])


def _word(value: object) -> str:
    """Quoted and escaped, so that no text can pass for another field or line, hide itself, or drive the terminal."""
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
