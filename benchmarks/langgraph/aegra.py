"""Run Aegra, another open server of the LangGraph API, as a baseline."""

from contextlib import AbstractAsyncContextManager

from benchmarks.langgraph import other_server
from benchmarks.turns.rig import Rig

_UVICORN = other_server.TOOLS / "aegra/bin/uvicorn"


def require_installed() -> None:
    other_server.require("Aegra", _UVICORN, "aegra")


def serving(rig: Rig, database_url: str) -> AbstractAsyncContextManager[str]:
    """Its URL. It serves the rig's langgraph.json with its defaults, by which it exports no telemetry."""
    command = [str(_UVICORN), "aegra_api.main:app"]
    return other_server.serving(rig, command, "/health", AEGRA_CONFIG="langgraph.json", DATABASE_URL=database_url)
