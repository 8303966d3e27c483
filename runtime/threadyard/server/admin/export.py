"""List the files of one subject's export, each with its content as a stream. The manual has the layout.

No name in it comes from a user or a sandbox: threads are numbered, and each workspace stays one tar that is never read.
"""

import logging
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar

from sqlalchemy import Connection

from threadyard.memory import of_subject
from threadyard.runs.services import Services
from threadyard.runs.state import read_at, read_state
from threadyard.sandbox import transfer
from threadyard.sandbox.protocol import FileMissing, SandboxError
from threadyard.server.admin import in_own_stores
from threadyard.server.admin.archive import Member
from threadyard.server.admin.grants import Grant
from threadyard.server.admin.holdings import Holdings, Omission, crons_of, threads_of, unattributed
from threadyard.server.admin.threads import OwnedThread
from threadyard.server.api.bodies import State, pending_body
from threadyard.server.api.runs import Run
from threadyard.server.http.encoding import encode
from threadyard.server.langgraph.assistants.views import version_view
from threadyard.server.langgraph.crons.views import cron_view
from threadyard.storage import administration, grants, records, subjects
from threadyard.storage.administration import Administrator, Reached
from threadyard.storage.history import pruning
from threadyard.storage.history.checkpointer import Checkpointer
from threadyard.storage.langgraph import assistants
from threadyard.storage.subjects import Subject
from threadyard.storage.threads import Thread, ThreadReplaced, by_incarnation
from threadyard.store import rows

log = logging.getLogger(__name__)

T = TypeVar("T")

FORMAT = 1
# A run's input or a store's item can have megabytes.
_FEW, _MANY = 8, 200
_HISTORY = Omission(
    kind="history",
    reason="Only the last state of each branch is here. Earlier checkpoints, and the kept output of commands that "
    "were sent with an Idempotency-Key, are not.",
)


@dataclass
class Export:
    services: Services
    admin: Administrator
    subject: Subject
    omissions: Sequence[Omission] = ()
    _counts: Counter[str] = field(default_factory=Counter)
    _problems: list[dict[str, str]] = field(default_factory=list)

    async def members(self) -> AsyncGenerator[Member]:
        """The manifest comes last, when it is known what went wrong."""
        database, subject, shared = self.services.database, self.subject, []
        await database.transact(self.admin.record, "admin.subject.exported", {"owner": subject.name})
        async for found in threads_of(database, subject):
            if not found.is_theirs:
                shared.append(found.id)
            elif reached := await database.transact(self._read_thread, found.id):
                self._counts["threads"] += 1
                async for member in self._thread(f"threads/{self._counts['threads']}", reached):
                    yield member
        lists = {"memories": self._memories(), "crons": (cron_view(each) async for each in crons_of(database, subject))}
        if tenant := subject.own_tenant:
            lists |= {"store_items": self._items(tenant), "assistants": self._assistants(tenant)}
            lists |= {"grants": self._grants(tenant)}
        for kind, values in {**lists, "audit": self._entries()}.items():
            yield self._member(f"{kind}.jsonl", _lines(self._counted(kind, values)))
        yield Member("manifest.json", _lines(_only(self._manifest(shared))))

    def _read_thread(self, connection: Connection, thread_id: str) -> Reached | None:
        if subjects.get(connection, self.subject, thread_id) is None:
            return None
        return administration.read(connection, self.admin, thread_id, {"endpoint": "export_subject"})

    async def _thread(self, folder: str, reached: Reached) -> AsyncGenerator[Member]:
        thread = reached.thread
        record = {**OwnedThread.reached(reached).model_dump(mode="json"), **pending_body(thread)}
        yield Member(f"{folder}/thread.json", _lines(_only(record)))
        yield self._member(f"{folder}/state.json", _lines(self._state(thread)))
        yield self._member(f"{folder}/branches.jsonl", _lines(self._branches(thread)))
        yield self._member(f"{folder}/runs.jsonl", _lines(self._runs(thread)))
        yield self._member(name := f"{folder}/workspace.tar", self._workspace(name, thread))

    def _member(self, name: str, content: AsyncGenerator[bytes]) -> Member:
        """A file whose failure is noted in the manifest, and does not stop the rest."""

        async def guarded() -> AsyncGenerator[bytes]:
            has_begun = False
            try:
                async with aclosing(content):
                    async for part in content:
                        has_begun = True
                        yield part
            except Exception as error:  # noqa: BLE001 - an app's graph or files can raise anything
                self._note(name, "cut_short" if has_begun else "missing", self._cause(error))

        return Member(name, guarded())

    def _cause(self, error: Exception) -> str:
        if isinstance(error, ThreadReplaced):
            return "The thread was deleted during the export."
        if isinstance(error, SandboxError):
            return self.services.redact(str(error))
        log.error("Part of an export failed", exc_info=error)
        return "It could not be read. The server's log has the cause."

    def _note(self, name: str, state: str, reason: str) -> None:
        self._problems.append({"file": name, "state": state, "reason": reason})

    async def _state(self, thread: Thread) -> AsyncIterator[object]:
        state = await read_state(self.services, thread)
        await self._check(thread)
        if state:
            yield State.of(state)

    async def _branches(self, thread: Thread) -> AsyncIterator[object]:
        """The last state of each branch that an edit or a regeneration has left behind."""
        database = self.services.database
        steps = [step for step in await database.transact(pruning.outline, thread.id) if not step.namespace]
        parents = {step.parent_id for step in steps}
        for tip in (step for step in steps[:-1] if step.id not in parents):
            run = await database.transact(records.get, thread.id, tip.run_id, even_hidden=True)
            state = await read_at(self.services, run.route if run else None, thread.id, tip.id)
            await self._check(thread)
            if state:
                yield State.of(state)

    async def _runs(self, thread: Thread) -> AsyncIterator[object]:
        database = self.services.database
        async for run in _paged(
            lambda last: database.transact(records.newest, thread.id, _FEW, last.position if last else None)
        ):
            await self._check(thread)
            output = run.output and Checkpointer(database).codec.unpack(run.output)
            yield {**Run.of(thread, run).model_dump(mode="json"), "input": run.input or None, "output": output}

    async def _check(self, thread: Thread) -> None:
        """What was read by the thread's id must not be a later thread's."""
        await self.services.database.transact(by_incarnation, thread.incarnation)

    async def _workspace(self, name: str, thread: Thread) -> AsyncGenerator[bytes]:
        """Tried even for a thread that has had no sandbox, since the app may keep its files elsewhere."""
        has_begun = False
        try:
            async with aclosing(self._tar(name, thread)) as parts:
                async for part in parts:
                    has_begun = True
                    yield part
        except FileMissing:
            if has_begun or await self.services.database.transact(subjects.has_had_files, thread.id):
                raise

    async def _tar(self, name: str, thread: Thread) -> AsyncGenerator[bytes]:
        async with self.services.sandboxes.without_run(self.services.database, thread, read_only=True) as sandbox:
            resolve = sandbox.files.resolve
            root = await resolve(".")
            for operation in ("listDir", "readFile"):
                if await self.services.policy.path_denial(operation, "", root, resolve):
                    raise SandboxError("The app's permission rules deny reading the workspace.")
            denied = await self.services.policy.denied_below(("listDir", "readFile"), "", root, resolve)
            async with aclosing(transfer.archive(sandbox, root, [*denied])) as blocks:
                async for block in blocks:
                    yield block.data
        self._counts["workspaces"] += 1
        if denied:
            self._note(name, "filtered", f"The app's permission rules deny reading: {', '.join(sorted(denied))}")

    async def _memories(self) -> AsyncIterator[object]:
        transact = self.services.database.transact
        async for record in _paged(
            lambda last: transact(of_subject.after, self.subject, last.id if last else "", _MANY)
        ):
            yield record.model_dump(mode="json", by_alias=True)
        async for record in in_own_stores.records_of(self.services, self.subject):
            yield record.model_dump(mode="json", by_alias=True)

    async def _items(self, tenant: str) -> AsyncIterator[object]:
        transact = self.services.database.transact
        async for row in _paged(lambda last: transact(rows.after, tenant, last.position if last else 0, _FEW)):
            yield rows.item_fields(row)

    async def _assistants(self, tenant: str) -> AsyncIterator[object]:
        transact = self.services.database.transact
        async for each in _paged(lambda last: transact(assistants.after, tenant, last.id if last else "", _FEW)):
            versions = await transact(assistants.versions, tenant, each.id)
            yield {**version_view(each), "versions": [*map(version_view, versions)]}

    async def _grants(self, tenant: str) -> AsyncIterator[object]:
        transact = self.services.database.transact
        async for grant in _paged(lambda last: transact(grants.after, tenant, last and grants.key_of(last), _MANY)):
            yield Grant.of(grant).model_dump(mode="json")
        for grant in await in_own_stores.grants_of(self.services, self.subject):
            yield Grant.of(grant).model_dump(mode="json")

    async def _entries(self) -> AsyncIterator[object]:
        transact, subject = self.services.database.transact, self.subject
        async for entry in _paged(
            lambda last: transact(subjects.entries_after, subject, last.position if last else 0, _MANY)
        ):
            yield entry.as_json()

    async def _counted(self, kind: str, values: AsyncIterable[object]) -> AsyncIterator[object]:
        async for value in values:
            self._counts[kind] += 1
            yield value

    def _manifest(self, shared_threads: Sequence[str]) -> dict[str, object]:
        return {
            "format": FORMAT,
            "subject": self.subject.name,
            "tenant": self.subject.scope.tenant,
            "created_at": datetime.now(UTC),
            "complete": all(problem["state"] == "filtered" for problem in self._problems),
            "exported": Holdings(**{kind: self._counts[kind] for kind in Holdings.model_fields}),
            "problems": self._problems,
            "not_exported": [*unattributed(self.subject, shared_threads), *self.omissions, _HISTORY],
        }


async def _paged(following: Callable[[T | None], Awaitable[Sequence[T]]]) -> AsyncIterator[T]:
    """Every item, given a function from the last one so far to the next few."""
    last = None
    while page := await following(last):
        for last in page:
            yield last


async def _only(value: object) -> AsyncIterator[object]:
    yield value


async def _lines(values: AsyncIterable[object]) -> AsyncGenerator[bytes]:
    async for value in values:
        yield encode(value) + b"\n"
