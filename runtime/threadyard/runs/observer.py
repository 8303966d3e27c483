"""Report a run and its model calls to the metrics, the trace and the log."""

import asyncio
import contextvars
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, UsageMetadata
from langchain_core.outputs import ChatGeneration, LLMResult
from opentelemetry import context, trace
from opentelemetry.trace import SpanKind

from threadyard.agents.models.taps import Tap, TapHandler
from threadyard.runs.estimates import Exchange
from threadyard.runs.events.endings import Cancelled, Completed, Detached, Ending, Failed, Parked
from threadyard.storage.runs import Run
from threadyard.storage.usage import NOTHING, Usage
from threadyard.telemetry.logs import SUBJECT, Subject
from threadyard.telemetry.metrics import RUN_OUTCOMES, Metrics
from threadyard.telemetry.operations import Operation, timed_by

log = logging.getLogger(__name__)

_MOST_TOKENS = 10**9
_OUTCOMES = dict(zip((Completed, Parked, Failed, Cancelled, Detached), RUN_OUTCOMES, strict=True))


class _Call(NamedTuple):
    model: str
    operation: Operation
    exchange: Exchange


class Observer(TapHandler):
    """As a callback it sees every chat model in the run: a subagent's, a raw graph's, or one that a tool calls."""

    # Otherwise each token would make a trip to a worker thread.
    run_inline = True
    ignore_chain = ignore_agent = ignore_retriever = ignore_custom_event = True

    def __init__(self, metrics: Metrics, run: Run) -> None:
        self._metrics = metrics
        self.usage = run.usage
        self.estimated = NOTHING
        """For the calls that reported no usage. Budgets and the ledger count it, and the run's own usage does not."""
        self.has_stopped = False
        self._subject = Subject(run.lease.thread_id, run.lease.run_id, run.route)
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": run.route,
            "gen_ai.conversation.id": run.lease.thread_id,
            "threadyard.run.id": run.lease.run_id,
        }
        self._run = Operation(f"invoke_agent {run.route}", self._report, attributes)
        self._calls: dict[UUID, _Call] = {}
        # A run that goes on with a turn may begin with a tool, whose time is not the model's.
        self._has_token = run.taken_over or run.resumption is not None
        if run.taken_over:
            metrics.takeovers.inc()
            self._run.span.set_attribute("threadyard.run.taken_over", True)
            self.context().run(log.info, "Taking over the run")

    def context(self) -> contextvars.Context:
        """For a task whose spans and log lines are the run's."""
        made = contextvars.copy_context()
        made.run(SUBJECT.set, self._subject)
        made.run(lambda: context.attach(trace.set_span_in_context(self._run.span)))
        return made

    def stop(self) -> None:
        """The run's work is over. A call in a thread, or in a stream that was dropped, has not reported its end."""
        self.has_stopped = True
        for call_id in list(self._calls):
            self.on_llm_error(asyncio.CancelledError(), run_id=call_id)

    def end(self, ending: Ending) -> None:
        self.stop()
        self._run.outcome = _OUTCOMES[type(ending)]
        self._run.end()

    def _report(self, outcome: str, seconds: float) -> None:
        self._metrics.runs.labels(self._subject.route, outcome).inc()
        self._metrics.run_seconds.labels(self._subject.route).observe(seconds)
        log.info("Run %s after %.2f s", outcome.replace("_", " "), seconds)

    def on_chat_model_start(
        self,
        serialized: object,
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        metadata: Mapping[str, Any] | None = None,
        **details: Any,
    ) -> None:
        model, provider = (str((metadata or {}).get(key) or "unknown") for key in ("ls_model_name", "ls_provider"))
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": model}
        report = timed_by(self._metrics.model_seconds, model)
        exchange = Exchange(messages[0], (details.get("invocation_params") or {}).get("tools"))
        self._calls[run_id] = _Call(model, Operation(f"chat {model}", report, attributes, SpanKind.CLIENT), exchange)

    def never_made(self, call_id: UUID) -> None:
        """A call that was refused before it was sent gets no span and no measurement."""
        self._calls.pop(call_id, None)

    def on_llm_new_token(self, *_: Any, run_id: UUID, chunk: object = None, **__: Any) -> None:
        if isinstance(chunk, ChatGeneration) and (call := self._calls.get(run_id)):
            call.exchange.pieces.append(chunk.message)
        self._note_first_token()

    def on_tap(self, tap: Tap, run_id: UUID) -> None:
        tap.on_first = self._note_first_token
        if call := self._calls.get(run_id):
            call.exchange.tap = tap

    def _note_first_token(self) -> None:
        if not self._has_token:
            self._has_token = True
            self._metrics.first_token_seconds.labels(self._subject.route).observe(self._run.seconds)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **__: Any) -> None:
        if not (known := self._calls.pop(run_id, None)):
            return
        model, call, exchange = known
        # A model that does not stream gives its first token with its last.
        self._note_first_token()
        match response.generations:
            case [[ChatGeneration(message=AIMessage(usage_metadata=usage)), *_], *_] if usage:
                self.usage += _usage(usage)
                for direction, count in (("input", usage["input_tokens"]), ("output", usage["output_tokens"])):
                    self._metrics.tokens.labels(model, direction).inc(max(count, 0))
                    call.span.set_attribute(f"gen_ai.usage.{direction}_tokens", count)
            case [[ChatGeneration(message=reply), *_], *_]:
                self.estimated += exchange.estimate(reply)
        call.end()

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if known := self._calls.pop(run_id, None):
            known.operation.end(error)
            # A call that failed before any answer is not billed. One that we gave up may be.
            if known.exchange.has_answer or not isinstance(error, Exception):
                self.estimated += known.exchange.estimate()


def _usage(counted: UsageMetadata) -> Usage:
    def detail(details: Mapping[str, Any] | None, name: str) -> int:
        # LangChain puts OpenAI's service tier before the name.
        return max((count or 0 for key, count in (details or {}).items() if key.endswith(name)), default=0)

    counts = (
        counted["input_tokens"],
        detail(counted.get("input_token_details"), "cache_read"),
        counted["output_tokens"],
        detail(counted.get("output_token_details"), "reasoning"),
    )
    # A server can report any number, and one that the database cannot hold would stop the run from ending.
    return Usage(*(min(max(count, 0), _MOST_TOKENS) for count in counts))
