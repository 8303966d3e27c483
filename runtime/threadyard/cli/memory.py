"""`threadyard memory`. It opens the app's database itself, whether or not the app is running."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from threadyard.cli.options import AsJson, Cwd, load_settings, print_json, say
from threadyard.errors import StartupError
from threadyard.specs.base import Provider

if TYPE_CHECKING:
    from threadyard.memory import MemoryStore, Record
    from threadyard.memory.distillation import Report

T = TypeVar("T")
Id = Annotated[str, typer.Argument(metavar="ID", help="The record's id.")]
Prefix = Annotated[str, typer.Option("--namespace", help="Only namespaces that begin with this.", show_default=False)]
Which = Annotated[Literal["candidate", "active", "superseded", "all"], typer.Option(help="Which records.")]

commands = typer.Typer(no_args_is_help=True, help="Review and look after an app's long-term memory.")


def _use(cwd: Path, work: "Callable[[MemoryStore], Awaitable[T]]") -> T:
    settings = load_settings(cwd)
    from threadyard.memory import NoSuchRecord, NotACandidate
    from threadyard.server.hosting.assembly import open_memory_store
    from threadyard.storage.database import DatabaseUnavailable

    async def opened() -> T:
        async with open_memory_store(settings) as store:
            return await work(store)

    try:
        return asyncio.run(opened())
    except NoSuchRecord as error:
        raise StartupError(f"No record has the id {error}. `threadyard memory list --status all` shows them.") from None
    except NotACandidate as error:
        raise StartupError(f"{error} is not waiting for approval. To delete it, use forget.") from None
    except DatabaseUnavailable as error:
        raise StartupError(str(error)) from None


@commands.command("list")
def list_records(
    status: Which = "candidate", namespace: Prefix = "", as_json: AsJson = False, cwd: Cwd = Path()
) -> None:
    """List the records that wait for approval, or others."""
    search("", status, namespace, as_json, cwd)


@commands.command()
def search(
    text: Annotated[str, typer.Argument(help="The text to look for.")],
    status: Which = "candidate",
    namespace: Prefix = "",
    as_json: AsJson = False,
    cwd: Cwd = Path(),
) -> None:
    """List the records whose content or namespace holds TEXT."""

    async def walk(store: "MemoryStore") -> "list[Record]":
        from threadyard.memory import BrowseQuery
        from threadyard.storage.folding import plain

        query = BrowseQuery(status=None if status == "all" else status, namespace_prefix=namespace, limit=1000)
        found: list[Record] = []
        while True:
            page = await store.browse(query)
            found += [each for each in page.records if plain(text) in plain(f"{each.content}\n{each.namespace}")]
            if page.continuation is None:
                return found
            query = query.model_copy(update={"cursor": page.continuation})

    records = _use(cwd, walk)
    if as_json:
        print_json([record.wire() for record in records])
        return
    for record in records:
        _describe(record)
    if not records:
        say("No records match." if status == "all" else f"No {status} records match. Try --status all.")


def _describe(record: "Record") -> None:
    say(f"{record.id}  {record.status}  {record.kind}  {record.namespace}\n    {' '.join(record.content.split())}")


@commands.command()
def inspect(record_id: Id, cwd: Cwd = Path()) -> None:
    """Print one record as JSON."""
    print_json(_use(cwd, lambda store: store.get(record_id)).wire())


@commands.command()
def stats(namespace: Prefix = "", cwd: Cwd = Path()) -> None:
    """Count records by status, kind, source and namespace, as JSON."""
    print_json(_use(cwd, lambda store: store.stats(namespace)).wire())


@commands.command()
def approve(record_id: Id, cwd: Cwd = Path()) -> None:
    """Make a candidate active, in place of any fact that it contradicts."""
    outcome = _use(cwd, lambda store: store.approve(record_id))
    known = f"Already known as {outcome.record.id}. It now reads: {outcome.record.content}"
    say(known if outcome.action == "deduped" else f"Approved {record_id}.")
    for record in outcome.superseded:
        say(f"It supersedes {record.id}: {record.content}")


@commands.command()
def reject(record_id: Id, cwd: Cwd = Path()) -> None:
    """Delete a candidate."""
    _use(cwd, lambda store: store.reject(record_id))
    say(f"Rejected {record_id}.")


@commands.command()
def forget(
    record_id: Id,
    carriers: Annotated[
        bool, typer.Option("--carriers", help="Also delete its earlier versions, episodes and their summaries.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the records that carry it.")] = False,
    cwd: Cwd = Path(),
) -> None:
    """Delete any record, and list the others that carry it."""

    async def work(store: "MemoryStore") -> "list[Record]":
        found = await store.carriers(record_id)
        if not dry_run:
            await store.forget(record_id, carriers=carriers)
        return found

    others = _use(cwd, work)
    say(f"Would forget {record_id}." if dry_run else f"Forgot {record_id}.")
    if others:
        say("With it, these that carry it:" if carriers else "These carry it too, and stay without --carriers:")
    for record in others:
        _describe(record)
    if carriers:
        say("Threads keep their own messages, and so does any record that only mentions the same thing.")


@commands.command()
def erase(
    tenant: Annotated[str, typer.Argument(help="The tenant's name.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    cwd: Cwd = Path(),
) -> None:
    """Delete all of a tenant's memory, and what its runs wrote into shared namespaces."""
    if not yes:
        typer.confirm(f"Erase the memory of {tenant!r} for good?", abort=True)
    say(f"Erased {_use(cwd, lambda store: store.erase(tenant))} records.")


@commands.command()
def prune(
    cap: Annotated[int | None, typer.Option(min=0, help="Episodes to keep in each namespace.")] = None,
    namespace: Prefix = "",
    cwd: Cwd = Path(),
) -> None:
    """Delete expired records, and the oldest episodes over the cap."""
    pruned = _use(cwd, lambda store: store.prune(namespace, cap))
    say(f"Deleted {pruned.deleted_expired} expired records, and {pruned.deleted_over_cap} over the cap.")


@commands.command()
def embed(cwd: Cwd = Path()) -> None:
    """Embed the records that have no vector from the app's current model."""
    done, failed = _use(cwd, lambda store: store.embed_missing())
    say(f"Embedded {done} records.")
    if failed:
        raise StartupError(f"{failed} records could not be embedded. Check the model's key and address.")


@commands.command()
def index(
    m: Annotated[int, typer.Option("--m", min=2, max=100, help="How many neighbours each vector is linked to.")] = 16,
    ef_construction: Annotated[
        int, typer.Option(min=4, max=1000, help="How many candidates are weighed for those links.")
    ] = 64,
    drop: Annotated[bool, typer.Option("--drop", help="Remove the index, so that every search is exact.")] = False,
    cwd: Cwd = Path(),
) -> None:
    """Build an HNSW index of the embeddings, which speeds up recall in large namespaces. It needs Postgres."""
    if drop:
        say("Dropped the index." if _use(cwd, lambda store: store._drop_index()) else "There is no index.")
        return
    if ef_construction < 2 * m:
        raise typer.BadParameter(f"It must be at least twice --m, so {2 * m} or more.", param_hint="--ef-construction")
    is_new = _use(cwd, lambda store: store._build_index(m, ef_construction))
    say("Built the index." if is_new else "The index is there already.")


def _distilling(which: Literal["consolidate", "reflect"]) -> Callable[..., None]:
    def command(
        dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be done.")] = False,
        namespace: Prefix = "",
        model: Annotated[str | None, typer.Option(help="In place of memory.distill.model.")] = None,
        provider: Annotated[Provider | None, typer.Option(help="The model's provider.")] = None,
        max_batches: Annotated[int | None, typer.Option(min=1, help="The most model calls.")] = None,
        cwd: Cwd = Path(),
    ) -> None:
        changes: dict[str, object] = {"model": model, "provider": None} if model else {}
        changes |= {key: value for key, value in (("provider", provider), ("max_batches", max_batches)) if value}

        def work(store: "MemoryStore") -> "Awaitable[Report]":
            from threadyard.agents.memory_models import distilling
            from threadyard.memory.distillation import Distiller

            config = store.config.distill.model_copy(update=changes)
            return Distiller(store, config).run(which, None if dry_run else distilling(config), namespace)

        _show(which, _use(cwd, work), dry_run)

    return command


def _show(which: str, report: "Report", dry_run: bool) -> None:
    from threadyard.agents.redaction import Redactor

    for batch in report.batches:
        say(f"{batch.namespace}: {len(batch.ids)} records")
    if not report.batches:
        say(f"Nothing to {which}.")
    elif not dry_run:
        say(f"Wrote {report.written} records.")
    if report.unexamined:
        say(f"{report.unexamined} more batches were not examined. Run it again, or raise --max-batches.")
    if report.failures:
        raise StartupError(
            *(f"A batch is unchanged: {Redactor(os.environ).describe(each)}" for each in report.failures)
        )


commands.command("consolidate", help="Replace old episodes with a summary of each week.")(_distilling("consolidate"))
commands.command("reflect", help="Draw insights from the records that are new.")(_distilling("reflect"))
