"""Build the objects of an app's egress proxy, in the AgentApp's own namespace, where its Secrets are."""

import json

from threadyard.specs.affinity import SpreadConstraint
from threadyard.specs.egress import Credential, destinations
from threadyard.specs.pod import Placement
from threadyard.specs.runtime import DisruptionBudget
from threadyard.specs.sandbox import Network, Security
from threadyard_operator.control import labels
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import APPS, BUDGETS, DEPLOYMENTS, POLICIES, SERVICES
from threadyard_operator.control.objects import App, Manifest
from threadyard_operator.control.pod_specs import (
    budget_spec,
    container_security,
    placed,
    pod_security,
    spread,
    with_cluster_ids,
)
from threadyard_operator.control.settings import Settings
from threadyard_operator.egress import directory
from threadyard_operator.egress.authority import KEY_AND_CERTIFICATE
from threadyard_operator.network import policies, proxy

CONTAINER = "proxy"
_SECRETS_PATH = "/etc/threadyard/secrets"
# A Service goes on sending to a Pod for a moment after it is deleted. Open connections then have the rest.
_UNLISTING_SECONDS, _GRACE_SECONDS = 2, 30
_RESOURCES = {"requests": {"cpu": "50m", "memory": "96Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
_APART = SpreadConstraint(topology_key="kubernetes.io/hostname", max_skew=1, when_unsatisfiable="ScheduleAnyway")
_OPERATOR = {"app.kubernetes.io/name": "threadyard", "app.kubernetes.io/component": "operator"}


def _metadata(app: App, name: str | None = None) -> Manifest:
    own = {"name": name or proxy.name_of(app), "namespace": app.namespace}
    return own | {"labels": proxy.selector(app.name), "ownerReferences": APPS.owner(app)}


def service(app: App) -> Manifest:
    port = {"name": "proxy", "port": proxy.PORT, "targetPort": proxy.PORT, "protocol": "TCP"}
    return SERVICES.manifest(_metadata(app), spec={"selector": proxy.selector(app.name), "ports": [port]})


def control_service(app: App) -> Manifest:
    port = {"name": "control", "port": proxy.CONTROL_PORT, "targetPort": proxy.CONTROL_PORT, "protocol": "TCP"}
    spec = {"clusterIP": "None", "selector": proxy.selector(app.name), "ports": [port]}
    return SERVICES.manifest(_metadata(app, proxy.control_name_of(app)), spec=spec)


def budget(app: App) -> Manifest:
    return BUDGETS.manifest(_metadata(app), spec=budget_spec(DisruptionBudget(), proxy.selector(app.name)))


def policy(app: App, network: Network, sandbox_ns: str, settings: Settings) -> Manifest:
    """The proxy's own NetworkPolicy, which holds it to the caps whatever its rules say."""
    ingress = [
        {"from": [policies.pods(sandbox_ns, labels.OURS)], "ports": policies.tcp(proxy.PORT)},
        {
            "from": [policies.pods(app.namespace, labels.OURS | {labels.APP: app.name})],
            "ports": policies.tcp(proxy.CONTROL_PORT),
        },
    ]
    ports = sorted({port for host in network.hosts for _, port in destinations(host)})
    # On any port, since a Service may lead to another than its own.
    private = [{"ipBlock": {"cidr": str(cidr)}} for cidr in settings.caps.private_ranges]
    egress = [
        {"to": policies.public_peers(policies.closed_ranges(settings)), "ports": policies.tcp(*ports)},
        {"to": private},
        {"to": [policies.pods(settings.namespace, _OPERATOR)], "ports": policies.tcp(directory.PORT)},
        *policies.service_rules(network, settings),
        *policies.dns_rules(settings),
    ]
    # A rule with no peers would admit everything.
    spec = policies.policy_spec(proxy.selector(app.name), [rule for rule in egress if rule["to"]], ingress)
    return POLICIES.manifest(_metadata(app), spec=spec)


def _file_of(credential: Credential) -> str:
    return digest(credential.value_from.wire())


def configuration(network: Network, settings: Settings, secrets_path: str = _SECRETS_PATH) -> Manifest:
    """What the proxy reads at its start. An author's text is only ever a value in it."""
    credentials = [
        dict(zip(("host", "port"), destinations(each.host)[-1], strict=True))
        | {"header": each.header, "prefix": each.prefix or "", "username": each.username}
        | {"file": f"{secrets_path}/{_file_of(each)}"}
        for each in network.credentials
    ]
    return {
        "address": settings.any_address,
        "port": proxy.PORT,
        "controlPort": proxy.CONTROL_PORT,
        "directory": directory.url(settings),
        "ca": f"{secrets_path}/{KEY_AND_CERTIFICATE}",
        "hosts": sorted({each for host in network.hosts for each in destinations(host)}),
        "credentials": credentials,
        "closed": [str(cidr) for cidr in policies.closed_ranges(settings)],
        "opened": [str(cidr) for cidr in settings.caps.private_ranges],
    }


def _secrets(network: Network, ca_secret: str) -> Manifest:
    # Optional, so that a missing Secret stops the requests to its host and no others.
    sources = {
        _file_of(each): {"name": each.value_from.name, "optional": True}
        | {"items": [{"key": each.value_from.key, "path": _file_of(each)}]}
        for each in network.credentials
    }
    return {"defaultMode": 0o440, "sources": [{"secret": each} for each in ({"name": ca_secret}, *sources.values())]}


def _container(network: Network, more_cas: str, settings: Settings) -> Manifest:
    # In the Pod's own spec, the rules cannot differ from its Secrets, and a change rolls it.
    env = {"THREADYARD_EGRESS": json.dumps(configuration(network, settings)), "THREADYARD_EGRESS_CAS": more_cas}
    probe = {"httpGet": {"path": "/healthz", "port": proxy.CONTROL_PORT}, "timeoutSeconds": 5}
    return {
        "name": CONTAINER,
        "image": settings.egress_image,
        # The kubelet expands $(NAME) and collapses $$.
        "env": [{"name": name, "value": value.replace("$", "$$")} for name, value in env.items() if value],
        "resources": _RESOURCES,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": container_security(Security()),
        "volumeMounts": [
            {"name": "secrets", "mountPath": _SECRETS_PATH, "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
        "startupProbe": probe | {"periodSeconds": 1, "failureThreshold": 120},
        "readinessProbe": probe | {"periodSeconds": 5},
        "livenessProbe": probe | {"periodSeconds": 10, "failureThreshold": 6},
        "lifecycle": {"preStop": {"sleep": {"seconds": _UNLISTING_SECONDS}}},
    }


def deployment(
    app: App, network: Network, placement: Placement, replicas: int, ca_secret: str, more_cas: str, settings: Settings
) -> Manifest:
    selector = {"matchLabels": proxy.selector(app.name)}
    pod = placed(placement, _container(network, more_cas, settings)) | {
        "automountServiceAccountToken": False,
        "securityContext": pod_security(Security()),
        "volumes": [{"name": "secrets", "projected": _secrets(network, ca_secret)}, {"name": "tmp", "emptyDir": {}}],
        "topologySpreadConstraints": [spread(_APART, proxy.selector(app.name))],
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
    }
    # A mesh's sidecar would hide the sandbox's address, and dial for the proxy.
    metadata = {
        "labels": proxy.selector(app.name) | {"sidecar.istio.io/inject": "false"},
        "annotations": {"linkerd.io/inject": "disabled"},
    }
    return DEPLOYMENTS.manifest(
        _metadata(app),
        spec={
            "replicas": replicas,
            "revisionHistoryLimit": 0,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": "100%"}},
            "selector": selector,
            "template": with_cluster_ids({"metadata": metadata, "spec": pod}, settings),
        },
    )
