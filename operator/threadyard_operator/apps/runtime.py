"""Build the objects that serve an app's API, in the AgentApp's own namespace."""

import math
import secrets

from threadyard.specs.affinity import TOPOLOGY_KEYS, SpreadConstraint
from threadyard.specs.agentapp import AgentAppSpec
from threadyard.specs.deployed import DeployedApp, DeployedSandbox
from threadyard.specs.egress import PROXY_URL_VARIABLE
from threadyard.specs.pod import Amounts, Resources
from threadyard.specs.sandbox import Security
from threadyard.specs.units import format_duration
from threadyard_operator.apps.pod_options import with_options
from threadyard_operator.control import labels
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import (
    APPS,
    CONFIG_MAPS,
    DEPLOYMENTS,
    PVCS,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
)
from threadyard_operator.control.objects import App, Manifest
from threadyard_operator.control.pod_specs import (
    container_security,
    placed,
    pod_security,
    pvc_spec,
    spread,
    with_cluster_ids,
)
from threadyard_operator.control.settings import Settings
from threadyard_operator.network import proxy

CONTAINER = "runtime"
PORT = 8000
METRICS_PORT = 9090
_CONFIG_FILE = "agentapp.json"
_CONFIG_PATH, _AUTH_PATH, _STATE_PATH = "/etc/threadyard/app", "/etc/threadyard/auth", "/var/lib/threadyard"
# Proxies go on sending to a Pod for a moment after it is deleted.
_UNLISTING_SECONDS = 5
# After the drain, for closing connections and leaving the database.
_EXIT_SECONDS = 10
_RESOURCES = Resources(requests=Amounts(cpu="100m", memory="256Mi"), limits=Amounts(memory="1Gi"))
_SPREAD = [SpreadConstraint(topology_key=key, max_skew=1, when_unsatisfiable="ScheduleAnyway") for key in TOPOLOGY_KEYS]


def url(app: App) -> str:
    return f"http://{app.name}.{app.namespace}.svc:{PORT}"


def service_account_name(app_name: str) -> str:
    return f"{app_name}-runtime"


def database_name(app_name: str) -> str:
    return f"{app_name}-data"


def selector(app: App) -> dict[str, str]:
    return labels.OURS | {labels.APP: app.name}


def selector_text(app: App) -> str:
    return ",".join(f"{key}={value}" for key, value in selector(app).items())


def metadata(app: App, name: str) -> Manifest:
    return {"name": name, "namespace": app.namespace, "labels": selector(app), "ownerReferences": APPS.owner(app)}


def service_account(app: App, spec: AgentAppSpec) -> Manifest:
    annotations = {"annotations": spec.runtime.service_account_annotations}
    return SERVICE_ACCOUNTS.manifest(metadata(app, service_account_name(app.name)) | annotations)


def token_secret(app: App) -> Manifest:
    return SECRETS.manifest(
        metadata(app, f"{app.name}-auth"), type="Opaque", stringData={"token": secrets.token_urlsafe(32)}
    )


def database(app: App, spec: AgentAppSpec) -> Manifest:
    """The PVC for SQLite. It has no owner reference: the deletion policy decides what becomes of it."""
    unowned = {"name": database_name(app.name), "namespace": app.namespace, "labels": selector(app)}
    return PVCS.manifest(unowned, spec=pvc_spec(spec.storage.sqlite))


def config(app: App, spec: AgentAppSpec, sandbox_namespace: str) -> Manifest:
    # What is omitted stays out, since the image of an earlier release refuses a field that it does not know.
    timeouts = spec.sandbox.model_dump(include=DeployedSandbox.model_fields.keys() - {"namespace"}, exclude_none=True)
    shared = spec.model_dump(include=DeployedApp.model_fields.keys() - {"sandbox", "auth"}, exclude_unset=True)
    deployed = DeployedApp.model_validate(
        {"agents": {}, **shared}
        | {"name": app.name, "namespace": app.namespace, "auth": spec.auth.wire()}
        | {"sandbox": timeouts | {"namespace": sandbox_namespace}}
        | ({"needs_postgres": True} if spec.storage.postgres else {})
    )
    # Only what the author set, so that a runtime image older than the operator meets no field that it does not know.
    text = deployed.model_dump_json(exclude_unset=True)
    return CONFIG_MAPS.manifest(metadata(app, f"{app.name}-config"), data={_CONFIG_FILE: text})


def service(app: App) -> Manifest:
    port = {"name": "http", "port": PORT, "targetPort": "http", "protocol": "TCP", "appProtocol": "http"}
    return SERVICES.manifest(metadata(app, app.name), spec={"selector": selector(app), "ports": [port]})


def deployment(app: App, spec: AgentAppSpec, config: Manifest, settings: Settings, *, on_sqlite: bool) -> Manifest:
    """The runtime's Deployment.

    `on_sqlite`: a Pod still has the SQLite volume, and must not serve beside those on Postgres.
    """
    state: Manifest = {"persistentVolumeClaim": {"claimName": database_name(app.name)}}
    volumes: dict[str, tuple[str, Manifest]] = {
        "config": (_CONFIG_PATH, {"configMap": {"name": config["metadata"]["name"]}}),
        "state": (_STATE_PATH, {"emptyDir": {}} if spec.storage.postgres else state),
        "tmp": ("/tmp", {"emptyDir": {}}),
    }
    if spec.auth.mode == "token":
        # A file rather than a variable, so that a new token needs no restart.
        volumes["auth"] = (_AUTH_PATH, {"secret": {"secretName": f"{app.name}-auth"}})
    mounts = [{"name": name, "mountPath": path} for name, (path, _) in volumes.items()]
    pod = placed(spec.runtime, _container(app, spec, settings) | {"volumeMounts": mounts}) | {
        "serviceAccountName": service_account_name(app.name),
        "securityContext": pod_security(Security()),
        "volumes": [{"name": name, **source} for name, (_, source) in volumes.items()],
        "terminationGracePeriodSeconds": _UNLISTING_SECONDS
        + math.ceil(spec.runtime.drain_timeout.total_seconds())
        + _EXIT_SECONDS,
    }
    if spec.storage.postgres:
        pod["topologySpreadConstraints"] = [spread(each, selector(app)) for each in _SPREAD]
    template = {
        "labels": spec.runtime.labels
        | selector(app)
        | {labels.DATABASE: "postgres" if spec.storage.postgres else "sqlite"},
        # The runtime reads its ConfigMap once, so a change must roll it.
        "annotations": spec.runtime.annotations | {labels.DIGEST: digest(config["data"])},
    }
    ours = with_cluster_ids({"metadata": template, "spec": pod}, settings)
    # A lone replica's claim may well be ReadWriteOnce, and then a second Pod on another node would wait for ever.
    holds_claim = spec.replicas <= 1 and spec.runtime.has_claim
    return DEPLOYMENTS.manifest(
        metadata(app, app.name),
        spec={
            "replicas": spec.replicas,
            "revisionHistoryLimit": 2,
            "strategy": _strategy(rolling=bool(spec.storage.postgres) and not on_sqlite and not holds_claim),
            "selector": {"matchLabels": selector(app)},
            "template": with_options(ours, spec.runtime, selector(app)),
        },
    )


def _strategy(*, rolling: bool) -> Manifest:
    if rolling:
        return {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": "25%"}}
    # A rolling update would hang on the volume, or run two writers on one SQLite file.
    return {"type": "Recreate"}


def _environment(app: App, spec: AgentAppSpec) -> list[Manifest]:
    """The container's variables. The operator's win over the author's."""
    ours: dict[str, Manifest] = {
        "THREADYARD_AGENTAPP": {"value": f"{_CONFIG_PATH}/{_CONFIG_FILE}"},
        "THREADYARD_STATE_DIR": {"value": _STATE_PATH},
        "THREADYARD_DRAIN_TIMEOUT": {"value": format_duration(spec.runtime.drain_timeout)},
        "THREADYARD_METRICS_PORT": {"value": str(METRICS_PORT)},
        "THREADYARD_POD_IP": {"valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.podIP"}}},
        "THREADYARD_REPLICA_URL": {"value": f"http://$(THREADYARD_POD_IP):{PORT}"},
    }
    if spec.auth.mode == "token":
        ours["THREADYARD_TOKEN_FILE"] = {"value": f"{_AUTH_PATH}/token"}
    if spec.sandbox.network.hosts:
        ours[PROXY_URL_VARIABLE] = {"value": proxy.control_url(app)}
    if postgres := spec.storage.postgres:
        ours["DATABASE_URL"] = {"valueFrom": {"secretKeyRef": postgres.url_from.wire()}}
        if postgres.schema_name:
            ours["THREADYARD_DATABASE_SCHEMA"] = {"value": postgres.schema_name}
        if postgres.pool_size:
            ours["THREADYARD_DATABASE_POOL_SIZE"] = {"value": str(postgres.pool_size)}
    theirs = {"HOME": {"value": "/tmp"}} | {each.name: each.wire() for each in spec.env if each.name not in ours}
    return [{"name": name, **source} for name, source in (theirs | ours).items()]


def _container(app: App, spec: AgentAppSpec, settings: Settings) -> Manifest:
    # With SQLite there is no other Pod for requests to go to.
    unlisting = {"lifecycle": {"preStop": {"sleep": {"seconds": _UNLISTING_SECONDS}}}} if spec.storage.postgres else {}
    return {
        **unlisting,
        "name": CONTAINER,
        "image": spec.image or settings.image,
        "command": ["threadyard", "start", "--host", settings.any_address, "--port", str(PORT)],
        "ports": [
            {"name": "http", "containerPort": PORT, "protocol": "TCP"},
            {"name": "metrics", "containerPort": METRICS_PORT, "protocol": "TCP"},
        ],
        "env": _environment(app, spec),
        "envFrom": [source.wire() for source in spec.env_from],
        "resources": spec.runtime.resources.over(_RESOURCES).wire(),
        "securityContext": container_security(Security()),
        "startupProbe": _probe("/healthz", period=1, failures=180),
        "readinessProbe": _probe("/readyz", period=2, failures=3),
        "livenessProbe": _probe("/healthz", period=10, failures=6),
    }


def _probe(path: str, *, period: int, failures: int) -> Manifest:
    get = {"path": path, "port": "http"}
    return {"httpGet": get, "periodSeconds": period, "failureThreshold": failures, "timeoutSeconds": 5}
