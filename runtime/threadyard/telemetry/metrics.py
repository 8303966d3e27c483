"""A replica's Prometheus metrics. Every label takes its values from the app's code, never from a request."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

RUN_OUTCOMES = ("completed", "parked", "failed", "cancelled", "handed_over")
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.responses = self._counter("http_responses", "Answers to clients, probes aside.", "status")
        self.runs = self._counter("runs", "Runs that ended on this replica.", "route", "outcome")
        self.runs_in_flight = self._gauge("runs_in_flight", "Runs that this replica holds.")
        self.runs_limit = self._gauge("runs_limit", "The most runs that this replica takes.")
        self.run_seconds = self._timer("run", "How long a run was on this replica.", "route")
        self.first_token_seconds = self._timer("first_token", "From a run's start to a model's first token.", "route")
        self.model_seconds = self._timer("model_call", "Each attempt at a model call.", "model", "outcome")
        self.tokens = self._counter("model_tokens", "Tokens, as the provider counts them.", "model", "direction")
        self.tool_seconds = self._timer("tool_call", "Tool calls.", "tool", "outcome")
        self.sandbox_seconds = self._timer("sandbox", "Opening a sandbox, or a command in it.", "operation", "outcome")
        self.early_sleeps = self._counter("sandbox_early_sleeps", "Idle sandboxes put to sleep for another.", "limit")
        self.forwards = self._counter("forwards", "Requests sent on to a thread's owner.", "outcome")
        self.takeovers = self._counter("takeovers", "Runs taken up after their replica stopped or died.")

    def start_at_zero(self, routes: Iterable[str]) -> None:
        """Create each series at zero.

        Prometheus sees no increase in a series that is born with its first event, so no alert would fire.
        """
        for route in routes:
            for outcome in RUN_OUTCOMES:
                self.runs.labels(route, outcome)
        for outcome in ("ok", "error"):
            self.forwards.labels(outcome)
            self.sandbox_seconds.labels("open", outcome)
        for limit in ("quota", "caller"):
            self.early_sleeps.labels(limit)
        for status in ("200", "500", "503"):
            self.responses.labels(status)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"threadyard_{name}", about, labels, registry=self.registry)

    def _gauge(self, name: str, about: str) -> Gauge:
        return Gauge(f"threadyard_{name}", about, registry=self.registry)

    def _timer(self, name: str, about: str, *labels: str) -> Histogram:
        return Histogram(f"threadyard_{name}_seconds", about, labels, buckets=_SECONDS, registry=self.registry)
