import copy

import pytest

from tests.operator.objects import make
from threadyard_operator.apps import namespace
from threadyard_operator.control.drift import is_current, stamped
from threadyard_operator.control.kinds import POLICIES, QUOTAS


def stored(kind, manifest, **spec):
    manifest = copy.deepcopy(manifest)
    return make(kind, metadata=manifest["metadata"], spec=spec)


def quota(**hard):
    return stamped(QUOTAS.manifest({"name": "q"}, spec={"hard": hard}))


def test_the_servers_spelling_and_defaults_are_not_drift():
    wanted = quota(cpu="0.5", pods="10000")
    assert is_current(stored(QUOTAS, wanted, hard={"cpu": "500m", "pods": "10k"}, scopes=["x"]), wanted)
    assert not is_current(stored(QUOTAS, wanted, hard={"cpu": "5", "pods": "10k"}), wanted)


def test_a_field_taken_out_of_the_manifest_is_drift():
    before = quota(cpu="1", pods="1")
    assert not is_current(stored(QUOTAS, before, **before["spec"]), quota(cpu="1"))


@pytest.mark.parametrize("edit", [{"egress": [{}]}, {"podSelector": {"matchLabels": {"a": "b"}}}, {"policyTypes": []}])
def test_anything_added_to_a_policy_is_drift(edit):
    wanted = stamped(namespace.default_deny("ns"))
    spec = {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}
    assert is_current(stored(POLICIES, wanted, **spec), wanted)
    assert not is_current(stored(POLICIES, wanted, **spec | edit), wanted)
