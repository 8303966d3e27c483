"""Compare a live object with its manifest, so that a reconcile that changes nothing writes nothing."""

import hashlib
import json

from threadyard.specs.units import parse_quantity
from threadyard_operator.control import labels
from threadyard_operator.control.objects import Child, Manifest


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def stamped(manifest: Manifest) -> Manifest:
    metadata = manifest["metadata"]
    annotations = metadata.get("annotations", {}) | {labels.DIGEST: digest(manifest)}
    return manifest | {"metadata": metadata | {"annotations": annotations}}


def is_current(live: Child, wanted: Manifest) -> bool:
    fields = {key: value for key, value in wanted.items() if key not in ("apiVersion", "kind")}
    # The server adds no defaults to a policy, and anything added by hand may open it.
    if wanted["kind"] == "NetworkPolicy" and _pruned(live.body["spec"]) != _pruned(wanted["spec"]):
        return False
    return _covers(live.body, fields)


def _covers(live: object, wanted: object) -> bool:
    """Whether all that is wanted is there. Defaults and other writers' keys may be there too."""
    if isinstance(wanted, dict):
        live = live or {}
        return isinstance(live, dict) and all(_covers(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list):
        live = live or []
        return isinstance(live, list) and len(live) == len(wanted) and all(map(_covers, live, wanted))
    return live == wanted or (live is None and not wanted) or _same_quantity(live, wanted)


def _same_quantity(live: object, wanted: object) -> bool:
    """Whether two quantities are equal. The server rewrites 0.5 as 500m, and 10000 as 10k."""
    try:
        return isinstance(live, str) and parse_quantity(live) == parse_quantity(str(wanted))
    except ValueError:
        return False


def _pruned(spec: Manifest) -> Manifest:
    return {key: value for key, value in spec.items() if value != []}
