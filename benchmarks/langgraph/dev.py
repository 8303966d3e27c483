"""Run `langgraph dev`, LangChain's server for development, as a baseline."""

from contextlib import AbstractAsyncContextManager

from benchmarks.langgraph import other_server
from benchmarks.turns.rig import Rig

_LANGGRAPH = other_server.TOOLS / "langgraph-dev/bin/langgraph"
_NO_TELEMETRY = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}


def require_installed() -> None:
    other_server.require("langgraph dev", _LANGGRAPH, "langgraph-dev")


def serving(rig: Rig, at_once: int = 1) -> AbstractAsyncContextManager[str]:
    """Its URL. It serves the rig's langgraph.json, and keeps its threads in memory."""
    options = ["--no-browser", "--no-reload", "--n-jobs-per-worker", str(at_once)]
    return other_server.serving(rig, [_LANGGRAPH, "dev", *options], "/ok", **_NO_TELEMETRY)
