"""One run in this process, from its admission or takeover to its ending."""

import asyncio
import json
import logging
from dataclasses import replace
from datetime import UTC, datetime

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphDrained, GraphRecursionError, InvalidUpdateError
from langgraph.runtime import RunControl
from langgraph.types import StateSnapshot

from threadyard.agents.capabilities.steps import step_limit
from threadyard.agents.context import RunContext
from threadyard.agents.events import WorkspaceReset
from threadyard.agents.models.errors import Stopped, explain
from threadyard.agents.programs.program import Program
from threadyard.agents.refusals import InputRefused
from threadyard.memory.namespaces import NoScope
from threadyard.memory.of_run import RunMemory
from threadyard.permissions.gate import Gate
from threadyard.permissions.grants import OwnGrants
from threadyard.runs.budget import Budget
from threadyard.runs.episodes import keeps_episodes, record_episode
from threadyard.runs.events.draft import Draft
from threadyard.runs.events.endings import Cancelled, Completed, Detached, Ending, Failed, Parked
from threadyard.runs.events.feed import Feed
from threadyard.runs.graphs.config import config_of, requested_context
from threadyard.runs.graphs.inputs import regenerates
from threadyard.runs.graphs.opening import opened_for
from threadyard.runs.graphs.starting import branch, keep_input
from threadyard.runs.graphs.updates import update_state
from threadyard.runs.meter import Meter
from threadyard.runs.observer import Observer
from threadyard.runs.recorder import Recorder
from threadyard.runs.services import Services
from threadyard.runs.state import read_before, read_with
from threadyard.runs.turn import CannotPause, take_turn
from threadyard.sandbox.workspace import Workspace
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.fence import LeaseLost
from threadyard.storage.runs import Run
from threadyard.storage.write_behind import WriteBehind

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
_USAGE_SECONDS = 1


class Execution:
    """Runs in tasks of its own, so that no viewer's leaving can stop it."""

    def __init__(self, services: Services, run: Run, feed: Feed | None = None) -> None:
        """`feed` is the one that viewers have watched while the run was queued."""
        self._services = services
        self.run = run
        self._stopped: Cancelled | Detached | None = None
        self._leaving = False
        self._keeping_input = False
        self._control = RunControl()
        self._behind = WriteBehind()
        self._database = services.database.retrying(self._waits_for_database).following(self._behind)
        self._workspace = Workspace(
            services.sandboxes, self._database, run.lease, run.workspace, run.caller.key, inherited=run.taken_over
        )
        self._memory = RunMemory(services.memory, self._database, run.lease, run.caller)
        self._output: bytes | None = None
        self.started_at = datetime.now(UTC)
        self._found: StateSnapshot | None = None
        self._begun = asyncio.Event()
        self.feed = feed or Feed(run.lease.run_id, run.incarnation)
        self.has_successor = False
        """Whether it ended with a queued run next."""
        self._program = services.programs.get(run.route)
        is_agent = self._program is not None and self._program.route.kind == "agent"
        full_access = self._program is not None and self._program.full_access
        self._patient = replace(services, database=self._database)
        self._checkpointer = self._patient.checkpointer(
            run.lease, starts_purely=is_agent, keeps_results=full_access, is_first_run=run.is_first
        )
        if run.options:
            self.feed.modes.request(run.options.stream_modes, subgraphs=run.options.subgraphs)
        self.feed.modes.epoch = run.lease.epoch
        attempt = {"run_id": run.lease.run_id, "attempt": max(run.attempts, 1 + run.taken_over)}
        self.feed.modes.append("metadata", "metadata", (), json.dumps(attempt).encode())
        self._observer = Observer(services.metrics, run)
        self._draft, self._meter = Draft(), Meter(services.database, run, self._observer)
        self._recorder = Recorder(services, run, self.feed, self._meter, lambda: self._leaving, lambda: self._stopped)
        # Only the work is ever cancelled, so the ending is always recorded and announced.
        self._work = asyncio.create_task(self._attempt(), context=self._observer.context())
        self.task = asyncio.create_task(self._conclude(), context=self._observer.context())

    def cancel(self) -> None:
        """End the run, and kill its commands."""
        self._stop(Cancelled())

    def hand_over(self) -> None:
        """Stop working on the run. It stays in flight, and its commands go on, for the next owner."""
        self._leaving = True
        self._stop(Detached("handover"))

    def hand_over_after_step(self) -> None:
        """The same, once the calls in flight have returned."""
        self._control.request_drain()

    async def anchor(self) -> StateSnapshot | None:
        """The state that the feed's events follow on from."""
        await self._begun.wait()
        return self._found or await read_before(self._services, self.run)

    def _waits_for_database(self) -> bool:
        """A cancel must not wait to kill its commands, but does wait to keep the user's message."""
        return self._stopped is None or (self._keeping_input and not self._leaving)

    def _stop(self, ending: Cancelled | Detached) -> None:
        if self._stopped is None:
            self._stopped = ending
            self._work.cancel()

    async def _attempt(self) -> Ending:
        run, services = self.run, self._patient
        if run.attempts > MAX_ATTEMPTS:
            return Failed(f"The run was given up: the server died {MAX_ATTEMPTS} times at the same step of it.")
        if (program := self._program) is None:
            return Failed(f"The run could not go on: the app no longer has the route {run.route}.")
        if run.taken_over and not program.checkpointed:
            return Failed(
                f"The server stopped during the run. {run.route} keeps no checkpoints, so it was not run again, "
                "and may have done part of its work. Check that before you send the request again."
            )
        if run.only_updates:
            self._begun.set()
            async with opened_for(services, program, run, self._checkpointer, only_updates=True) as made:
                return await update_state(made, run, self._checkpointer)
        if program.may_use_workspace and not run.taken_over:
            self._workspace.open_ahead(only_existing=True)
        await self._keep_grants()
        context = self._context(program)
        # Outermost, so that a graph's factory has the run's context too.
        with program.around(context):
            async with opened_for(services, program, run, self._checkpointer, only_updates=False) as made:
                ending = await self._take_turn(made, context)
                # Its clean-up may take any time.
                if program.factory:
                    await self._checkpointer.store_last()
        # An agent is told with a tool's result. Other routes have no model to tell, but they have a client.
        if program.route.kind != "agent" and (reason := self._workspace.report_loss()):
            self.feed.publish(WorkspaceReset(reason))
        # What is left to do may take any time, or count on the whole turn being stored.
        if self._workspace.has_work_left or keeps_episodes(services, run):
            await self._checkpointer.store_last()
        await self._workspace.forget_reported_loss()
        # Here too, where a cancel still counts: it ends the tries of these writes, so the run must not complete.
        await self._behind.flush()
        return ending

    async def _keep_grants(self) -> None:
        """Give the app's own store what the run's answers grant. Not after a takeover: it may have been revoked."""
        run, grants = self.run, self._patient.grants
        if run.resumption and not run.taken_over and isinstance(grants, OwnGrants):
            for gate, pattern in run.resumption.own_grants:
                await grants.add(run.lease, run.caller.tenant, gate, pattern)

    def _context(self, program: Program) -> RunContext:
        run, services, resumption = self.run, self._services, self.run.resumption
        params = resumption.params if resumption else program.route.params_in(run.input)
        decisions = resumption.decisions if resumption else {}
        return RunContext(
            run.lease.thread_id,
            run.lease.run_id,
            params,
            self._workspace,
            services.redact,
            Gate(services.policy, self._patient.grants, run.caller.tenant, decisions, can_pause=program.checkpointed),
            run.caller,
            self._memory,
            services.metrics,
            run.follows_failure,
            is_watched=self.feed.is_watched,
            requested_context=requested_context(program, run.options),
            key_salt=resumption.key_salt if resumption else "",
            takes_taps=program.route.kind == "agent",
        )

    async def _take_turn(self, program: Program, context: RunContext) -> Completed | Parked | Failed:
        run, checkpointer = self.run, self._checkpointer
        if not await branch(self._database, program, run, checkpointer):
            return Failed("The checkpoint to branch from has left the thread's history while the run was queued.")
        if run.taken_over or run.resumption or run.from_checkpoint:
            self._found = await read_with(program, config_of(program, run)) if program.checkpointed else None
        self._begun.set()
        ending = await take_turn(
            program, run, checkpointer, context, self.feed, self._control, self._callbacks(), self._draft
        )
        if not program.checkpointed:
            self._output = checkpointer.codec.pack(ending.output)
        return ending

    def _callbacks(self) -> list[BaseCallbackHandler]:
        limits, observer = self._services.app.config.server.limits, self._observer
        if not (limits.tokens_per_run or limits.tokens_per_caller_per_day):
            return [observer]
        return [observer, Budget(limits, self._database, self.run.caller.payer, observer, self._meter)]

    async def _conclude(self) -> None:
        while not self._work.done():
            await asyncio.wait([self._work], timeout=_USAGE_SECONDS)
            if not self._work.done():
                await self._meter.save()
        self._observer.stop()
        ending = self._ending()
        try:
            await self._workspace.stop_ahead(at_once=isinstance(ending, Cancelled | Detached))
            if isinstance(ending, Detached):
                await self._meter.save()
            else:
                ending = replace(ending, usage=self._observer.usage)
            if isinstance(ending, Failed | Cancelled):
                await self._workspace.kill_commands()
            if isinstance(ending, Cancelled):
                await self._keep_unsaved()
            await record_episode(self._patient, self._memory, self.run, ending, self.started_at)
        finally:
            finished = None
            try:
                await self._behind.flush()
                ending, finished = await self._recorder.record(ending, self._output, self._checkpointer.last.unstored)
                self.has_successor = bool(finished and finished.has_successor)
            except LeaseLost:
                ending = self._stopped or Detached("handover")
            finally:
                self.feed.end(ending)
                self._begun.set()
                # After the viewers that this has woken, who are waiting for the ending.
                asyncio.get_running_loop().call_soon(self._observer.end, ending)
            if finished is None:
                await self._meter.charge_unsaved()

    async def _keep_unsaved(self) -> None:
        """Store what a cancel would otherwise lose: the run's input, or the reply that was being written."""
        if (program := self._program) is None or not program.checkpointed or self.run.only_updates:
            return
        self._keeping_input = True
        await self._database.settle()
        try:
            run, checkpointer = self.run, self._checkpointer
            async with opened_for(self._services, program, run, checkpointer, only_updates=True) as made:
                # One that has no input and never began must leave the thread on its old branch.
                if regenerates(made, run) or await branch(self._database, made, run, checkpointer):
                    await keep_input(made, run, checkpointer)
                    await self._draft.keep(made, checkpointer, config_of(made, run))
        except LeaseLost:
            return
        except Exception as error:  # noqa: BLE001 - a graph's reducer may raise anything, and the run must end even so
            log.warning("A cancelled run's input or reply was not kept: %s", self._services.redact.describe(error))

    def _ending(self) -> Ending:
        if self._work.cancelled():
            return self._stopped or Failed("The run was cancelled from within.")
        if (error := self._work.exception()) is None:
            return self._work.result()
        if self._stopped or isinstance(error, LeaseLost | GraphDrained):
            return self._stopped or Detached("handover")
        cause = error.__cause__ or error if isinstance(error, InputRefused) else error
        text, stop_reason = self._explain(cause), cause.reason if isinstance(cause, Stopped) else None
        # A resumed turn has done work in its earlier runs, so there is nothing to withdraw.
        if withdrawn := isinstance(error, InputRefused) and not self.run.resumption:
            text = f"{text.rstrip('.')}. The turn's input was not kept. Correct it and send it again."
        return Failed(text, withdrawn or self.run.only_updates, stop_reason)

    def _explain(self, error: BaseException) -> str:
        described, foreseen = self._services.redact.describe(error), True
        match error:
            case DatabaseUnavailable() | CannotPause() | NoScope():
                described = str(error)
            case GraphRecursionError() if self._program and self._program.full_access:
                pass
            case InvalidUpdateError() if self.run.only_updates:
                pass
            case GraphRecursionError():
                limit = step_limit(self._services.programs[self.run.route].route)
                described = f"The run reached its limit of {limit} steps. Send another message to go on."
            case _ if explained := explain(error, self._services.redact.describe):
                described = explained
            case _:
                foreseen = False
        log.warning("%s", described, exc_info=None if foreseen else error)
        return described
