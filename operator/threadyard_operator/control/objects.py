"""The parts of each Kubernetes object that the operator reads. The rest is dropped, which keeps the cache small.

They are dataclasses with slots, since a pydantic model has over 1 KiB of its own besides its fields.
"""

# ruff: noqa: RUF009 - the defaults are pydantic's fields

import json
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasPath,
    ConfigDict,
    Field,
    SkipValidation,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import to_json

from threadyard.specs.agentapp import AgentAppSpec, AgentAppStatus
from threadyard.specs.base import problems
from threadyard.specs.sandboxthread import Phase, SandboxThreadSpec, SandboxThreadStatus
from threadyard.specs.status import GROUP
from threadyard_operator.control import labels

Manifest = dict[str, Any]

STOPPED = (Phase.SUSPENDED, Phase.EXPIRED)
_OUR_KEYS = (f"{GROUP}/", labels.MANAGED_BY)
_LONGEST_SHARED = 64


def _at(*path: str, default: object = None) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


@lru_cache(maxsize=1024)
def _shared(text: str) -> str:
    """One copy of a text that many objects have. Unlike `sys.intern` it lets go of one that is no longer used."""
    return text


def _only_ours(marks: dict[str, str]) -> dict[str, str]:
    """The labels or annotations that Threadyard writes."""
    return {
        _shared(key): _shared(value) if len(value) <= _LONGEST_SHARED else value
        for key, value in marks.items()
        if key.startswith(_OUR_KEYS)
    }


_Shared = Annotated[str, AfterValidator(_shared)]
_OurMarks = Annotated[dict[str, str], AfterValidator(_only_ours)]


@dataclass(frozen=True, slots=True)
class View:
    __pydantic_config__ = ConfigDict(alias_generator=to_camel, validate_by_name=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Resource(View):
    name: _Shared = _at("metadata", "name")
    namespace: _Shared = _at("metadata", "namespace", default="")
    uid: str = _at("metadata", "uid")
    version: int = _at("metadata", "resourceVersion")
    generation: int = _at("metadata", "generation", default=0)
    labels: dict[str, str] = _at("metadata", "labels", default={})
    annotations: dict[str, str] = _at("metadata", "annotations", default={})
    created_at: datetime = _at("metadata", "creationTimestamp")
    deleted_at: datetime | None = _at("metadata", "deletionTimestamp")

    def annotated_time(self, key: str) -> datetime | None:
        """The time in an annotation. None if it is missing, or is not a time with a zone."""
        try:
            time = datetime.fromisoformat(self.annotations.get(key, ""))
        except ValueError:
            return None
        return time if time.tzinfo else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Child(Resource):
    """An object that is kept whole, to be compared with its manifest."""

    body: Manifest

    @model_validator(mode="before")
    @classmethod
    def _keep_body(cls, raw: Manifest) -> Manifest:
        metadata = {
            key: value for key, value in raw["metadata"].items() if key not in ("managedFields", "resourceVersion")
        }
        body = {key: value for key, value in raw.items() if key not in ("status", "apiVersion", "kind")}
        return raw | {"body": body | {"metadata": metadata}}


@dataclass(frozen=True, slots=True, kw_only=True)
class CoreCondition(View):
    type: str
    status: str
    reason: str = ""
    message: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Deployment(Child):
    observed_generation: int = _at("status", "observedGeneration", default=0)
    replicas: int = _at("status", "replicas", default=0)
    updated: int = _at("status", "updatedReplicas", default=0)
    available: int = _at("status", "availableReplicas", default=0)
    conditions: tuple[CoreCondition, ...] = _at("status", "conditions", default=())


@dataclass(frozen=True, slots=True, kw_only=True)
class Container(View):
    name: str
    image: str = ""
    id: str | None = _at("containerID")
    ready: bool = False
    started: bool = False
    exit_reason: str = _at("state", "terminated", "reason", default="")
    exit_message: str = _at("state", "terminated", "message", default="")
    waiting_reason: str = _at("state", "waiting", "reason", default="")
    waiting_message: str = _at("state", "waiting", "message", default="")
    exit_code: int | None = _at("state", "terminated", "exitCode")
    last_id: str | None = _at("lastState", "terminated", "containerID")
    last_exit_code: int | None = _at("lastState", "terminated", "exitCode")
    last_reason: str = _at("lastState", "terminated", "reason", default="")
    last_message: str = _at("lastState", "terminated", "message", default="")


@dataclass(frozen=True, slots=True, kw_only=True)
class ContainerSpec(View):
    name: str
    limits: dict[str, str] = _at("resources", "limits", default={})
    requests: dict[str, str] = _at("resources", "requests", default={})
    restart_policy: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Pod(Resource):
    container_specs: tuple[ContainerSpec, ...] = _at("spec", "containers", default=())
    init_container_specs: tuple[ContainerSpec, ...] = _at("spec", "initContainers", default=())
    overhead: dict[str, str] = _at("spec", "overhead", default={})
    phase: str = _at("status", "phase", default="Pending")
    reason: str = _at("status", "reason", default="")
    message: str = _at("status", "message", default="")
    address: str | None = _at("status", "podIP")
    node: str | None = _at("spec", "nodeName")
    conditions: tuple[CoreCondition, ...] = _at("status", "conditions", default=())
    containers: tuple[Container, ...] = _at("status", "containerStatuses", default=())
    init_containers: tuple[Container, ...] = _at("status", "initContainerStatuses", default=())

    def condition(self, type_: str) -> CoreCondition | None:
        return next((condition for condition in self.conditions if condition.type == type_), None)

    def container(self, name: str) -> Container | None:
        return next(
            (container for container in (*self.containers, *self.init_containers) if container.name == name), None
        )

    @property
    def is_ready(self) -> bool:
        ready = self.condition("Ready")
        return not self.deleted_at and self.phase == "Running" and ready is not None and ready.status == "True"


@dataclass(frozen=True, slots=True, kw_only=True)
class Pvc(Resource):
    labels: _OurMarks = _at("metadata", "labels", default={})
    annotations: _OurMarks = _at("metadata", "annotations", default={})
    phase: _Shared = _at("status", "phase", default="Pending")
    storage_class: _Shared | None = _at("spec", "storageClassName")

    @property
    def is_workspace(self) -> bool:
        # A copy of a workspace has its labels and another name, and is not ours.
        return self.labels.get(labels.SET) == self.name

    @property
    def thread(self) -> str | None:
        return self.labels.get(labels.THREAD) if self.is_workspace else None

    @property
    def is_warm(self) -> bool:
        return self.is_workspace and labels.WARM in self.labels and labels.THREAD not in self.labels


@dataclass(frozen=True)
class Unreadable:
    """A spec that the API server took and the models refuse. It stays in the cache: absence would mean deleted."""

    message: str


def _or_unreadable(raw: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(raw)
    except ValidationError as error:
        return Unreadable("; ".join(problems(error)))


@dataclass(frozen=True, slots=True, kw_only=True)
class App(Resource):
    parsed: Annotated[AgentAppSpec, WrapValidator(_or_unreadable)] = Field(alias="spec")
    status: AgentAppStatus = Field(default_factory=AgentAppStatus)

    @property
    def spec(self) -> AgentAppSpec | Unreadable:
        return self.parsed


@dataclass(frozen=True, slots=True, kw_only=True)
class _ThreadContent(View):
    spec: Annotated[SandboxThreadSpec, WrapValidator(_or_unreadable)]
    status: SandboxThreadStatus


_CONTENT = TypeAdapter(_ThreadContent)


@lru_cache(maxsize=16)
def _unpacked(content: bytes) -> _ThreadContent:
    return _CONTENT.validate_python(json.loads(content))


@dataclass(frozen=True, slots=True, kw_only=True)
class Thread(Resource):
    labels: _OurMarks = _at("metadata", "labels", default={})
    annotations: _OurMarks = _at("metadata", "annotations", default={})
    phase: Phase | None = _at("status", "phase")
    observed_generation: int | None = _at("status", "observedGeneration")
    # Nearly all threads are stopped. Theirs is kept as JSON, in a seventh of the memory, which the collector ignores.
    content: Annotated[_ThreadContent | bytes, SkipValidation]

    @model_validator(mode="before")
    @classmethod
    def _keep_content(cls, raw: Manifest) -> Manifest:
        content = {"spec": raw.get("spec"), "status": raw.get("status", {})}
        is_stopped = content["status"].get("phase") in STOPPED
        return raw | {"content": to_json(content) if is_stopped else _CONTENT.validate_python(content)}

    @property
    def spec(self) -> SandboxThreadSpec | Unreadable:
        return self._parsed.spec

    @property
    def status(self) -> SandboxThreadStatus:
        return self._parsed.status

    @property
    def is_dormant(self) -> bool:
        """Whether it is stopped, and nothing has been asked of it since."""
        return self.phase in STOPPED and self.observed_generation == self.generation

    @property
    def _parsed(self) -> _ThreadContent:
        return _unpacked(self.content) if isinstance(self.content, bytes) else self.content
