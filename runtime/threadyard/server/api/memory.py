"""The endpoints for long-term memory. Each needs an administrator."""

import time
from functools import partial
from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from threadyard.memory.browsing import BrowseQuery, Page, Stats
from threadyard.memory.records import Record
from threadyard.memory.search import SearchQuery
from threadyard.memory.store import MemoryStore
from threadyard.memory.writing import Outcome
from threadyard.server.auth.authorization import memory_administrator, replica_of
from threadyard.server.http.encoding import ResponseModel, UncachedJson
from threadyard.server.http.openapi import describe
from threadyard.server.http.requests import Body, Segment
from threadyard.specs.units import Time

MAX_CANDIDATES = 1000
_READING_SECONDS = 600
_ADMIN = "admin_required tenant_required middleware_failed database_unavailable"
_RECORD = f"{_ADMIN} record_not_found"
_ACTS = {"approve_candidate": "approved", "reject_candidate": "rejected", "forget_record": "forgotten"}

router = APIRouter(prefix="/memory", default_response_class=UncachedJson)


async def _administered_store(request: Request) -> MemoryStore:
    """A dependency, so that the caller is checked before the body or the query is judged."""
    admin, endpoint = await memory_administrator(request), request.scope["route"].name
    about = {"endpoint": endpoint, "record_id": unquote(request.path_params.get("record_id", "")) or None}
    if endpoint == "forget_record" and "carriers" in request.query_params:
        about["carriers"] = request.query_params["carriers"]
    # The inspector repeats its reads every few seconds, and their entries would all say the same.
    reading = repr((admin.subject, admin.scope.tenant, about, int(time.time() // _READING_SECONDS)))
    act, once = (_ACTS[endpoint], None) if endpoint in _ACTS else ("read", reading)
    record = partial(admin.record, action=f"admin.memory.{act}", details=about, once=once)
    store = replica_of(request).services.memory.audited(record)
    return store if admin.scope.tenant is None else store.of_tenant(admin.scope.tenant)


Store = Annotated[MemoryStore, Depends(_administered_store)]


class Candidates(ResponseModel):
    candidates: list[Record]


class Recalled(ResponseModel):
    records: list[Record]


class RecordDetail(ResponseModel):
    record: Record
    would_supersede: list[Record] = Field(serialization_alias="wouldSupersede")
    would_reword: list[Record] = Field(serialization_alias="wouldReword")


class Carriers(ResponseModel):
    carriers: list[Record]


class Ok(ResponseModel):
    ok: Literal[True] = True


@router.get("/candidates", openapi_extra=describe(_ADMIN))
async def list_candidates(store: Store) -> Candidates:
    """The newest thousand records that wait for approval. Browsing gives the rest."""
    return Candidates(candidates=(await store.browse(BrowseQuery(status="candidate", limit=MAX_CANDIDATES))).records)


@router.post("/candidates/{record_id}/approve", openapi_extra=describe(_RECORD, "not_a_candidate"))
async def approve_candidate(store: Store, record_id: Segment) -> Outcome:
    """Make it active, in place of any fact that it contradicts."""
    return await store.approve(record_id)


@router.post("/candidates/{record_id}/reject", openapi_extra=describe(_RECORD, "not_a_candidate"))
async def reject_candidate(store: Store, record_id: Segment) -> Ok:
    """Delete it."""
    await store.reject(record_id)
    return Ok()


@router.post("/browse", openapi_extra=describe(_ADMIN))
async def browse_memory(store: Store, query: Body[BrowseQuery]) -> Page:
    """List records of any namespace and status."""
    return await store.browse(query)


@router.post("/search", openapi_extra=describe(_ADMIN))
async def search_memory(store: Store, query: Body[SearchQuery]) -> Recalled:
    """Rank one namespace's records as `recall` does."""
    return Recalled(records=await store.search(query))


@router.get("/stats", openapi_extra=describe(_ADMIN))
async def count_memory(
    store: Store, now: Annotated[Time | None, Query(description="Leaves out what has expired by then.")] = None
) -> Stats:
    """Count records by status, kind, source and namespace."""
    return await store.stats(now=now)


@router.get("/records/{record_id}", openapi_extra=describe(_RECORD))
async def get_record(store: Store, record_id: Segment) -> RecordDetail:
    """Read a record, and what approving it would supersede or reword."""
    record = await store.get(record_id)
    rivals = await store.would_supersede(record) if record.status == "candidate" else []
    reworded = await store.would_reword(record) if record.status == "candidate" else []
    return RecordDetail(record=record, would_supersede=rivals, would_reword=reworded)


@router.get("/records/{record_id}/carriers", openapi_extra=describe(_RECORD))
async def list_carriers(store: Store, record_id: Segment) -> Carriers:
    """List the other records that would still tell what this one says, if it alone were forgotten."""
    return Carriers(carriers=await store.carriers(record_id))


@router.delete("/records/{record_id}", status_code=204, openapi_extra=describe(_RECORD))
async def forget_record(
    store: Store, record_id: Segment, carriers: Annotated[bool, Query(description="Deletes its carriers too.")] = False
) -> Response:
    """Delete a record of any status."""
    await store.forget(record_id, carriers=carriers)
    return Response(status_code=204)
