"""Store the usual ending of a run as one statement, on Postgres. It saves five trips to the server in each turn.

`runs.finish` says what an ending does. This is the same for a run that has completed and leaves nothing to decide.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlalchemy import BigInteger, BindParameter, Date, Table, Text, Update, bindparam, case, null, select

from threadyard.storage import audit, fence, ledger
from threadyard.storage.any_name import AnyName
from threadyard.storage.database import Database
from threadyard.storage.history.checkpoints import Addition
from threadyard.storage.runs import FINISH, Outcome, Run, cleared
from threadyard.storage.tables import Now, commands, runs, threads, usage
from threadyard.storage.usage import NOTHING, Usage

_run, _thread = runs.c, threads.c
_COUNTS = {name: bindparam(f"used_{name}", type_=BigInteger) for name in vars(NOTHING)}


def _given(table: Table, *names: str) -> Mapping[str, BindParameter[Any]]:
    return {name: bindparam(f"new_{name}", type_=table.c[name].type) for name in names}


# Both rows are locked, the thread's first as everywhere else. That also reads them as they are now, and not as they
# were when the statement began.
_HELD = select(_thread.id).where(fence.HOLDS, _thread.queued == 0).with_for_update().cte("held")
_BEFORE = (
    select(*_run[tuple(_COUNTS)])
    .where(_run.id == bindparam("run_id"), ~_run.cancelling, _run.position <= bindparam("history"))
    .where(select(_HELD).exists())
    .with_for_update()
    .cte("before")
)
_IS_PLAIN = select(_BEFORE).exists()
_IS_BEHIND = _BEFORE.c.input_tokens + _BEFORE.c.output_tokens < _COUNTS["input_tokens"] + _COUNTS["output_tokens"]
_DUE = select(
    *(
        (case((_IS_BEHIND, count - _BEFORE.c[name]), else_=0) + bindparam(f"estimated_{name}", type_=BigInteger)).label(
            name
        )
        for name, count in _COUNTS.items()
    )
).subquery()
_CHARGE = usage.insert().from_select(
    ["day", "tenant", "caller_key", *_COUNTS],
    select(
        bindparam("today", type_=Date),
        bindparam("payer_tenant", type_=AnyName),
        bindparam("payer_key", type_=Text),
        *_DUE.c,
    ).where(_DUE.c.input_tokens + _DUE.c.output_tokens > 0),
)
_END = FINISH.where(_IS_PLAIN).values(
    {"status": "completed", **_COUNTS, **_given(runs, "stop_reason", "caller", "caller_key", "resumption")}
)
_DROP_COMMANDS = commands.delete().where(commands.c.thread_id == bindparam("thread"), _IS_PLAIN)
_FREE = (
    threads.update()
    .where(fence.HOLDS, _IS_PLAIN)
    .values({name: _thread[name] + count for name, count in _COUNTS.items()})
    .values(run_id=null(), updated_at=Now(), status="idle", last_error=null(), pause=null())
    .add_cte(_CHARGE.cte("charged"), _DROP_COMMANDS.cte("dropped"))
)


@cache
def _statement(*tables: Table) -> Update:
    """`tables` are those of the last checkpoint's rows, if it is stored too."""
    if not tables:
        return _FREE.add_cte(_END.cte("ended"))
    # A statement does not see the rows that it adds.
    end = _END.values(_given(runs, "checkpoint_id"))
    return _FREE.add_cte(end.cte("ended"), fence.chained_inserts(_BEFORE, tables))


def is_plain(run: Run, outcome: Outcome, last: Addition | None = None) -> bool:
    has_more = outcome.pause or outcome.output is not None or (run.options and run.options.webhook)
    return outcome.status == "completed" and not has_more and (last is None or last.fits_one_statement)


async def finish(
    database: Database, run: Run, outcome: Outcome, history: int, estimated: Usage, last: Addition | None = None
) -> bool:
    """False, with nothing stored, if the lease is lost, a run is queued, a cancel has come, or pruning may be due.

    `estimated` goes only to the ledger. `last` is the run's last checkpoint, if that is yet to be stored.
    """
    lease, payer = run.lease, run.caller.payer
    rows = last.rows(lease.thread_id) if last else []
    parameters = {
        **fence.chained_values(rows),
        "new_checkpoint_id": last and last.steps[-1].id,
        **fence.parameters(lease),
        **{f"used_{name}": count for name, count in vars(outcome.usage).items()},
        **{f"estimated_{name}": count for name, count in vars(estimated).items()},
        **{f"new_{name}": value for name, value in cleared(run.caller).items()},
        "new_stop_reason": outcome.stop_reason,
        "run_id": lease.run_id,
        "thread": lease.thread_id,
        "history": history,
        "today": ledger.today(),
        "payer_tenant": payer.tenant,
        "payer_key": payer.key,
    }
    freeing = audit.Statement(_statement(*(table for table, _ in rows)), parameters)
    details = {"route": run.route, "status": "success"}
    return await audit.commit(
        database, "run.ended", lease.actor, lease.thread_id, lease.run_id, details, beside=freeing
    )
