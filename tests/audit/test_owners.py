"""A run's commands and writes as it changes hands."""

from datetime import timedelta

import pytest

from tests.storage.test_audit import stored
from threadyard.sandbox.local import LocalProvider
from threadyard.sandbox.protocol import OutcomeUnknown
from threadyard.sandbox.service import Sandboxes
from threadyard.sandbox.workspace import Workspace
from threadyard.storage import admission, runs
from threadyard.storage.admission import RunRequest
from threadyard.storage.fence import LeaseLost
from threadyard.storage.ownership import Placement


async def test_only_the_owner_records_an_intent_and_a_known_end_is_never_called_lost(database, tmp_path):
    sandboxes = Sandboxes(provider := LocalProvider(tmp_path / "sandboxes"), timedelta(seconds=100), None)
    request = RunRequest("t", "/a#agent", {}, caller=runs.Caller("acme", subject="ann"))
    run = await database.transact(admission.admit, request, Placement("first"))
    first = Workspace(sandboxes, database, run.lease, run.workspace)
    await first.run("done", "true")
    async with first.open() as sandbox:
        await first._record_start("sent", "sleep 1", sandbox.instance_id)
    [run] = await database.transact(runs.adopt_orphans, "second")
    second = Workspace(sandboxes, database, run.lease, run.workspace, inherited=True)

    for stale in (first.run("stale", "true"), first.files.write("stale", b"")):
        with pytest.raises(LeaseLost):
            await stale
    await second.run("done", "true")
    with pytest.raises(OutcomeUnknown):
        await second.run("sent", "sleep 1")
    await second.kill_commands()
    await provider.destroy(second.sandbox_name)

    assert [(each.action, each.subject, each.details.get("key")) for each in await database.transact(stored)] == [
        ("run.started", "ann", None),
        ("command.started", "ann", "done"),
        ("command.ended", "ann", "done"),
        ("command.started", "ann", "sent"),
        ("command.lost", "ann", "sent"),
    ]
