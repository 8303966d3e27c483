"""Build a sandbox's PVC and Pod."""

from threadyard.specs.pod import Amounts, Resources, Volume
from threadyard.specs.sandbox import SandboxTemplate
from threadyard.specs.sandboxthread import CONTAINER, WORKSPACE_PATH
from threadyard.specs.setup import WorkspaceSetup
from threadyard_operator.control import labels
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import PODS, PVCS
from threadyard_operator.control.objects import Manifest, Pvc
from threadyard_operator.control.pod_specs import container_security, placed, pod_security, pvc_spec, with_cluster_ids
from threadyard_operator.control.settings import Settings
from threadyard_operator.network import proxy
from threadyard_operator.sandboxes import setup_record
from threadyard_operator.sandboxes.setup_containers import with_setup
from threadyard_operator.sandboxes.users import with_named_user

DEFAULT_RESOURCES = Resources(
    requests=Amounts(cpu="100m", memory="128Mi", ephemeral_storage="64Mi"),
    limits=Amounts(cpu="1", memory="512Mi", ephemeral_storage="1Gi"),
)
# `sleep` as PID 1 would leave zombies until the PID limit, and ignore SIGTERM. A shell's `wait` reaps them.
# After an exit with 0 the kubelet calls an evicted Pod Succeeded, and drops the message that names the limit.
_INIT = ["sh", "-c", 'trap "exit 143" TERM; while :; do sleep 2147483647 & wait $!; done']
_SETUP_FIELDS = set(WorkspaceSetup.model_fields)
# On a Pod that a thread uses. Warm Pods go without, so that they never hold a node.
PINNED = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}


def pvc(namespace: str, name: str, template: SandboxTemplate, marks: Manifest) -> Manifest:
    """A workspace's PVC. It has no owner reference, so that only the reaper can delete it."""
    spec, setup = pvc_spec(template.workspace), setup_record.NEW if template.has_setup else {}
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": labels.OURS | {labels.SET: name} | marks["labels"],
        "annotations": {labels.DIGEST: digest(spec)} | setup | marks.get("annotations", {}),
    }
    return PVCS.manifest(metadata, spec=spec)


def pvc_matches(pvc: Pvc, volume: Volume) -> bool:
    return pvc.annotations.get(labels.DIGEST) == digest(pvc_spec(volume))


def _spec_without_volumes(template: SandboxTemplate) -> Manifest:
    env = {"HOME": WORKSPACE_PATH} | proxy.variables(template.network)
    env |= {variable.name: variable.value for variable in template.env}
    container = {
        "name": CONTAINER,
        "image": template.image,
        "command": _INIT,
        "workingDir": WORKSPACE_PATH,
        # The kubelet expands $(NAME) and collapses $$.
        "env": [{"name": name, "value": value.replace("$", "$$")} for name, value in env.items()],
        "resources": template.resources.over(DEFAULT_RESOURCES).wire(),
        "securityContext": container_security(template.security),
        "volumeMounts": [
            {"name": "workspace", "mountPath": WORKSPACE_PATH},
            {"name": "tmp", "mountPath": "/tmp"},
            {"name": "run", "mountPath": "/run"},
            *proxy.trust_mounts(template.network),
        ],
    }
    return placed(template, container) | {
        "hostname": "sandbox",
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 5,
        "securityContext": pod_security(template.security),
    }


def pod_digest(template: SandboxTemplate) -> str:
    spec, setup = _spec_without_volumes(template), template.model_dump(mode="json", include=_SETUP_FIELDS)
    return digest([spec, setup] if template.has_setup else spec)


def pod(pvc: Pvc, template: SandboxTemplate, settings: Settings, unused_until: int = 0) -> Manifest:
    thread = {labels.THREAD: pvc.thread} if pvc.thread else {}
    metadata = {
        "name": pvc.name,
        "namespace": pvc.namespace,
        "labels": labels.OURS | {labels.SET: pvc.name} | thread,
        "annotations": {labels.DIGEST: pod_digest(template)} | (PINNED if thread else {}),
        # With a controller named, `kubectl drain` evicts the Pod without --force.
        "ownerReferences": PVCS.owner(pvc),
    }
    volumes = [
        {"name": "workspace", "persistentVolumeClaim": {"claimName": pvc.name}},
        {"name": "tmp", "emptyDir": {}},
        {"name": "run", "emptyDir": {}},
        *proxy.trust_volumes(template.network),
    ]
    manifest = PODS.manifest(metadata, spec=_spec_without_volumes(template) | {"volumes": volumes})
    manifest = with_named_user(with_cluster_ids(manifest, settings))
    return with_setup(manifest, template, unused_until) if setup_record.awaits_setup(pvc) else manifest
