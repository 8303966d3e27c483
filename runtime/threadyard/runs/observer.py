"""Report a run and its model calls to the metrics, the trace and the log."""

import asyncio
import contextvars
import logging
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, UsageMetadata
from langchain_core.outputs import ChatGeneration, LLMResult
from opentelemetry import context, trace
from opentelemetry.trace import SpanKind

from threadyard.runs.events.endings import Cancelled, Completed, Detached, Ending, Failed, Parked
from threadyard.storage.runs import Run
from threadyard.storage.usage import Usage
from threadyard.telemetry.logs import SUBJECT, Subject
from threadyard.telemetry.metrics import RUN_OUTCOMES, Metrics
from threadyard.telemetry.operations import Operation, timed_by

log = logging.getLogger(__name__)

_MOST_TOKENS = 10**9
_OUTCOMES = dict(zip((Completed, Parked, Failed, Cancelled, Detached), RUN_OUTCOMES, strict=True))


class Observer(BaseCallbackHandler):
    """As a callback it sees every chat model in the run: a subagent's, a raw graph's, or one that a tool calls."""

    # Otherwise each token would make a trip to a worker thread.
    run_inline = True
    ignore_chain = ignore_agent = ignore_retriever = ignore_custom_event = True

    def __init__(self, metrics: Metrics, run: Run) -> None:
        self._metrics = metrics
        self.usage = run.usage
        self._subject = Subject(run.lease.thread_id, run.lease.run_id, run.route)
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": run.route,
            "gen_ai.conversation.id": run.lease.thread_id,
            "threadyard.run.id": run.lease.run_id,
        }
        self._run = Operation(f"invoke_agent {run.route}", self._report, attributes)
        self._calls: dict[UUID, tuple[str, Operation]] = {}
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

    def end(self, ending: Ending) -> None:
        # LangChain reports no end for a call that is cancelled.
        for call_id in list(self._calls):
            self.on_llm_error(asyncio.CancelledError(), run_id=call_id)
        self._run.outcome = _OUTCOMES[type(ending)]
        self._run.end()

    def _report(self, outcome: str, seconds: float) -> None:
        self._metrics.runs.labels(self._subject.route, outcome).inc()
        self._metrics.run_seconds.labels(self._subject.route).observe(seconds)
        log.info("Run %s after %.2f s", outcome.replace("_", " "), seconds)

    def on_chat_model_start(self, *_: Any, run_id: UUID, metadata: Mapping[str, Any] | None = None, **__: Any) -> None:
        model, provider = (str((metadata or {}).get(key) or "unknown") for key in ("ls_model_name", "ls_provider"))
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": model}
        report = timed_by(self._metrics.model_seconds, model)
        self._calls[run_id] = model, Operation(f"chat {model}", report, attributes, SpanKind.CLIENT)

    def on_llm_new_token(self, *_: Any, **__: Any) -> None:
        if not self._has_token:
            self._has_token = True
            self._metrics.first_token_seconds.labels(self._subject.route).observe(self._run.seconds)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **__: Any) -> None:
        if not (known := self._calls.pop(run_id, None)):
            return
        model, call = known
        # A model that does not stream gives its first token with its last.
        self.on_llm_new_token()
        match response.generations:
            case [[ChatGeneration(message=AIMessage(usage_metadata=usage)), *_], *_] if usage:
                self.usage += _usage(usage)
                for direction, count in (("input", usage["input_tokens"]), ("output", usage["output_tokens"])):
                    self._metrics.tokens.labels(model, direction).inc(max(count, 0))
                    call.span.set_attribute(f"gen_ai.usage.{direction}_tokens", count)
        call.end()

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if known := self._calls.pop(run_id, None):
            known[1].end(error)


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
