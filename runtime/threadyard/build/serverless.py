"""The serverless target: an ASGI entry for hosts with no disk, and no processor between requests."""

import json
from collections.abc import Iterator

from threadyard.build import files
from threadyard.loading.route import App

ENTRY = "asgi.py"
_NO_SANDBOXES = "there are no sandboxes"
_NO_BACKGROUND = "nothing runs between requests"


def obstacles(app: App) -> Iterator[str]:
    yield from (f"{name}: {_NO_SANDBOXES}. Remove it." for name, used in _sandbox_uses(app).items() if used)
    yield from (f"{name}: {_NO_BACKGROUND}. Remove it." for name, used in _background_uses(app).items() if used)
    if "checkpointer" in app.own_stores:
        yield "src/stores.py: a checkpointer of your own allows one replica, and the host starts many. Remove it."
    schedule = app.config.memory.schedule
    for job in sorted(schedule.model_fields_set):
        if getattr(schedule, job):
            yield f"memory.schedule.{job}: {_NO_BACKGROUND}. Have a scheduler run `threadyard memory {job}`."


def _sandbox_uses(app: App) -> dict[str, object]:
    api = app.config.server.sandbox_api
    return {
        "workspace/": app.workspace,
        "src/sandbox.py": "sandbox" in app.hooks,
        "src/filesystem.py": "filesystem" in app.hooks,
        "sandbox.docker": app.config.sandbox.docker,
        "sandbox.files and sandbox.setup": app.config.sandbox.has_setup,
        "server.sandboxApi.commands": api.commands,
        "server.sandboxApi.ports": api.ports,
        "server.sandboxApi.previewUrl": api.preview_url,
    }


def _background_uses(app: App) -> dict[str, object]:
    return {
        "server.threadRetention": app.config.server.thread_retention != "forever",
        "server.langgraph.webhookHosts": app.config.server.langgraph.webhook_hosts,
        "checkpointer.ttl in langgraph.json": app.langgraph.thread_ttl,
    }


def build(app: App) -> Iterator[str]:
    # The name chooses the Postgres schema, and a host gives every app's folder the same one.
    name = json.dumps(app.root.name, ensure_ascii=False)
    lines = [
        "from pathlib import Path",
        "",
        "from threadyard.embedding import create_serverless_app",
        "",
        f"app = create_serverless_app(Path(__file__).parent, name={name})",
    ]
    yield files.write(app.root / ENTRY, "\n".join([*lines, ""]))
