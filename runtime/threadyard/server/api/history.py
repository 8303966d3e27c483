"""The endpoint that reads a thread's earlier states."""

from typing import Annotated, Any, Self

from fastapi import APIRouter, Query, Request, Response
from langgraph.types import StateSnapshot
from pydantic import Field, SkipValidation

from threadyard.runs.state import read_at
from threadyard.server.api.bodies import Output, PageQuery
from threadyard.server.auth import authorization
from threadyard.server.http.encoding import ResponseModel, UncachedJson
from threadyard.server.http.openapi import POLICY, describe
from threadyard.server.http.requests import ThreadId
from threadyard.storage.history import checkpoints
from threadyard.storage.history.checkpoints import Entry

router = APIRouter(prefix="/threads")


class HistoryQuery(PageQuery):
    limit: int = Field(20, ge=1, le=100)


class Checkpoint(ResponseModel):
    checkpoint_id: str
    parent_checkpoint_id: str | None
    run_id: str
    created_at: str | None
    next: tuple[str, ...]
    values: SkipValidation[Output]

    @classmethod
    def of(cls, entry: Entry, state: StateSnapshot) -> Self:
        values: Any = state.values
        return cls(
            checkpoint_id=entry.id,
            parent_checkpoint_id=state.parent_config["configurable"]["checkpoint_id"] if state.parent_config else None,
            run_id=entry.run_id,
            created_at=state.created_at,
            next=state.next,
            values=values,
        )


class HistoryPage(ResponseModel):
    checkpoints: list[Checkpoint]
    next_cursor: str | None


@router.get(
    "/{thread_id}/history",
    response_model=HistoryPage,
    openapi_extra=describe(POLICY, "invalid_thread_id state_not_found"),
)
async def list_history(request: Request, thread_id: ThreadId, query: Annotated[HistoryQuery, Query()]) -> Response:
    """List the thread's checkpoints, of every branch, newest first."""
    thread = await authorization.thread_for(request, "thread.state", thread_id)
    services = authorization.replica_of(request).services
    found = await services.database.transact(
        checkpoints.newest, query.limit + 1, query.before, thread_id=thread.id, namespace=""
    )
    entries = found[: query.limit]
    states = [(entry, await read_at(services, entry.route, thread.id, entry.id)) for entry in entries]
    await authorization.check_unchanged(request, "thread.state", thread)
    cursor = str(entries[-1].position) if len(found) > len(entries) else None
    page = [Checkpoint.of(entry, state) for entry, state in states if state]
    return UncachedJson(HistoryPage(checkpoints=page, next_cursor=cursor))
