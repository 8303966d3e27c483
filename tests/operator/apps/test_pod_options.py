"""What `spec.runtime` makes of the runtime's Pods. The cluster tests run them."""

from datetime import timedelta

import pytest
from pydantic import ValidationError

from kind.standins.rules import selects
from tests.operator.objects import T0, make, settings
from tests.operator.runtime_examples import APART, OVERVIEW
from threadyard.specs.agentapp import Check
from threadyard.specs.runtime import Runtime
from threadyard_operator.apps import check_pods, runtime, verdicts
from threadyard_operator.apps.guards import allowed_budget
from threadyard_operator.apps.reconcile import violations
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import APPS, PODS

POSTGRES = {"postgres": {"urlFrom": {"name": "database", "key": "url"}}}
CONFIG = {"metadata": {"name": "a-config"}, "data": {}}
REQUIRED, PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))
CLAIM = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
ATTEMPT = Check(subject="s", result="Pending", attempts=1, checked_at=T0)


def app_with(options=None, **spec):
    return make(APPS, spec={"image": "i", "runtime": options or {}} | spec)


def deployment(app, *, cluster_ids=False):
    chosen = settings().model_copy(update={"cluster_assigns_ids": cluster_ids})
    return runtime.deployment(app, app.spec, CONFIG, chosen, on_sqlite=False)


def pod_of(app, **options):
    return deployment(app, **options)["spec"]["template"]["spec"]


def check_of(app):
    return check_pods.runtime_check(app, app.spec, deployment(app), {"data": {"a": "b"}}, [], "s")


def on_nodes(key):
    return {"matchExpressions": [{"key": key, "operator": "Exists"}]}


def among_pods(key="kubernetes.io/hostname", **labels):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}}


def spread_over(key):
    return {"topologyKey": key, "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}


@pytest.mark.parametrize(
    ("spec", "cluster_ids", "released"),
    [
        ({}, False, "371376f9a277a161"),
        ({}, True, "405bba83ee240999"),
        ({"storage": POSTGRES, "replicas": 3}, False, "619bbc5737f1d048"),
        ({"storage": POSTGRES, "replicas": 3}, True, "5a83baec0dca82d9"),
    ],
)
def test_an_app_that_sets_nothing_keeps_the_released_deployment_so_an_upgrade_restarts_nothing(
    spec, cluster_ids, released
):
    for options in ({}, {"networkPolicy": {}, "disruptionBudget": {"enabled": False}, "securityContext": {}}):
        assert digest(deployment(app_with(options, **spec), cluster_ids=cluster_ids)) == released


@pytest.mark.parametrize("example", [OVERVIEW, APART])
def test_the_manuals_examples_are_within_the_default_caps(example):
    app = app_with(example)
    assert list(violations(app.spec, settings())) == []
    assert pod_of(app)["affinity"] == example["affinity"]


@pytest.mark.parametrize(
    ("options", "cap"),
    [
        ({"securityContext": {"runAsUser": 0}}, "root"),
        ({"securityContext": {"runAsNonRoot": False}}, "root"),
        ({"securityContext": {"allowPrivilegeEscalation": True}}, "root"),
        ({"securityContext": {"capabilities": {"add": ["CHOWN"]}}}, "root"),
        ({"securityContext": {"seccompProfile": {"type": "Localhost", "localhostProfile": "lax"}}}, "root"),
        ({"securityContext": {"appArmorProfile": {"type": "Localhost", "localhostProfile": "lax"}}}, "root"),
        ({"annotations": {"container.apparmor.security.beta.kubernetes.io/runtime": "unconfined"}}, "root"),
        ({"volumes": [{"name": "v", "csi": {"driver": "x"}}]}, "csiDrivers"),
        ({"disruptionBudget": {"maxUnavailable": 0}}, "blockDrains"),
        ({"disruptionBudget": {"maxUnavailable": "0%"}}, "blockDrains"),
        ({"disruptionBudget": {"minAvailable": "100%"}}, "blockDrains"),
        ({"disruptionBudget": {"unhealthyPodEvictionPolicy": "IfHealthyBudget"}}, "blockDrains"),
        ({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [on_nodes("x")]}}}}, "nodeSelectorKeys"),
        ({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": on_nodes("x")}]}}}, "nodeSelectorKeys"),
        ({"affinity": {"podAffinity": {REQUIRED: [among_pods("x")]}}}, "nodeSelectorKeys"),
        (
            {"affinity": {"podAntiAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": among_pods("x")}]}}},
            "nodeSelectorKeys",
        ),
        ({"topologySpreadConstraints": [spread_over("x")]}, "nodeSelectorKeys"),
    ],
)
def test_what_needs_a_cap_is_refused_by_name_until_the_cap_allows_it(options, cap):
    spec = app_with(options).spec
    (found,) = violations(spec, settings())
    assert found.startswith(f"spec.runtime.{next(iter(options))}")
    assert found.endswith(f"caps.{cap}")
    assert list(violations(spec, settings({cap: True if cap in ("root", "blockDrains") else ["x"]}))) == []


@pytest.mark.parametrize(
    ("least", "replicas", "spares_one"),
    [(0, 0, True), (1, 1, False), (1, 2, True), (9, 2, False), ("51%", 2, False), ("50%", 2, True)],
)
def test_a_minimum_that_spares_no_replica_gives_way_and_does_not_stop_the_app(least, replicas, spares_one):
    spec = app_with({"disruptionBudget": {"minAvailable": least}}, storage=POSTGRES, replicas=replicas).spec
    assert list(violations(spec, settings())) == []
    assert allowed_budget(spec, settings().caps).min_available == (least if spares_one else None)
    assert allowed_budget(spec, settings({"blockDrains": True}).caps).min_available == least


@pytest.mark.parametrize(
    "options",
    [
        {"volumes": [{"name": "node", "hostPath": {"path": "/"}}]},
        {"securityContext": {"privileged": True}},
        {"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}},
        {"securityContext": {"seccompProfile": {"type": "Unconfined"}}},
        {"affinity": {"podAntiAffinity": {REQUIRED: [among_pods() | {"namespaceSelector": {}}]}}},
        {"affinity": {"podAntiAffinity": {REQUIRED: [among_pods() | {"namespaces": ["theirs"]}]}}},
    ],
)
def test_no_cap_lets_a_runtime_reach_into_the_node_or_other_namespaces(options):
    with pytest.raises(ValidationError):
        Runtime.model_validate(options)


def test_none_of_the_operators_volumes_and_mounts_can_be_shadowed():
    def is_taken(name="mine", path="/mine"):
        try:
            Runtime.model_validate({"volumeMounts": [{"name": name, "mountPath": path}]})
        except ValidationError:
            return True
        return False

    for mount in pod_of(app_with())["containers"][0]["volumeMounts"]:
        path = mount["mountPath"]
        spellings = [path, f"{path}/", f"/{path}", f"/x/..{path}", f"/.{path}", path[1:], path.rpartition("/")[0] + "/"]
        assert is_taken(name=mount["name"])
        assert [each for each in spellings if not is_taken(path=each)] == []
    assert is_taken(path="/etc/threadyard/auth/token")
    assert is_taken(path="/var/run/secrets/kubernetes.io/serviceaccount")
    free = ["/etc/ssl/certs/", "/etc/threadyard-extra", "/tmp/cache", "/dev/shm", "/var/run/secrets/tokens", "/a/.b"]
    assert [each for each in free if is_taken(path=each)] == []


def test_a_security_context_changes_only_what_it_names_and_outlasts_the_clusters_choice_of_ids():
    context = {"runAsUser": 1000, "capabilities": {"add": ["CHOWN"]}, "readOnlyRootFilesystem": False}
    pod = pod_of(app_with({"securityContext": context}), cluster_ids=True)
    assert pod["securityContext"] == {
        "runAsUser": 1000,
        "runAsNonRoot": True,
        "fsGroupChangePolicy": "Always",
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    assert pod["containers"][0]["securityContext"] == {
        "readOnlyRootFilesystem": False,
        "allowPrivilegeEscalation": False,
        "capabilities": {"add": ["CHOWN"], "drop": ["ALL"]},
    }
    assert pod_of(app_with({"securityContext": {"runAsUser": 0}}))["securityContext"]["runAsNonRoot"] is False


def test_a_spread_replaces_the_default_and_counts_the_runtimes_pods():
    def spread(constraints):
        pod = pod_of(app_with({"topologySpreadConstraints": constraints}, storage=POSTGRES))
        return pod["topologySpreadConstraints"]

    (only,) = spread([spread_over("topology.kubernetes.io/zone")])
    assert (only["maxSkew"], only["labelSelector"]["matchLabels"]["threadyard.dev/app"]) == (2, "a")
    assert spread([]) == []


def test_a_lone_replica_lets_go_of_its_claim_before_the_next_starts():
    apps = [app_with({"volumes": [CLAIM]}, storage=POSTGRES, replicas=replicas) for replicas in (1, 2)]
    assert [deployment(app)["spec"]["strategy"]["type"] for app in apps] == ["Recreate", "RollingUpdate"]


def test_the_check_has_the_runtimes_volumes_user_and_nodes_and_finds_a_place_beside_its_replicas():
    nodes = {REQUIRED: {"nodeSelectorTerms": [on_nodes("kubernetes.io/os")]}}
    options = {
        "labels": {"team": "x"},
        "securityContext": {"runAsUser": 7},
        "volumes": [CLAIM],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "affinity": {"nodeAffinity": nodes, "podAntiAffinity": {REQUIRED: [among_pods(team="x")]}},
    }
    app = app_with(options)
    check, replica = check_of(app).pod(1), deployment(app)["spec"]["template"]
    spec = check["spec"]
    assert CLAIM in spec["volumes"]
    assert {each["name"] for each in spec["containers"][0]["volumeMounts"]} == {v["name"] for v in spec["volumes"]}
    assert spec["securityContext"] == replica["spec"]["securityContext"]
    assert (spec["affinity"]["nodeAffinity"], "podAntiAffinity" in spec["affinity"]) == (nodes, False)

    (near,) = spec["affinity"]["podAffinity"][PREFERRED]
    (apart,) = replica["spec"]["affinity"]["podAntiAffinity"][REQUIRED]
    assert selects(near["podAffinityTerm"]["labelSelector"], replica["metadata"]["labels"])
    assert [selects(apart["labelSelector"], pod["metadata"]["labels"]) for pod in (replica, check)] == [True, False]


def test_a_volume_whose_secret_is_missing_holds_a_change_back_and_a_claim_on_another_node_does_not():
    unmounted = {"conditions": [{"type": "PodReadyToStartContainers", "status": "False"}]}
    pod, late = make(PODS, spec={"nodeName": "n"}, status=unmounted), T0 + timedelta(seconds=check_pods.TIME_LIMIT)
    secret, claim = (
        verdicts.verdict(pod, "c", ATTEMPT, late, sourced_volumes=check_of(app_with({"volumes": [it]})).sourced_volumes)
        for it in ({"name": "keys", "secret": {"secretName": "typo"}}, CLAIM)
    )
    assert (secret.result, claim.result) == ("Failed", "Skipped")
    assert "keys" in secret.message


def test_a_check_is_skipped_at_once_if_a_replica_has_a_claim_that_only_one_pod_may_have():
    message = (
        "0/1 nodes are available: 1 node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
        "already in-use by another pod."
    )
    pod = make(PODS, status={"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]})
    assert verdicts.verdict(pod, "c", ATTEMPT, T0 + timedelta(seconds=10)).result == "Skipped"
