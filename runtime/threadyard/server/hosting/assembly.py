"""Check an app, open its database and sandboxes, and start a replica on them."""

import logging
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

from threadyard.agents.memory_models import embedder_of
from threadyard.agents.models.registry import name_warnings
from threadyard.agents.programs.builder import Program, build_programs
from threadyard.agents.redaction import Redactor
from threadyard.errors import StartupError, noting, with_code
from threadyard.loading.app import load_app
from threadyard.loading.route import App
from threadyard.loading.unused import unused_files
from threadyard.memory.own_store import OwnRecords
from threadyard.memory.store import MemoryStore
from threadyard.memory.vectors import require_pgvector
from threadyard.permissions.policy import Policy
from threadyard.runs.replica import Replica
from threadyard.runs.services import OwnStores, Services
from threadyard.server.auth.callers import Callers
from threadyard.server.auth.hooks import hook_problems
from threadyard.server.auth.thread_policy import ThreadPolicy
from threadyard.server.hosting import own_stores
from threadyard.server.hosting.sandboxes import open_sandboxes
from threadyard.server.langgraph import http_app
from threadyard.server.settings import Settings
from threadyard.storage.database import POOL_SIZE, STATE_FILE, Database, names_postgres, open_database
from threadyard.store.stores import Stores
from threadyard.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


def checked(app: App, settings: Settings) -> tuple[Mapping[str, Program], Policy]:
    """Raises with all that is wrong with the app."""
    problems = [*app.problems, *hook_problems(app, "filesystem", "filesystem", "inner", "thread_id")]
    problems += own_stores.problems_of(app)
    if settings.deployed is None:
        problems += hook_problems(app, "sandbox", "provider", "state_dir")
    elif settings.deployed.needs_postgres and not names_postgres(settings.database_url):
        # Each replica would otherwise keep a SQLite file of its own, and lose it with its Pod.
        problem = "spec.storage.postgres.urlFrom: the Secret's value does not begin with postgresql://. Correct it."
        problems.append(with_code("database_unavailable", problem))
    for check in (Callers, ThreadPolicy):
        with noting(problems):
            check(app)
    with noting(problems):
        policy = Policy(app.config.permissions, settings.permissions_mode)
    # This raises if there is any problem, so the policy is there.
    return build_programs(replace(app, problems=tuple(problems))), policy


def warnings_of(app: App, settings: Settings) -> list[str]:
    """What looks like a mistake in the app, and does not stop it."""
    unused = unused_files(app.root, is_deployed=settings.deployed is not None)
    return [*name_warnings(app), *app.langgraph.warnings, *own_stores.warnings_of(app), *unused]


@asynccontextmanager
async def open_replica(
    app: App,
    settings: Settings,
    redact: Redactor,
    metrics: Metrics | None = None,
    *,
    skip_upkeep: bool = False,
    skip_chores: bool = False,
    before_joining: Callable[[Replica], None] | None = None,
    built: tuple[Mapping[str, Program], Policy] | None = None,
) -> AsyncIterator[Replica]:
    """A running replica, which has taken up whatever was in flight. `built` is what `checked` gave earlier."""
    programs, policy = built or checked(app, settings)
    for warning in warnings_of(app, settings):
        log.warning("%s", warning)
    schema, pool_size = settings.schema_for(app.config), settings.database_pool_size or POOL_SIZE
    async with (
        open_database(
            settings.state_dir, settings.database_url, schema, pool_size=pool_size, short_lived=settings.serverless
        ) as opened,
        own_stores.open_own_stores(app.own_stores if settings.own_stores else {}, redact) as own,
    ):
        database = opened.redacting(redact)
        if names_postgres(settings.database_url) and not settings.serverless:
            _announce(schema, settings)
        memory = await _memory(app, database, redact, own)
        sandboxes = await open_sandboxes(app, settings, database, metrics or Metrics())
        store = Stores(database, app.langgraph.store_index, app.langgraph.store_ttl, redact)
        services = Services(app, programs, database, sandboxes, redact, memory, policy, sandboxes.metrics, store, own)
        replica = Replica(
            services,
            settings.replica_url,
            skip_upkeep=skip_upkeep,
            skip_chores=skip_chores,
            serverless=settings.serverless,
            revision=settings.revision,
        )
        if before_joining:
            before_joining(replica)
        async with aclosing(sandboxes), http_app.lifespan(app.langgraph.http_app), replica.running():
            yield replica


@asynccontextmanager
async def open_memory_store(settings: Settings) -> AsyncIterator[MemoryStore]:
    """Beside a server, if one is running."""
    app = load_app(settings.root, settings.deployed)
    if problems := [*app.problems, *own_stores.problems_of(app)]:
        raise StartupError(*problems)
    schema, redact = settings.schema_for(app.config), Redactor(os.environ)
    wanted = {name: each for name, each in app.own_stores.items() if name == "memory" and settings.own_stores}
    async with (
        open_database(settings.state_dir, settings.database_url, schema, shared=True) as database,
        own_stores.open_own_stores(wanted, redact) as own,
    ):
        yield await _memory(app, database, redact, own)


async def _memory(app: App, database: Database, redact: Redactor, own: OwnStores) -> MemoryStore:
    if own.memory is not None:
        return MemoryStore(database, app.config.memory, _own=OwnRecords(own.memory))
    if embedder := embedder_of(app, redact):
        await database.transact(require_pgvector)
    return MemoryStore(database, app.config.memory, embedder)


def _announce(schema: str, settings: Settings) -> None:
    log.info("Storing in the Postgres schema %s", schema)
    if settings.replica_url is None:
        log.warning("Other replicas cannot forward to this one. If there are any, set THREADYARD_REPLICA_URL.")
    if (file := settings.state_dir / STATE_FILE).exists():
        log.warning("%s is not used. `threadyard db move` copies its threads into Postgres.", file)
