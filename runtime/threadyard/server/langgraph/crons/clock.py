"""Fire the crons that are due. Every replica tries, and the database lets one through for each due time."""

import logging
import uuid
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial

from pydantic import ValidationError

from threadyard.agents.programs.agent_input import has_files, without_uploads
from threadyard.runs.graphs.inputs import input_of
from threadyard.runs.replica import Replica
from threadyard.runs.services import Services
from threadyard.server.http.errors import ApiError, api_error
from threadyard.server.http.requests import invalid
from threadyard.server.langgraph.assistant_lookup import current_assistant, for_run
from threadyard.server.langgraph.runs.bodies import RunBody, run_request
from threadyard.server.turns import check_can_roll_back
from threadyard.storage.admission import RunRequest
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.langgraph import crons
from threadyard.storage.langgraph.crons import Cron
from threadyard.storage.ownership import Placement

log = logging.getLogger(__name__)

_AT_A_HEARTBEAT = 500
_UNREADABLE_PAUSE = 600


def firing(replica: Replica) -> AbstractAsyncContextManager[None]:
    return replica.repeating(partial(_fire_due, replica))


async def _fire_due(replica: Replica) -> None:
    database = replica.services.database
    for cron_id in await database.transact(crons.due, _AT_A_HEARTBEAT):
        try:
            if cron := await database.transact(crons.if_due, cron_id):
                await _fire_or_skip(replica, cron)
        except Exception as error:
            if _is_outage(error):
                raise
            log.exception("Cron %s cannot be read, and is tried again in %d s", cron_id, _UNREADABLE_PAUSE)
            await database.transact(crons.postpone, cron_id, _UNREADABLE_PAUSE)


async def _fire_or_skip(replica: Replica, cron: Cron) -> None:
    """A run that is refused is not tried again before the cron's next time."""
    services = replica.services
    limits = services.app.config.server.limits
    placement = Placement(
        replica.id, runs_per_caller=limits.runs_per_caller, tokens_per_day=limits.tokens_per_caller_per_day
    )
    try:
        await services.database.transact(crons.fire, cron, await _run_of(services, cron), placement, services.programs)
    except Exception as error:
        if _is_outage(error):
            raise
        if await services.database.transact(crons.move_on, cron):
            refusal = api_error(error)
            log.warning("Cron %s skips a run. %s", cron.id, refusal, exc_info=refusal.status >= 500)


async def _run_of(services: Services, cron: Cron) -> RunRequest:
    """With the assistant's current version. It is queued, so that any replica with room takes it."""
    grant = cron.definition.grant
    version = await current_assistant(services, cron.tenant, cron.definition.assistant_id)
    assistant = for_run(services, version) if version else None
    if assistant is None or assistant.program.route.key != grant.route:
        message = f"Its assistant is gone, or no longer runs {grant.route}. Update the cron, or delete it."
        raise ApiError(409, "assistant_not_found", message)
    body = RunBody.model_validate(grant.run)
    wanted = replace(run_request(assistant, body, cron.thread_id or str(uuid.uuid4()), grant.caller), delay=0)
    # The app may have gained a checkpointer since the cron was made.
    if cron.thread_id and wanted.on_busy == "rollback":
        check_can_roll_back(services)
    if not grant.may_upload and assistant.program.route.kind == "agent" and has_files(wanted.input):
        wanted = replace(wanted, input=without_uploads(wanted.input))
    try:
        input_of(assistant.program, wanted)
    except ValidationError as error:
        raise invalid(error, "input") from None
    return wanted


def _is_outage(error: Exception) -> bool:
    """The cron stays due through one, and fires afterwards."""
    return isinstance(error, DatabaseUnavailable) and error.may_pass
