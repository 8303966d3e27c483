"""Run an app's scheduled memory jobs."""

import logging

from threadyard.agents.memory_models import distilling
from threadyard.memory.distillation import Distiller, Pass
from threadyard.runs.services import Services
from threadyard.storage import jobs
from threadyard.storage.database import DatabaseUnavailable

log = logging.getLogger(__name__)


async def run_due_jobs(services: Services, replica_id: str) -> None:
    """A job that its replica leaves unfinished stays due, and every job is safe to repeat."""
    config = services.app.config.memory
    # In this order, so that episodes are learned from before they are summarized, and summarized before they expire.
    for name in ("embed", "reflect", "consolidate", "prune"):
        every = getattr(config.schedule, name)
        if name == "embed" and not (config.vector.model or "embeddings" in services.app.hooks):
            continue
        if every and await services.database.transact(jobs.take, name, every, replica_id):
            try:
                await _run(services, name)
            except DatabaseUnavailable:
                raise
            except Exception:
                log.exception("memory %s failed, and is tried again when it is next due", name)
            await services.database.transact(jobs.finish, name)


async def _run(services: Services, name: str) -> None:
    match name:
        case "embed":
            await services.memory.embed_missing()
        case "prune":
            await services.memory.prune()
        case "reflect" | "consolidate":
            await _distill(services, name)


async def _distill(services: Services, which: Pass) -> None:
    config = services.app.config.memory.distill
    report = await Distiller(services.memory, config).run(which, distilling(config))
    for failure in report.failures:
        log.warning("memory %s: a batch failed: %s", which, services.redact.describe(failure))
    if report.batches:
        log.info("memory %s: wrote %d, and left %d batches for later", which, report.written, report.unexamined)
