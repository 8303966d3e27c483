"""Build the short-lived Pods that try an app's runtime, its sandbox image and its workspaces' set-up."""

import math
from dataclasses import dataclass
from importlib.resources import files

from threadyard.specs.agentapp import AgentAppSpec
from threadyard.specs.deployed import TERMINATION_LOG, TERMINATION_LOG_VARIABLE
from threadyard.specs.runtime import Runtime
from threadyard.specs.sandbox import SandboxTemplate
from threadyard.specs.sandboxthread import WORKSPACE_PATH
from threadyard.specs.status import GROUP
from threadyard.specs.units import parse_quantity
from threadyard_operator.apps.runtime import selector
from threadyard_operator.control import labels
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import CONFIG_MAPS, PODS, POLICIES, PVCS
from threadyard_operator.control.objects import App, Manifest
from threadyard_operator.control.pod_specs import stated
from threadyard_operator.control.settings import Settings
from threadyard_operator.network import policies
from threadyard_operator.sandboxes import manifests
from threadyard_operator.sandboxes.setup_containers import with_setup

# Seconds that one attempt may take, with a new node and a large image.
TIME_LIMIT = 300
_SCRIPT = files(__package__).joinpath("sandbox_check.sh").read_text("utf-8")
_ONCE: Manifest = {
    "restartPolicy": "Never",
    "terminationGracePeriodSeconds": 0,
    # Nothing sets this condition, so no Service sends to the Pod, whatever labels the author has given it.
    "readinessGates": [{"conditionType": f"{GROUP}/never"}],
}
_SERVING = ("ports", "lifecycle", "startupProbe", "readinessProbe", "livenessProbe")


@dataclass(frozen=True)
class CheckPod:
    """What a check runs. Each attempt has objects of its own name, so that an old result is never read as new."""

    app: App
    namespace: str
    owners: list[Manifest]
    # A digest of all that is being checked.
    subject: str
    template: Manifest
    # The data of a ConfigMap for the volume `config`.
    config: Manifest | None = None
    # Of a set-up's check alone, which has a NetworkPolicy of its own.
    egress: list[Manifest] | None = None
    time_limit: int = TIME_LIMIT
    # The author's volumes that cannot be mounted without a Secret, a ConfigMap or a driver.
    sourced_volumes: tuple[str, ...] = ()

    @property
    def is_of_setup(self) -> bool:
        return self.egress is not None

    @property
    def container(self) -> Manifest:
        container: Manifest = self.template["spec"]["containers"][0]
        return container

    @property
    def is_of_sandbox(self) -> bool:
        return self.namespace != self.app.namespace

    def name(self, attempt: int) -> str:
        return f"{self.app.name}-check-{digest([self.app.uid, self.subject, attempt])[:8]}"

    def config_map(self, attempt: int) -> Manifest:
        return CONFIG_MAPS.manifest(self._metadata(attempt), data=self.config)

    def policy(self, attempt: int) -> Manifest:
        own = {labels.SETUP_CHECK: self.name(attempt)}
        return POLICIES.manifest(self._metadata(attempt), spec=policies.policy_spec(own, self.egress or []))

    def pod(self, attempt: int) -> Manifest:
        spec, own, ours = self.template["spec"], self.template["metadata"], self._metadata(attempt)
        config = [{"name": "config", "configMap": {"name": self.name(attempt)}}] if self.config else []
        metadata = own | ours | {"labels": own.get("labels", {}) | ours["labels"]}
        # For a Pod that the operator is not there to delete.
        deadline = {"activeDeadlineSeconds": 2 * self.time_limit}
        return PODS.manifest(metadata, spec=spec | _ONCE | deadline | {"volumes": [*spec["volumes"], *config]})

    def _metadata(self, attempt: int) -> Manifest:
        marks = labels.OURS | {labels.CHECK: self.app.name}
        marks |= {labels.SETUP_CHECK: self.name(attempt)} if self.is_of_setup else {}
        return {
            "name": self.name(attempt),
            "namespace": self.namespace,
            "labels": marks,
            "ownerReferences": self.owners,
        }


def runtime_check(
    app: App, spec: AgentAppSpec, deployment: Manifest, config: Manifest, owners: list[Manifest], subject: str
) -> CheckPod:
    """The runtime's own Pod, less its database, its token, its ports and the label that its Service selects."""
    pod = deployment["spec"]["template"]["spec"]
    container = {key: value for key, value in pod["containers"][0].items() if key not in _SERVING}
    variables = [each for each in container["env"] if each["name"] != TERMINATION_LOG_VARIABLE]
    container |= {
        "command": ["threadyard", "check"],
        "env": [*variables, {"name": TERMINATION_LOG_VARIABLE, "value": TERMINATION_LOG}],
        "volumeMounts": [mount for mount in container["volumeMounts"] if mount["name"] != "auth"],
    }
    volumes: list[Manifest] = [{"name": name, "emptyDir": {}} for name in ("state", "tmp")]
    volumes += map(stated, spec.runtime.volumes)
    anywhere = {key: value for key, value in pod.items() if key not in ("topologySpreadConstraints", "affinity")}
    template = {
        # A webhook, such as that of workload identity, must see what it sees on the runtime.
        "metadata": {"labels": spec.runtime.labels, "annotations": spec.runtime.annotations},
        "spec": anywhere | _check_affinity(app, spec.runtime) | {"containers": [container], "volumes": volumes},
    }
    sourced = tuple(each.name for each in spec.runtime.volumes if not (each.empty_dir or each.persistent_volume_claim))
    return CheckPod(app, app.namespace, owners, subject, template, config["data"], sourced_volumes=sourced)


def _check_affinity(app: App, runtime: Runtime) -> Manifest:
    """The runtime's nodes, but not its place among other Pods, which the running replicas may have taken."""
    affinity: Manifest = {}
    if runtime.affinity and runtime.affinity.node_affinity:
        affinity["nodeAffinity"] = stated(runtime.affinity.node_affinity)
    if runtime.has_claim:
        # A ReadWriteOnce claim can be shared only on one node. It is a preference, since no replica may be running.
        term = {"labelSelector": {"matchLabels": selector(app)}, "topologyKey": "kubernetes.io/hostname"}
        preferred = [{"weight": 100, "podAffinityTerm": term}]
        affinity["podAffinity"] = {"preferredDuringSchedulingIgnoredDuringExecution": preferred}
    return {"affinity": affinity} if affinity else {}


def sandbox_check(
    app: App, template: SandboxTemplate, namespace: str, owners: list[Manifest], settings: Settings
) -> CheckPod:
    """Look for what commands need. The namespace's default policy lets it reach nothing."""
    sandbox = _without_pvc(template, namespace, settings)
    pod = sandbox["spec"]
    # The kubelet expands $(NAME) and collapses $$.
    command = ["sh", "-c", _SCRIPT.replace("$", "$$"), "check", TERMINATION_LOG, "/run", WORKSPACE_PATH]
    spec = pod | {"containers": [pod["containers"][0] | {"command": command}]}
    return CheckPod(app, namespace, owners, digest(spec), sandbox | {"spec": spec})


def setup_check(
    app: App, template: SandboxTemplate, namespace: str, owners: list[Manifest], settings: Settings
) -> CheckPod:
    """Set up a workspace that nobody will use, with a sandbox's network."""
    sandbox = with_setup(_without_pvc(template, namespace, settings), template)
    spec, egress = dict(sandbox["spec"]), policies.egress(template.network, settings)
    container, _ = spec.pop("initContainers")
    # Here the workspace counts as scratch space, so the Pod's limit is the sum, and each folder has its own.
    limits = container["resources"]["limits"]
    room = parse_quantity(limits["ephemeral-storage"]) + parse_quantity(template.workspace.size)
    resources = container["resources"] | {"limits": limits | {"ephemeral-storage": str(math.ceil(room))}}
    spec["containers"] = [container | {"resources": resources}]
    sizes = {"workspace": template.workspace.size} | dict.fromkeys(("tmp", "run"), limits["ephemeral-storage"])
    spec["volumes"] = [
        each | {"emptyDir": {"sizeLimit": sizes[each["name"]]}} if each["name"] in sizes else each
        for each in spec["volumes"]
    ]
    time_limit = TIME_LIMIT + math.ceil(template.longest_setup.total_seconds())
    pod = sandbox | {"spec": spec}
    # A script that was refused a host is tried again when that is added.
    proxied = template.network.model_dump(mode="json", include={"hosts", "credentials", "ca_bundle"})
    subject = digest([spec, egress, proxied] if template.network.hosts else [spec, egress])
    return CheckPod(app, namespace, owners, subject, pod, egress=egress, time_limit=time_limit)


def _without_pvc(template: SandboxTemplate, namespace: str, settings: Settings) -> Manifest:
    """A sandbox's Pod with scratch space in place of its PVC."""
    unnamed = {"name": "", "namespace": namespace, "uid": "", "resourceVersion": 0, "creationTimestamp": 0}
    no_pvc = PVCS.parse({"metadata": unnamed})
    sandbox = manifests.pod(no_pvc, template, settings)
    volumes = [
        {"name": each["name"], "emptyDir": {}} if "persistentVolumeClaim" in each else each
        for each in sandbox["spec"]["volumes"]
    ]
    metadata = {"annotations": sandbox["metadata"]["annotations"]}
    return {"metadata": metadata, "spec": sandbox["spec"] | {"volumes": volumes}}
