"""`threadyard admin`."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import httpx
import typer

from threadyard.cli.options import AsJson, Headers, ThreadArgument, ThreadLimit, ThreadStatus, Url, print_json, say
from threadyard.cli.threads.connecting import connect_as_admin
from threadyard.client import ApiFailure, Client
from threadyard.client.connection import given, segment, thread_path
from threadyard.errors import StartupError

commands = typer.Typer(no_args_is_help=True, help="Look after everyone's threads, grants and data in a running app.")

Subject = Annotated[str, typer.Argument(help="The user's id.")]
Tenant = Annotated[str | None, typer.Option(help="Only this tenant's.")]
AllTenants = Annotated[bool, typer.Option("--all-tenants", help="Take this name in every tenant for the same person.")]
Unowned = Annotated[bool, typer.Option("--unowned", help="The threads that have no owner.")]

# Waking or removing a subject's sandboxes takes as long as there are many.
_PATIENT = httpx.Timeout(None, connect=10)


@commands.command("threads")
def list_threads(
    words: Annotated[list[str] | None, typer.Argument(help="Words that must all be in the title or the id.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this owner's.")] = None,
    tenant: Tenant = None,
    unowned: Unowned = False,
    status: ThreadStatus = None,
    limit: ThreadLimit = 50,
    as_json: AsJson = False,
    url: Url = None,
    header: Headers = None,
) -> None:
    """List threads with their owners, the newest first."""
    query = given(q=words and " ".join(words), subject=subject, tenant=tenant, status=status, limit=min(limit, 200))
    with connect_as_admin(url, header) as client:
        found = [*islice(_listed(client, "threads", query | ({"owned": False} if unowned else {})), limit)]
    if as_json:
        print_json(found)
        return
    for each in found:
        owner = f"{each['tenant'] or '-'}  {each['subject'] or '-'}"
        say(f"{each['updated_at'][:19]}Z  {each['status']:11}  {owner}  {each['thread_id']}  {each['title'] or ''}")
    if not found:
        say("No threads.")


@commands.command()
def show(thread_id: ThreadArgument, url: Url = None, header: Headers = None) -> None:
    """Print a thread as JSON, with its state, its prompts and its latest runs."""
    path = f"/admin{thread_path(thread_id)}"
    with connect_as_admin(url, header) as client:
        shown = client.request("GET", path).json() | client.request("GET", f"{path}/pending_interrupts").json()
        shown["runs"] = client.request("GET", f"{path}/runs").json()["runs"]
        try:
            shown["values"] = client.request("GET", f"{path}/state").json()["values"]
        except ApiFailure as failure:
            if failure.code != "state_not_found":
                raise
    print_json(shown)


@commands.command()
def cancel(
    thread_id: ThreadArgument,
    run: Annotated[str | None, typer.Option(help="A run's id.", show_default="the run in flight")] = None,
    url: Url = None,
    header: Headers = None,
) -> None:
    """Stop a run of anyone's thread, and kill its commands."""
    path = f"/admin{thread_path(thread_id)}{f'/runs/{segment(run)}' if run else ''}/cancel"
    with connect_as_admin(url, header) as client:
        status = client.request("POST", path).json()["status"]
    say(f"Run {run} has the status {status}." if run else f"Cancelled the run of {thread_id}.")


@commands.command("hand-over")
def hand_over(
    to: Annotated[str, typer.Option(help="The new owner's subject.")],
    thread_ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="The ids of the threads.")] = None,
    former: Annotated[str | None, typer.Option("--from", help="Every thread of this owner.")] = None,
    unowned: Unowned = False,
    tenant: Annotated[str | None, typer.Option(help="The new owner's tenant. --from looks in it alone.")] = None,
    stamp: Annotated[str | None, typer.Option(help="A JSON object, for a thread policy that decides by it.")] = None,
    metadata: Annotated[str | None, typer.Option(help="A JSON object of keys to set, for an Auth.")] = None,
    url: Url = None,
    header: Headers = None,
) -> None:
    """Give threads to an owner: those named, those of someone who left, or those that have none."""
    if [bool(thread_ids), former is not None, unowned].count(True) != 1:
        raise StartupError("Say which threads in one way: by their ids, with --from, or with --unowned.")
    body = given(subject=to, tenant=tenant, stamp=_parsed("--stamp", stamp), metadata=_parsed("--metadata", metadata))
    refused = 0
    with connect_as_admin(url, header) as client:
        thread_ids = thread_ids or _chosen(client, former, tenant)
        for thread_id in thread_ids:
            try:
                client.request("PUT", f"/admin{thread_path(thread_id)}/owner", json=body)
            except ApiFailure as failure:
                if failure.code not in ("run_in_flight", "thread_not_found"):
                    raise
                refused += 1
                say(f"{thread_id}: {failure}", err=True)
    say(f"Handed {len(thread_ids) - refused} of {len(thread_ids)} threads to {to}.")
    raise typer.Exit(1 if refused else 0)


@commands.command()
def grants(tenant: Tenant = None, as_json: AsJson = False, url: Url = None, header: Headers = None) -> None:
    """List what people have allowed with `always`."""
    with connect_as_admin(url, header) as client:
        found = [*_listed(client, "grants", given(tenant=tenant, limit=200))]
    if as_json:
        print_json(found)
        return
    for each in found:
        say(f"{each['created_at'][:19]}Z  {each['tenant'] or '-'}  {each['gate']}  {each['pattern']!r}")
        say(f"  {each['grant_id']}")
    if not found:
        say("No grants.")


@commands.command()
def revoke(
    grant_id: Annotated[str, typer.Argument(help="The grant's id, from `admin grants`.")],
    url: Url = None,
    header: Headers = None,
) -> None:
    """Revoke a grant, so that what it covered is asked about again."""
    with connect_as_admin(url, header) as client:
        client.request("DELETE", f"/admin/grants/{segment(grant_id)}")
    say("Revoked.")


@commands.command()
def export(
    subject: Subject,
    output: Annotated[Path, typer.Option("--output", "-o", help="The zip file to write.", dir_okay=False)],
    tenant: Tenant = None,
    all_tenants: AllTenants = False,
    url: Url = None,
    header: Headers = None,
) -> None:
    """Save all that a subject has. It exits with 1 if a part could not be exported."""
    path, query = f"/admin/subjects/{segment(subject)}/export", given(tenant=tenant, all_tenants=all_tenants)
    if output.exists() and not output.is_file():
        raise StartupError(f"{output} is not a regular file. Give --output the name of one.")
    # It takes its name once it is whole.
    with (
        connect_as_admin(url, header) as client,
        TemporaryDirectory(dir=output.parent, prefix=".threadyard-") as folder,
    ):
        (draft := Path(folder, "export.zip")).touch(mode=0o600)
        with draft.open("wb") as file:
            file.writelines(client.download(path, params=query, timeout=_PATIENT))
        try:
            with zipfile.ZipFile(draft) as archive:
                manifest = json.loads(archive.read("manifest.json"))
        except (zipfile.BadZipFile, KeyError):
            raise ApiFailure("The export broke off. The server's log has the cause.") from None
        draft.replace(output)
    say(f"Exported to {output}: {_counts(manifest['exported'])}.")
    _list_omissions("Not exported", manifest["not_exported"])
    for problem in manifest["problems"]:
        say(f"{problem['file']} is {problem['state'].replace('_', ' ')}: {problem['reason']}", err=True)
    raise typer.Exit(0 if manifest["complete"] else 1)


@commands.command()
def erase(
    subject: Subject,
    tenant: Tenant = None,
    all_tenants: AllTenants = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    as_json: AsJson = False,
    url: Url = None,
    header: Headers = None,
) -> None:
    """Remove all that a subject has, for good. It exits with 1 if a workspace is still to be removed."""
    path, query = f"/admin/subjects/{segment(subject)}", given(tenant=tenant, all_tenants=all_tenants)
    with connect_as_admin(url, header) as client:
        if not yes:
            found = client.request("GET", path, params=query, timeout=_PATIENT).json()
            where = f"in {found['tenant']}" if found["tenant"] else "in any tenant"
            say(f"At {client.title}, {subject} has {where}: {_counts(found['has'])}.", err=True)
            typer.confirm("Erase it all, for good?", abort=True, err=True)
        report = client.request("DELETE", path, params=query, timeout=_PATIENT).json()
    if as_json:
        print_json(report)
    else:
        say(f"Removed: {_counts(report['removed'])}.")
        _list_omissions("Kept", report["kept"])
    for thread_id in report["pending"]:
        say(f"The workspace of {thread_id} is not gone yet. The server keeps trying. Repeat this to check.", err=True)
    raise typer.Exit(1 if report["pending"] else 0)


def _listed(client: Client, kind: str, query: Mapping[str, object]) -> Iterator[Any]:
    cursor = None
    while True:
        page = client.request("GET", f"/admin/{kind}", params=given(**query, cursor=cursor)).json()
        yield from page[kind]
        if (cursor := page["next_cursor"]) is None:
            return


def _chosen(client: Client, former: str | None, tenant: str | None) -> list[str]:
    """The ids of an owner's threads, or of those with no owner. None of them may be another tenant's."""
    query = {"owned": False} if former is None else given(subject=former, tenant=tenant)
    found = [*_listed(client, "threads", {**query, "limit": 200})]
    if tenant is None and len({each["tenant"] for each in found} - {None, former}) > 1:
        raise StartupError("Those threads are of several tenants. Choose one with --tenant.")
    return [each["thread_id"] for each in found if tenant is None or each["tenant"] in (None, tenant)]


def _parsed(option: str, text: str | None) -> object:
    try:
        return text and json.loads(text)
    except ValueError as error:
        raise StartupError(f'{option} is not JSON: {error}. Give an object, such as \'{{"org": "acme"}}\'.') from None


def _counts(holdings: Mapping[str, int]) -> str:
    return ", ".join(f"{kind.replace('_', ' ')} {count}" for kind, count in holdings.items() if count) or "nothing"


def _list_omissions(label: str, omissions: list[Any]) -> None:
    for each in omissions:
        say(f"{label}: {each['kind'].replace('_', ' ')}. {each['reason']} {', '.join(each['threads'])}".rstrip())
