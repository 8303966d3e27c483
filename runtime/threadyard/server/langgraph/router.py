"""Gather the LangGraph API's endpoints."""

from importlib.metadata import version

from fastapi import APIRouter, Request

from threadyard.server.auth.authorization import replica_of
from threadyard.server.langgraph import assistants, protocol, store
from threadyard.server.langgraph.crons import router as crons
from threadyard.server.langgraph.runs import records as run_records
from threadyard.server.langgraph.runs import starting
from threadyard.server.langgraph.threads import records as thread_records
from threadyard.server.langgraph.threads import search, state

router = APIRouter(include_in_schema=False)


@router.get("/ok")
async def alive() -> dict[str, object]:
    return {"ok": True}


@router.get("/info")
async def info(request: Request) -> dict[str, object]:
    flags = {"assistants": True, "crons": not replica_of(request).serverless, "langsmith": False}
    return {"version": version("threadyard"), "langgraph_py_version": version("langgraph"), "flags": flags}


# Routes are tried in order: the busiest first, and fixed paths before those with an id in the same place.
for module in (starting, state, crons, run_records, search, thread_records, protocol, assistants, store):
    router.include_router(module.router)
