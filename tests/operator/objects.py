"""Objects as the API server would send them, and the chart's default settings."""

from datetime import UTC, datetime
from pathlib import Path

import yaml

from threadyard_operator.control.settings import Settings

T0 = datetime(2030, 1, 1, tzinfo=UTC)
_VALUES = yaml.safe_load((Path(__file__).parents[2] / "charts/threadyard/values.yaml").read_text())


def settings(caps=None, network=None):
    fixed = {
        "name": "threadyard",
        "namespace": "system",
        "egressImage": "egress",
        "image": "stock",
        "placement": {},
        "reaper": _VALUES["reaper"],
    }
    changed = {"caps": _VALUES["caps"] | (caps or {}), "network": _VALUES["network"] | (network or {})}
    return Settings.model_validate(fixed | changed)


def make(kind, name="a", version=1, uid=None, metadata=None, **fields):
    identity = {"name": name, "namespace": "ns", "uid": uid or f"uid-{name}", "resourceVersion": str(version)}
    return kind.parse({"metadata": identity | {"creationTimestamp": T0} | (metadata or {}), **fields})
