from datetime import timedelta

import pytest

from tests.operator.objects import T0, make
from threadyard_operator.control import labels
from threadyard_operator.control.kinds import APPS, CRDS, NAMESPACES
from threadyard_operator.namespaces.naming import sandbox_namespace
from threadyard_operator.namespaces.state import state_of


def app(namespace="team", name="coder"):
    return make(APPS, name, metadata={"namespace": namespace}, spec={"image": "i"})


def test_apps_whose_names_run_together_get_different_namespaces():
    names = {sandbox_namespace(app(*pair)) for pair in [("a-b", "c"), ("a", "b-c"), ("n" * 63, "a"), ("n" * 63, "b")]}
    assert len(names) == 4
    assert max(map(len, names)) <= 63


def left_behind(policy="Delete", uid="ns-1", retention="1h", marked_for="team/coder"):
    records = {labels.APP: marked_for, labels.DELETION_POLICY: policy, labels.RETENTION: retention}
    metadata = {
        "labels": {labels.SANDBOXES: "owned"},
        "annotations": records | {labels.RECORDED_FOR: "team/coder crd-1/ns-1"},
    }
    return make(NAMESPACES, sandbox_namespace(app()), uid=uid, metadata=metadata)


@pytest.mark.parametrize(
    ("namespace", "crd", "purging"),
    [
        pytest.param(left_behind(), make(CRDS, uid="crd-1"), True, id="the app alone was deleted"),
        pytest.param(left_behind("Retain"), make(CRDS, uid="crd-1"), False, id="Retain"),
        pytest.param(left_behind(), make(CRDS, uid="crd-1", metadata={"deletionTimestamp": T0}), False, id="CRD going"),
        pytest.param(left_behind(), None, False, id="CRD gone"),
        pytest.param(left_behind(), make(CRDS, uid="crd-2"), False, id="CRD installed again"),
        pytest.param(left_behind(uid="ns-2"), make(CRDS, uid="crd-1"), False, id="namespace restored"),
        pytest.param(left_behind(marked_for="team/typo"), make(CRDS, uid="crd-1"), False, id="offered to another"),
    ],
)
def test_workspaces_are_purged_only_when_the_app_itself_was_deleted(namespace, crd, purging):
    assert state_of(namespace, None, crd).purging == purging
    assert not state_of(namespace, app(), crd).purging


def test_an_app_last_seen_with_retain_is_spared_whatever_was_recorded():
    last = make(APPS, spec={"image": "i", "deletionPolicy": "Retain", "sandbox": {"retention": "forever"}})
    ns_state = state_of(left_behind(), None, make(CRDS, uid="crd-1"), last)
    assert (ns_state.purging, ns_state.retention) == (False, "forever")


def test_a_retention_that_cannot_be_read_or_is_another_apps_keeps_everything():
    assert state_of(left_behind(marked_for="team/typo"), None, None).retention == "forever"
    assert state_of(left_behind(retention="soon"), None, None).retention == "forever"
    assert state_of(left_behind(retention="0s"), None, None).retention == timedelta(0)
