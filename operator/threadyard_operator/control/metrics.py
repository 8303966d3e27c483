"""The operator's Prometheus metrics. No label holds a thread's name."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_START_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.leader = Gauge("threadyard_operator_leader", "1 on the replica that holds the Lease.", registry=registry)
        self.queue_depth = Gauge("threadyard_operator_queue_depth", "Keys waiting for a worker.", registry=registry)
        self.reconciles = Counter(
            "threadyard_operator_reconciles", "Reconciles, by outcome.", ["controller", "result"], registry=registry
        )
        self.reconcile_seconds = Histogram(
            "threadyard_operator_reconcile_seconds", "How long a reconcile took.", ["controller"], registry=registry
        )
        self.starts = Counter(
            "threadyard_sandbox_claims", "Sandboxes started: warm, cold or wake.", ["start"], registry=registry
        )
        self.start_seconds = Histogram(
            "threadyard_sandbox_claim_seconds",
            "From the operator seeing a claim until the sandbox is Running.",
            ["start"],
            buckets=_START_BUCKETS,
            registry=registry,
        )
        self.reaped = Counter(
            "threadyard_workspaces_reaped",
            "Workspaces that the reaper deleted, or in a dry run would have.",
            ["cause", "dry_run"],
            registry=registry,
        )
        self.policy_enforced = Gauge(
            "threadyard_network_policy_enforced", "1 if the canary saw a NetworkPolicy enforced.", registry=registry
        )
        # Prometheus sees no increase in a series that is born with its first event.
        for start in ("warm", "cold", "wake"):
            self.starts.labels(start)
            self.start_seconds.labels(start)
