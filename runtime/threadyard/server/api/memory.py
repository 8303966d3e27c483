"""The endpoints for long-term memory. Each needs an administrator."""

from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from threadyard.memory.browsing import BrowseQuery
from threadyard.memory.search import SearchQuery
from threadyard.memory.store import MemoryStore
from threadyard.server.auth.authorization import callers_of, policy_of, replica_of
from threadyard.server.http.encoding import Json
from threadyard.server.http.requests import read_body, read_query
from threadyard.specs.units import Time

MAX_CANDIDATES = 1000

router = APIRouter(prefix="/memory")


class StatsQuery(BaseModel):
    now: Time | None = None
    """Leaves out what has expired by then."""


@router.get("/candidates")
async def list_candidates(request: Request) -> Response:
    """The newest thousand records that wait for approval. Browsing gives the rest."""
    page = await (await _store(request)).browse(BrowseQuery(status="candidate", limit=MAX_CANDIDATES))
    return _answer({"candidates": [record.wire() for record in page.records]})


@router.post("/candidates/{record_id}/approve")
async def approve_candidate(request: Request, record_id: str) -> Response:
    """Make it active, in place of any fact that it contradicts."""
    return _answer(await (await _store(request)).approve(unquote(record_id)))


@router.post("/candidates/{record_id}/reject")
async def reject_candidate(request: Request, record_id: str) -> Response:
    """Delete it."""
    await (await _store(request)).reject(unquote(record_id))
    return _answer({"ok": True})


@router.post("/browse")
async def browse_memory(request: Request) -> Response:
    """List records of any namespace and status."""
    page = await (await _store(request)).browse(await read_body(request, BrowseQuery))
    return _answer({**page.wire(), "continuation": page.continuation})


@router.post("/search")
async def search_memory(request: Request) -> Response:
    """Rank one namespace's records as `recall` does."""
    found = await (await _store(request)).search(await read_body(request, SearchQuery))
    return _answer({"records": [record.wire() for record in found]})


@router.get("/stats")
async def count_memory(request: Request) -> Response:
    """Count records by status, kind, source and namespace."""
    return _answer(await (await _store(request)).stats(now=read_query(request, StatsQuery).now))


@router.get("/records/{record_id}")
async def get_record(request: Request, record_id: str) -> Response:
    """Read a record, and what approving it would supersede."""
    record = await (store := await _store(request)).get(unquote(record_id))
    rivals = await store.would_supersede(record) if record.status == "candidate" else []
    return _answer({"record": record.wire(), "wouldSupersede": [rival.wire() for rival in rivals]})


@router.delete("/records/{record_id}", status_code=204)
async def forget_record(request: Request, record_id: str) -> Response:
    """Delete a record of any status."""
    await (await _store(request)).forget(unquote(record_id))
    return Response(status_code=204)


async def _store(request: Request) -> MemoryStore:
    tenant = await callers_of(request).administered_tenant(request, has_users=policy_of(request).authored)
    store = replica_of(request).services.memory
    return store if tenant is None else store.of_tenant(tenant)


def _answer(body: object) -> Response:
    content = body.model_dump(mode="json", exclude_none=True) if isinstance(body, BaseModel) else body
    return Json(content, headers={"cache-control": "no-store"})
