"""`threadyard threads`."""

import json
from typing import Annotated, Any

import typer

from threadyard.cli.options import AsJson, Headers, ThreadArgument, ThreadLimit, ThreadStatus, Url, print_json, say
from threadyard.cli.threads.connecting import DEFAULT_URL, connect
from threadyard.cli.threads.transcript import Transcript
from threadyard.client.connection import given

commands = typer.Typer(no_args_is_help=True, help="Look at and look after the threads of a running app.")


@commands.command("list")
def list_threads(
    words: Annotated[list[str] | None, typer.Argument(help="Words that must all be in the title or the id.")] = None,
    metadata: Annotated[str | None, typer.Option(help="A JSON object of values that the metadata must have.")] = None,
    failed: Annotated[
        bool | None, typer.Option("--failed/--not-failed", help="Only the threads whose last run failed, or did not.")
    ] = None,
    status: ThreadStatus = None,
    limit: ThreadLimit = 50,
    as_json: AsJson = False,
    url: Url = None,
    header: Headers = None,
) -> None:
    """List threads, the newest first."""
    found: list[Any] = []
    query = given(limit=min(limit, 200), status=status, q=words and " ".join(words), metadata=metadata, failed=failed)
    with connect(url, header, default_url=DEFAULT_URL) as client:
        while len(found) < limit and query.get("cursor", "") is not None:
            page = client.request("GET", "/threads", params=query).json()
            found, query["cursor"] = [*found, *page["threads"]][:limit], page["next_cursor"]
    if as_json:
        print_json(found)
        return
    for each in found:
        route = each["metadata"].get("route", "-")
        title = f"  {each['title']}" if each.get("title") else ""
        say(f"{each['updated_at'][:19]}Z  {each['status']:11}  {route}  {each['thread_id']}{title}")
    if not found:
        say("No threads.")


@commands.command()
def tail(thread_id: ThreadArgument, as_json: AsJson = False, url: Url = None, header: Headers = None) -> None:
    """Show a thread, and follow its run if it has one. It cancels nothing."""
    screen, last = Transcript(), ""
    with connect(url, header, default_url=DEFAULT_URL) as client:
        for event in client.attach(thread_id):
            last = event.name
            if as_json:
                typer.echo(json.dumps({"event": event.name, "data": event.data}))
                continue
            if last == "state":
                screen.line(
                    " ".join(f"{key}={event.data[key]}" for key in ("status", "live", "run_started_at", "anchor")),
                    "dim",
                )
            screen.show(event)
            for prompt in event.data["interrupts"] if last == "state" else ():
                screen.prompt(prompt["value"])
            if last == "done" and (error := client.threads.get(thread_id).last_error):
                screen.line(f"The last run failed: {error}", "red")
    if last != "done":
        say("The stream ended before the run did. Run the command again.", err=True)
        raise typer.Exit(1)


@commands.command()
def cancel(thread_id: ThreadArgument, url: Url = None, header: Headers = None) -> None:
    """Stop a thread's run, and kill its commands."""
    with connect(url, header, default_url=DEFAULT_URL) as client:
        client.runs.cancel(thread_id)
    say(f"Cancelled the run of {thread_id}.")


@commands.command()
def delete(thread_id: ThreadArgument, url: Url = None, header: Headers = None) -> None:
    """Delete a thread, with its conversation and workspace."""
    with connect(url, header, default_url=DEFAULT_URL) as client:
        client.threads.delete(thread_id)
    say(f"{thread_id} is gone.")
