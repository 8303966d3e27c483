from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.operator.objects import T0, make
from threadyard.specs.sandboxthread import Phase, SandboxThreadSpec, SandboxThreadStatus
from threadyard_operator.control import labels
from threadyard_operator.control.kinds import PVCS, THREADS
from threadyard_operator.namespaces.state import NamespaceState
from threadyard_operator.sandboxes.lifecycle import Fate, decide, restored_at
from threadyard_operator.sandboxes.reaper import orphan_time_left

HOUR = timedelta(hours=1)
hours = st.sampled_from([0, 1, 2, 5, 30]).map(lambda count: count * HOUR)
retentions = hours | st.just("forever")


class Lifecycle(RuleBasedStateMachine):
    """A user, a clock and an operator that may be down for any time, or act on what it read a while ago."""

    def __init__(self):
        super().__init__()
        self.now = T0
        self.ns_state = NamespaceState("app", 2 * HOUR)
        self.spec = SandboxThreadSpec(thread_id="t", active_until=T0 + HOUR)
        self.status = SandboxThreadStatus()
        self.read = None
        # The last moment at which a command could have run.
        self.last_use = T0

    @rule(span=hours)
    def time_passes(self, span):
        self.now += span
        if self.status.phase == Phase.RUNNING:
            self.last_use = self.now

    @rule(span=hours, backwards=st.booleans())
    def active_until_moves(self, span, backwards):
        self.spec = self.spec.model_copy(update={"active_until": self.now + (-100 * span if backwards else span)})

    @rule(retention=st.none() | retentions)
    def the_threads_retention_changes(self, retention):
        self.spec = self.spec.model_copy(update={"retention": retention})

    @rule(retention=retentions)
    def the_apps_retention_changes(self, retention):
        self.ns_state = replace(self.ns_state, retention=retention)

    @rule()
    def the_operator_reads(self):
        self.read = self.spec, self.status

    @precondition(lambda self: self.read)
    @rule()
    def the_operator_writes(self):
        spec, status = self.read
        if spec is not self.spec or status is not self.status:
            return  # The resourceVersion precondition.
        match decide(spec, status, self.ns_state, self.now).fate:
            case Fate.RUN:
                assert status.phase != Phase.EXPIRED
                self.status, self.last_use = SandboxThreadStatus(phase=Phase.RUNNING), self.now
            case Fate.SLEEP:
                assert spec.active_until <= self.now
                self.status = SandboxThreadStatus(phase=Phase.SUSPENDED, suspended_at=status.suspended_at or self.now)
            case Fate.EXPIRE if status.phase != Phase.EXPIRED:
                retention = self.ns_state.retention if spec.retention is None else spec.retention
                assert status.phase == Phase.SUSPENDED
                assert retention != "forever"
                assert self.now >= max(self.last_use, spec.active_until) + retention
                self.status = status.model_copy(update={"phase": Phase.EXPIRED})

    @rule()
    def the_operator_reconciles(self):
        self.the_operator_reads()
        self.the_operator_writes()

    @invariant()
    def the_fate_changes_exactly_when_the_timer_says(self):
        decision = decide(self.spec, self.status, self.ns_state, self.now)
        if decision.lasts is None:
            assert decide(self.spec, self.status, self.ns_state, self.now + 10_000 * HOUR).fate == decision.fate
        elif decision.lasts > 0:
            before, due = (self.now + timedelta(seconds=decision.lasts - early) for early in (1, 0))
            assert decide(self.spec, self.status, self.ns_state, before).fate == decision.fate
            assert decide(self.spec, self.status, self.ns_state, due).fate != decision.fate


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = settings(derandomize=True, max_examples=150, stateful_step_count=40, deadline=None)


@pytest.mark.parametrize(
    ("annotations", "left"),
    [
        ({labels.ORPHANED_AT: "2030-01-01T01:00:00Z"}, 3 * 3600),
        pytest.param({labels.ORPHANED_AT: "2020-01-01T00:00:00Z"}, 2 * 3600, id="restored with an old mark"),
        ({labels.ORPHANED_AT: "2030-01-01T00:00:00Z", labels.RETENTION: "forever"}, None),
        ({labels.ORPHANED_AT: "yesterday"}, None),
    ],
)
def test_an_orphan_gets_its_whole_retention(annotations, left):
    assert (
        orphan_time_left(make(PVCS, metadata={"annotations": annotations}), NamespaceState("app", 2 * HOUR), T0) == left
    )


@pytest.mark.parametrize("phase", ["Suspended", "Expired"])
@pytest.mark.parametrize(("thread_age", "pvc_age"), [(500, 1), (1, 1.5), (1.5, 1)])
def test_a_restore_in_either_order_starts_a_whole_retention(phase, thread_age, pvc_age):
    long_ago, ns_state = T0 - 400 * HOUR, NamespaceState("app", 2 * HOUR)
    thread = make(
        THREADS,
        metadata={"creationTimestamp": T0 - thread_age * HOUR},
        spec={"threadId": "t", "activeUntil": long_ago},
        status={"phase": phase, "suspendedAt": long_ago},
    )
    restored = restored_at(thread, make(PVCS, metadata={"creationTimestamp": T0 - pvc_age * HOUR}))
    decision = decide(thread.spec, thread.status, ns_state, T0, restored)
    assert (decision.fate, decision.lasts) == (Fate.SLEEP, 3600)
    assert decide(thread.spec, thread.status, ns_state, T0 + HOUR, restored).fate == Fate.EXPIRE


@pytest.mark.parametrize(
    "pvc", [None, {"creationTimestamp": T0 - 2 * HOUR}, {"creationTimestamp": T0, "deletionTimestamp": T0}]
)
def test_nothing_but_a_restored_volume_undoes_an_expiry(pvc):
    thread = make(THREADS, spec={"threadId": "t"}, status={"phase": "Expired", "suspendedAt": T0 - HOUR})
    if pvc and "deletionTimestamp" not in pvc:
        thread = replace(thread, created_at=T0 - 2 * HOUR)
    assert restored_at(thread, pvc and make(PVCS, metadata=pvc)) is None
