"""The langgraph target: graphs for a server that is not Threadyard, which threadyard/standalone adapts them to."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from threadyard.build import files, langgraph_json
from threadyard.errors import StartupError
from threadyard.loading.langgraph_json.manifest import ENTRIES
from threadyard.loading.route import App, Route
from threadyard.specs.agent import AgentSpec
from threadyard.specs.memory import MemoryConfig

_ACCESS = "would not be enforced, and every caller let in. Move it to the platform's authentication"
_SANDBOXES = "the sandbox server makes the sandboxes. Move the setting to its threadyard.yaml or AgentApp."
_HOOKS = {
    "middleware": _ACCESS,
    "thread_access": _ACCESS,
    "filesystem": "needs Threadyard's server",
    "sandbox": "needs Threadyard's server",
}


def obstacles(app: App) -> Iterator[str]:
    yield from (f"src/{name}.py: it {cause}." for name, cause in _HOOKS.items() if name in app.hooks)
    if app.own_stores:
        yield "src/stores.py: the platform keeps the data, so it would not be used. Serve the app with Threadyard."
    if app.config.auth.jwt:
        yield f"auth.jwt: it {_ACCESS}."
    if app.config.sandbox.docker:
        yield f"sandbox.docker: {_SANDBOXES}"
    if app.config.sandbox.has_setup:
        yield f"sandbox.files and sandbox.setup: {_SANDBOXES}"
    if any(route.memory for route in app.routes.values()):
        yield from (f"memory.{name}: it needs Threadyard's database." for name in _of_memory(app.config.memory))
        if "embeddings" in app.hooks:
            yield "src/embeddings.py: recall there is by keyword. Remove it, or serve the app with Threadyard."
    for route in app.routes.values():
        yield from (f"{route.source}: {cause}." for cause in _of_route(route))


def _of_route(route: Route) -> Iterator[str]:
    if not isinstance(agent := route.entry, AgentSpec):
        return
    if any(server.command for server in agent.mcp_servers.values()):
        yield "an MCP server that runs in the sandbox needs Threadyard's server"


def _of_memory(config: MemoryConfig) -> list[str]:
    settings = {
        "vector.model": config.vector.model,
        "episodes": config.episodes.enabled,
        "schedule": config.schedule.prune or config.schedule.consolidate or config.schedule.reflect,
    }
    return [name for name, is_on in settings.items() if is_on]


def build(app: App) -> Iterator[str]:
    keys = [key for key, route in app.routes.items() if route.served]
    lines = [
        "from pathlib import Path",
        "",
        "from threadyard.standalone import load_graphs",
        "",
        "_graphs = load_graphs(Path(__file__).parent)",
    ]
    lines += [f"{_variable(key)} = _graphs[{json.dumps(key)}]" for key in keys]
    config = _existing(app)
    yield files.write(app.root / ENTRIES, "\n".join([*lines, ""]))
    others = {key: entry for key, entry in config.get("graphs", {}).items() if ENTRIES not in str(entry)}
    config["graphs"] = others | {key: f"./{ENTRIES}:{_variable(key)}" for key in keys}
    config.setdefault("dependencies", ["."])
    if app.config.env:
        config["env"] = app.config.env
    elif (app.root / ".env").exists():
        config.setdefault("env", ".env")
    (app.root / "langgraph.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    yield "Wrote langgraph.json"
    yield from _write_dockerignore(app.root, config.get("env"))


def _write_dockerignore(root: Path, env: object) -> Iterator[str]:
    """The platform's image is a copy of the whole folder. `env` is as in langgraph.json."""
    private = [f"**/{name}" for name in (*files.NEVER, ".langgraph_api")]
    private += langgraph_json.hiding(root, env) if isinstance(env, str) else ()
    yield files.write(file := root / ".dockerignore", "\n".join([*langgraph_json.not_needed(root), *private, ""]))
    if files.is_taken_over(file):
        own = file.read_text("utf-8-sig", errors="replace").split()
        if missing := [line for line in private if line not in own]:
            yield f"warning: your .dockerignore may let secrets in. Remove the file, or add: {' '.join(missing)}"
        return
    for secret in (path for path in langgraph_json.contents(root) if any(map(path.match, files.SECRETS))):
        yield f"Left out {secret.relative_to(root)}, which looks like a secret"


def _variable(key: str) -> str:
    """The name of a route's variable. It stays the same when routes are added."""
    return f"graph_{hashlib.sha256(key.encode()).hexdigest()[:8]}"


def _existing(app: App) -> dict[str, Any]:
    file = app.root / "langgraph.json"
    try:
        return dict(json.loads(file.read_bytes())) if file.exists() else {}
    except (ValueError, TypeError) as error:
        raise StartupError(f"langgraph.json is not a JSON object ({error}). Correct or remove it.") from None
