"""Extra volumes for the runtime's Pods, spelled as Kubernetes spells them. No kind reaches into the node."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from threadyard.specs.base import Spec, rule, rules
from threadyard.specs.pod import DnsLabel, FieldReference, ObjectName, OptionalReference, Reference
from threadyard.specs.units import Quantity

_KINDS = ("configMap", "secret", "emptyDir", "persistentVolumeClaim", "projected", "csi")
# Admission takes a volume with that prefix for the ServiceAccount's token.
_OUR_NAMES = "^(config|state|tmp|auth|kube-api-access-.*)$"
_OUR_NAMES_HINT = "config, state, tmp, auth and kube-api-access-* are the operator's: choose another name"
_OUR_FOLDERS = (
    *("/etc/threadyard", "/var/lib/threadyard", "/opt/threadyard", "/dev/termination-log", "/proc", "/sys"),
    *("/var/run/secrets/kubernetes.io", "/run/secrets/kubernetes.io"),
)
_ABOVE_OURS = sorted({str(above) for each in _OUR_FOLDERS for above in PurePosixPath(each).parents[:-1]})
_OUR_PATHS = f"^({'|'.join(_OUR_FOLDERS)})(/|$)|^({'|'.join(['/tmp', *_ABOVE_OURS])})/?$".replace(".", "[.]")
_OUR_PATHS_HINT = f"would hide the runtime's own files: it cannot be /tmp, or at, in or above {', '.join(_OUR_FOLDERS)}"
_UNCLEAN = "^([^/]|/?$)|//|/[.][.]?(/|$)|:"
_UNCLEAN_HINT = "must be an absolute path below /, with no colon and no empty, . or .. part"
_OUTSIDE = "^/|(^|/)[.][.](/|$)"
_OUTSIDE_HINT = "must be a relative path, with no .. part"


def _unlike(pattern: str, hint: str) -> AfterValidator:
    def check(text: str) -> str:
        if re.search(pattern, text):
            raise ValueError(hint)
        return text

    return AfterValidator(check)


VolumeName = Annotated[
    DnsLabel,
    Field(json_schema_extra=rules(rule(f"!self.matches('{_OUR_NAMES}')", _OUR_NAMES_HINT))),
    _unlike(_OUR_NAMES, _OUR_NAMES_HINT),
]
MountPath = Annotated[
    str,
    Field(
        max_length=256,
        json_schema_extra=rules(
            rule(f"!self.matches('{_UNCLEAN}')", _UNCLEAN_HINT), rule(f"!self.matches('{_OUR_PATHS}')", _OUR_PATHS_HINT)
        ),
    ),
    _unlike(_UNCLEAN, _UNCLEAN_HINT),
    _unlike(_OUR_PATHS, _OUR_PATHS_HINT),
]
RelativePath = Annotated[
    str,
    Field(min_length=1, max_length=256, json_schema_extra=rules(rule(f"!self.matches('{_OUTSIDE}')", _OUTSIDE_HINT))),
]
Mode = Annotated[int, Field(ge=0, le=0o777)]


class File(Spec):
    path: RelativePath
    """The file's path in the volume."""
    mode: Mode | None = None
    """Its permission bits. Omitted: defaultMode."""


class KeyFile(File):
    key: str = Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")
    """The key that it holds."""


class FieldFile(File):
    field_ref: FieldReference
    """The field of the Pod that it holds."""


class Files(Spec):
    default_mode: Mode | None = None
    """The files' permission bits. Omitted: 0644."""


class Keys(OptionalReference):
    items: tuple[KeyFile, ...] = Field((), max_length=32)
    """The keys that become files. Omitted: all, each under its own name."""


class ConfigMapSource(Keys, Files):
    pass


class SecretSource(Files):
    secret_name: ObjectName
    """The Secret's name."""
    optional: bool | None = None
    """Whether the Pod starts without it."""
    items: tuple[KeyFile, ...] = Field((), max_length=32)
    """The keys that become files. Omitted: all, each under its own name."""


class EmptyDirSource(Spec):
    medium: Literal["", "Memory"] | None = None
    """Memory counts against the container's limit. Omitted: the node's disk."""
    size_limit: Quantity | None = None
    """The most that it may hold."""


class PvcSource(Spec):
    claim_name: ObjectName
    """The claim's name. Replicas on several nodes need ReadWriteMany or ReadOnlyMany."""
    read_only: bool | None = None
    """Whether every mount of it is read-only."""


class PodFields(Spec):
    items: tuple[FieldFile, ...] = Field(max_length=32)
    """The fields that become files."""


class Token(Spec):
    path: RelativePath
    """The file's path in the volume."""
    audience: str | None = Field(None, max_length=1024)
    """Whom the token is for. Omitted: the API server."""
    expiration_seconds: int | None = Field(None, ge=600, le=2**32)
    """How long each token lasts. Omitted: an hour."""


class Projection(Spec):
    model_config = ConfigDict(json_schema_extra={"minProperties": 1, "maxProperties": 1})

    config_map: Keys | None = None
    """A ConfigMap's keys."""
    secret: Keys | None = None
    """A Secret's keys."""
    downward_api: PodFields | None = Field(None, alias="downwardAPI")
    """Fields of the Pod."""
    service_account_token: Token | None = None
    """A token of the runtime's own ServiceAccount."""


class ProjectedSource(Files):
    sources: tuple[Projection, ...] = Field(min_length=1, max_length=8)
    """Where the files come from."""


class CsiSource(Spec):
    driver: str = Field(min_length=1, max_length=63)
    """The driver's name. The administrator must allow it."""
    read_only: bool | None = None
    """Whether the volume is read-only."""
    fs_type: str | None = Field(None, max_length=63)
    """The type of its filesystem."""
    volume_attributes: dict[str, str] = Field(default_factory=dict, max_length=64)
    """The driver's own settings."""
    node_publish_secret_ref: Reference | None = None
    """A Secret that the driver is given."""


class PodVolume(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                f"[{', '.join(f'has(self.{kind})' for kind in _KINDS)}].exists_one(is_set, is_set)",
                f"set exactly one of {', '.join(_KINDS)}",
            )
        )
    )

    name: VolumeName
    """The name by which volumeMounts knows it."""
    config_map: ConfigMapSource | None = None
    """A ConfigMap's keys, as files."""
    secret: SecretSource | None = None
    """A Secret's keys, as files."""
    empty_dir: EmptyDirSource | None = None
    """Scratch space that goes with the Pod."""
    persistent_volume_claim: PvcSource | None = None
    """A claim in the app's namespace."""
    projected: ProjectedSource | None = None
    """Files from several sources, in one folder."""
    csi: CsiSource | None = None
    """An inline volume of a CSI driver."""


class VolumeMount(Spec):
    name: VolumeName
    """One of runtime.volumes."""
    mount_path: MountPath
    """Where it appears in the container."""
    sub_path: RelativePath | None = None
    """A file or folder of the volume, in place of all of it. Changes to its source do not reach such a mount."""
    read_only: bool | None = None
    """Whether the mount is read-only."""
