"""The kinds of object that the operator works with, and which of each it watches."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from threadyard.specs.crds import CRD_LABEL
from threadyard.specs.status import API_VERSION
from threadyard_operator.control import labels
from threadyard_operator.control.objects import App, Child, Deployment, Manifest, Pod, Pvc, Resource, Thread

R = TypeVar("R", bound=Resource)

_OURS = f"{labels.MANAGED_BY}={labels.OURS[labels.MANAGED_BY]}"


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    name: str
    api_version: str
    plural: str
    view: type[R]
    selector: str | None = _OURS

    def parse(self, raw: Manifest) -> R:
        return self._adapter.validate_python(raw)

    @cached_property
    def _adapter(self) -> TypeAdapter[R]:
        return TypeAdapter(self.view)

    def path(self, namespace: str = "", name: str = "") -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = f"namespaces/{namespace}" if namespace else ""
        return "/".join(part for part in (root, self.api_version, scope, self.plural, name) if part)

    def selects(self, resource: Resource) -> bool:
        """Whether the watch on this kind delivers the object."""
        key, _, value = (self.selector or "").partition("=")
        return not key or (key in resource.labels and value in ("", resource.labels[key]))

    def manifest(self, metadata: Manifest, **fields: object) -> Manifest:
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, **fields}

    def reference(self, resource: Resource) -> Manifest:
        return {"apiVersion": self.api_version, "kind": self.name, "name": resource.name, "uid": resource.uid}

    def owner(self, resource: Resource) -> list[Manifest]:
        return [self.reference(resource) | {"controller": True}]


APPS = Kind("AgentApp", API_VERSION, "agentapps", App, selector=None)
THREADS = Kind("SandboxThread", API_VERSION, "sandboxthreads", Thread, selector=None)
CRDS = Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions", Resource, CRD_LABEL)
NAMESPACES = Kind("Namespace", "v1", "namespaces", Child, selector=labels.SANDBOXES)
STORAGE_CLASSES = Kind("StorageClass", "storage.k8s.io/v1", "storageclasses", Resource, selector=None)
PODS = Kind("Pod", "v1", "pods", Pod)
PVCS = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", Pvc)
POLICIES = Kind("NetworkPolicy", "networking.k8s.io/v1", "networkpolicies", Child)
QUOTAS = Kind("ResourceQuota", "v1", "resourcequotas", Child)
LIMIT_RANGES = Kind("LimitRange", "v1", "limitranges", Child)
ROLE_BINDINGS = Kind("RoleBinding", "rbac.authorization.k8s.io/v1", "rolebindings", Child)
DEPLOYMENTS = Kind("Deployment", "apps/v1", "deployments", Deployment)
BUDGETS = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", Child)
SERVICES = Kind("Service", "v1", "services", Child)
SERVICE_ACCOUNTS = Kind("ServiceAccount", "v1", "serviceaccounts", Child)
CONFIG_MAPS = Kind("ConfigMap", "v1", "configmaps", Child)

WATCHED: tuple[Kind[Any], ...] = (
    *(APPS, THREADS, CRDS, NAMESPACES, STORAGE_CLASSES, PODS, PVCS, POLICIES),
    *(QUOTAS, LIMIT_RANGES, ROLE_BINDINGS, DEPLOYMENTS, BUDGETS, SERVICES, SERVICE_ACCOUNTS, CONFIG_MAPS),
)

# The operator may create these and never read them.
SECRETS = Kind("Secret", "v1", "secrets", Resource)
EVENTS = Kind("Event", "v1", "events", Resource)
