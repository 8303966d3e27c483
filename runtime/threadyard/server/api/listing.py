"""The endpoint that lists the caller's threads, a page at a time."""

from dataclasses import replace
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from threadyard.server.api import bodies
from threadyard.server.auth.authorization import (
    listed_for,
    may_list,
    policy_of,
    readable_stamp,
    replica_of,
    with_readable_title,
)
from threadyard.server.auth.guard import auth_user_of
from threadyard.server.http.encoding import ResponseModel, UncachedJson
from threadyard.server.http.openapi import POLICY, describe
from threadyard.server.http.requests import MAX_ID_LENGTH, invalid
from threadyard.specs.base import JsonObject
from threadyard.storage import labels, thread_search, titles
from threadyard.storage.threads import Position, ThreadStatus

MAX_EXAMINED = 500
_PAGE_SECONDS = 5.0
_OBJECT = TypeAdapter(JsonObject)

router = APIRouter()


class ListQuery(BaseModel):
    limit: int = Field(50, ge=1, le=200)
    status: ThreadStatus | None = None
    q: str = Field("", max_length=MAX_ID_LENGTH, description="Words that must all be in the title or the id.")
    metadata: str = Field("{}", max_length=4096, description="A JSON object of values that the metadata must have.")
    failed: bool | None = Field(None, description="Whether the thread has a last_error.")
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,12}\.[0-9]{1,20}_[0-9a-f]{32}$")

    def criteria(self) -> thread_search.Criteria:
        try:
            wanted = labels.containing(_OBJECT.validate_json(self.metadata))
        except ValidationError as error:
            raise invalid(error, "metadata") from None
        return thread_search.Criteria(wanted, words=titles.words(self.q), failed=self.failed)

    def position(self) -> Position | None:
        created_at, _, incarnation = (self.cursor or "").partition("_")
        return Position(float(created_at), incarnation) if self.cursor else None


class ThreadPage(ResponseModel):
    threads: list[bodies.Thread]
    next_cursor: str | None


@router.get("/threads", response_class=UncachedJson, openapi_extra=describe(POLICY))
async def list_threads(request: Request, query: Annotated[ListQuery, Query()]) -> ThreadPage:
    """List the threads that the caller may read, newest first. Only a null `next_cursor` marks the end."""
    subject, tenant = listed_for(request)
    criteria = replace(query.criteria(), subject=subject, tenant=tenant)
    # The candidates are then other people's too, and where a page ends would tell which of theirs match.
    sees_others = policy_of(request).authored or auth_user_of(request) is not None
    most = MAX_EXAMINED if sees_others else query.limit
    database = replica_of(request).services.database
    broad = thread_search.Criteria(subject=subject, tenant=tenant) if sees_others else criteria
    candidates = await database.transact(
        thread_search.newest, broad, most + 1, status=query.status, before=query.position()
    )
    matching = {thread.id for thread in candidates}
    if broad != criteria:
        matching = await database.transact(thread_search.ids, replace(criteria, ids=[*matching]))
    page: list[bodies.Thread] = []
    cursor, deadline = None, monotonic() + _PAGE_SECONDS
    for examined, thread in enumerate(candidates, 1):
        if thread.id in matching and await may_list(request, thread):
            shown = await with_readable_title(request, thread)
            # Or a search would tell what a hidden title says.
            if shown is thread or all(word in titles.folded(thread.id) for word in criteria.words):
                page.append(bodies.Thread.of(shown, await readable_stamp(request, thread)))
        if len(page) == query.limit or examined == most or monotonic() > deadline:
            cursor = cursor_at(thread.position) if examined < len(candidates) else None
            break
    return ThreadPage(threads=page, next_cursor=cursor)


def cursor_at(position: Position) -> str:
    # It may point at someone else's thread, so it holds nothing by which a thread can be asked for.
    return f"{position.created_at!r}_{position.incarnation}"
