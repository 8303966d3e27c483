"""The charts' part in `spec.runtime`."""

from tests.cluster.charts.test_app_chart import SPEC, rendered
from tests.cluster.charts.test_operator_chart import operator_settings
from tests.operator.runtime_examples import OVERVIEW


def test_the_app_chart_passes_the_runtimes_settings_on_with_their_empty_selectors_and_lists():
    for policy in ({}, {"from": [], "metricsFrom": [{"namespaceSelector": {}}]}):
        spec = SPEC | {"runtime": OVERVIEW | {"networkPolicy": policy, "topologySpreadConstraints": []}}
        assert rendered(spec=spec)["AgentApp"]["spec"] == spec


def test_values_reused_from_a_chart_that_lacked_a_cap_allow_nothing_under_it():
    caps = operator_settings("caps.serviceNamespaces=null", "caps.csiDrivers=null").caps
    assert (caps.service_namespaces, caps.csi_drivers) == ((), ())
    assert operator_settings("caps.csiDrivers={a.example.com}").caps.csi_drivers == ("a.example.com",)
