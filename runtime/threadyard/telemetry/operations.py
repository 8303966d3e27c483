"""One piece of work, as both a span and a measurement. With no tracer provider, the span does nothing."""

import asyncio
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Self

from opentelemetry import context, trace
from opentelemetry.trace import SpanKind, StatusCode
from prometheus_client import Histogram

Report = Callable[[str, float], None]
"""Given the outcome and the seconds taken."""

_tracer = trace.get_tracer("threadyard")


def timed_by(histogram: Histogram, subject: str) -> Report:
    return lambda outcome, seconds: histogram.labels(subject, outcome).observe(seconds)


class Operation:
    """A timed piece of work, with its span.

    It begins when it is made. As a context manager it is the parent of the spans within, and ends by itself.
    """

    def __init__(
        self, name: str, report: Report, attributes: Mapping[str, str] | None = None, kind: SpanKind = SpanKind.INTERNAL
    ) -> None:
        self.span = _tracer.start_span(name, kind=kind, attributes=attributes)
        self.outcome = "ok"
        self._report = report
        self._began = perf_counter()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._began

    def end(self, error: BaseException | None = None) -> None:
        if error and self.outcome == "ok":
            self.outcome = "cancelled" if isinstance(error, asyncio.CancelledError) else "error"
        if self.outcome in ("error", "failed"):
            self.span.set_status(StatusCode.ERROR)
            # Not the error's text, which may quote a secret or a user.
            self.span.set_attribute("error.type", type(error).__name__ if error else "_OTHER")
        self.span.set_attribute("threadyard.outcome", self.outcome)
        self.span.end()
        self._report(self.outcome, self.seconds)

    def __enter__(self) -> Self:
        self._outer = context.attach(trace.set_span_in_context(self.span))
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        context.detach(self._outer)
        self.end(error)
