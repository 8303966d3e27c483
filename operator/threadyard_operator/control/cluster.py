"""Read objects from the cache, and write them through it, so that a reconcile sees what the last one wrote."""

import logging
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

from threadyard.specs.status import Status
from threadyard.specs.units import format_time
from threadyard_operator.control import drift, labels
from threadyard_operator.control.api import APPLY, JSON, MERGE, Api, ApiError
from threadyard_operator.control.cache import Cache, Store
from threadyard_operator.control.conditions import Blocked, Obstacle
from threadyard_operator.control.kinds import APPS, EVENTS, NAMESPACES, PVCS, SECRETS, Kind, R
from threadyard_operator.control.objects import App, Child, Manifest, Resource

C = TypeVar("C", bound=Child)

_MANAGER = "threadyard"
log = logging.getLogger(__name__)


def now() -> datetime:
    return datetime.now(UTC)


class Cluster:
    def __init__(self, api: Api, cache: Cache) -> None:
        self.api = api
        self._cache = cache
        # Each deleted app as it last was. One can go before a change to its policy or retention has been recorded.
        self.deleted_apps: dict[tuple[str, str], App] = {}
        cache[APPS].listen(self._remember_deleted_app)

    def _remember_deleted_app(self, old: App | None, new: App | None) -> None:
        if new:
            self.deleted_apps.pop((new.namespace, new.name), None)
        elif old:
            self.deleted_apps[old.namespace, old.name] = old

    def __getitem__(self, kind: Kind[R]) -> Store[R]:
        return self._cache[kind]

    async def relist(self, kind: Kind[R]) -> int | None:
        """Replace a kind's cache with a fresh list, and return the list's version. None if its CRD is gone."""
        uids, version = [], 0
        try:
            async for page in self.api.pages(kind.path(), kind.selector):
                version = int(page["metadata"]["resourceVersion"])
                for raw in page["items"]:
                    uids.append(raw["metadata"]["uid"])
                    self.observe(kind, raw)
        except ApiError as error:
            if error.status != 404:
                raise
            self[kind].clear()
            return None
        self[kind].keep_only(uids, as_of=version)
        return version

    def observe(self, kind: Kind[R], raw: Manifest) -> R:
        metadata = raw["metadata"]
        known = self[kind].get(metadata.get("namespace", ""), metadata["name"])
        if known and known.version == int(metadata["resourceVersion"]):
            return known
        self[kind].put(resource := kind.parse(raw))
        return resource

    async def read(self, kind: Kind[R], namespace: str, name: str) -> R | None:
        """The object as it is now, whoever made it."""
        known = self[kind].get(namespace, name)
        try:
            return kind.parse(await self.api.request("GET", kind.path(namespace, name)))
        except ApiError as error:
            if error.status != 404:
                raise
        if known:
            self[kind].remove(known)
        return None

    async def create(self, kind: Kind[R], manifest: Manifest) -> R:
        """Create an object, or find the one that an earlier attempt made."""
        namespace, name = _address(manifest)
        try:
            return self.observe(
                kind, await self.api.request("POST", kind.path(namespace), manifest, fieldManager=_MANAGER)
            )
        except ApiError as error:
            if error.status != 409 or not (live := await self.read(kind, namespace, name)):
                raise
        _require_ours(kind, live, manifest)
        self[kind].put(live)
        return live

    async def create_secret(self, secret: Manifest, *, dry_run: bool = False) -> None:
        """The operator may not read a Secret. A dry run tells whether one exists, by status 409, and uses no quota."""
        path = SECRETS.path(secret["metadata"]["namespace"])
        await self.api.request("POST", path, secret, JSON, **({"dryRun": "All"} if dry_run else {}))

    async def ensure(self, kind: Kind[C], manifest: Manifest, *, name_is_unique: bool = False) -> C:
        """Make an object match its manifest, unless it is someone else's. A name with a random part needs no check."""
        wanted, address = drift.stamped(manifest), _address(manifest)
        live = self[kind].get(*address) or (None if name_is_unique else await self.read(kind, *address))
        if live:
            _require_ours(kind, live, manifest)
            if drift.is_current(live, wanted):
                return live
        answer = await self.api.request(
            "PATCH", kind.path(*address), wanted, APPLY, fieldManager=_MANAGER, force="true"
        )
        return self.observe(kind, answer)

    async def patch(self, kind: Kind[R], resource: R, change: Manifest, *, subresource: str = "") -> R:
        """Change an object, only if nobody else has since it was read."""
        metadata = change.get("metadata", {}) | {"resourceVersion": str(resource.version)}
        path = kind.path(resource.namespace, resource.name) + (f"/{subresource}" if subresource else "")
        try:
            answer = await self.api.request(
                "PATCH", path, change | {"metadata": metadata}, MERGE, fieldManager=_MANAGER
            )
        except ApiError as error:
            await self._catch_up(kind, resource, error)
            raise
        return self.observe(kind, answer)

    async def write_status(self, kind: Kind[R], resource: R, status: Status) -> R:
        # Nulls are kept: in a merge patch they remove a field.
        return await self.patch(kind, resource, {"status": status.model_dump(mode="json")}, subresource="status")

    async def delete(self, kind: Kind[R], resource: R, *, if_unchanged: bool = False) -> bool:
        """Delete this very object, never a later one of its name. False if it was going or gone already."""
        if resource.deleted_at:
            return False
        preconditions = {"uid": resource.uid} | ({"resourceVersion": str(resource.version)} if if_unchanged else {})
        path = kind.path(resource.namespace, resource.name)
        try:
            answer = await self.api.request("DELETE", path, {"preconditions": preconditions})
        except ApiError as error:
            await self._catch_up(kind, resource, error)
            if error.status == 404:
                return False
            raise
        if answer["kind"] == "Status":
            self[kind].remove(resource)
        elif (left := self.observe(kind, answer)).deleted_at is None:
            self[kind].remove(left)
        return True

    async def _catch_up(self, kind: Kind[R], resource: R, error: ApiError) -> None:
        """Read an object again after a stale write, since the watch may be what is broken."""
        if error.is_stale:
            await self.refresh(kind, resource)

    async def refresh(self, kind: Kind[R], resource: R) -> None:
        """Bring the cache up to date on one object."""
        if live := await self.read(kind, resource.namespace, resource.name):
            if live.uid == resource.uid and kind.selects(live):
                self[kind].put(live)
            else:
                self[kind].remove(resource, live.version)

    async def record(
        self,
        kind: Kind[Any],
        about: Resource,
        type_: Literal["Normal", "Warning"],
        reason: str,
        message: str,
        *,
        occasion: str | None = None,
    ) -> bool:
        """Post an Event, once for each occasion, or version of the object. False if it was before, or could not be."""
        time = format_time(now().replace(microsecond=0))
        event = EVENTS.manifest(
            {"name": f"{about.name}.{drift.digest([about.uid, occasion or about.version, reason])}"},
            involvedObject=kind.reference(about) | {"namespace": about.namespace},
            type=type_,
            reason=reason,
            message=message[:1000],
            source={"component": _MANAGER},
            firstTimestamp=time,
            lastTimestamp=time,
            count=1,
        )
        try:
            await self.api.request("POST", EVENTS.path(about.namespace), event)
        except ApiError as error:
            if error.status != 409:
                log.warning("%s %s/%s: %s went unrecorded: %s", kind.name, about.namespace, about.name, reason, error)
            return False
        log.info("%s %s/%s: %s: %s", kind.name, about.namespace, about.name, reason, message)
        return True


def _address(manifest: Manifest) -> tuple[str, str]:
    return manifest["metadata"].get("namespace", ""), manifest["metadata"]["name"]


def _require_ours(kind: Kind[Any], live: Resource, manifest: Manifest) -> None:
    if kind is NAMESPACES:
        ours = (
            kind.selects(live) and live.annotations.get(labels.APP) == manifest["metadata"]["annotations"][labels.APP]
        )
    else:
        ours = kind.selects(live)
    if not ours:
        where = f" in {live.namespace}" if live.namespace else ""
        message = (
            f"The {kind.name} {live.name}{where} exists and is not the operator's. {_way_out(kind, live, manifest)}"
        )
        raise Blocked(Obstacle("NameTaken", message, permanent=True, recheck=10))


def _way_out(kind: Kind[Any], live: Resource, manifest: Manifest) -> str:
    """What to do about a name that is taken. Never to delete the object, which may hold restored data."""
    wanted = manifest["metadata"]
    app = wanted.get("annotations", {}).get(labels.APP)
    if kind not in (NAMESPACES, PVCS) or live.annotations.get(labels.APP, app) != app:
        return "Give it or the app another name."
    target = f"{kind.name.lower()} {live.name}" + (f" -n {live.namespace}" if live.namespace else "")
    marks = " ".join(f"{key}={value}" for key, value in wanted["labels"].items())
    commands = f"`kubectl label --overwrite {target} {marks}`"
    if kind is NAMESPACES:
        commands = f"`kubectl annotate {target} {labels.APP}={app}` and {commands}"
    return f"If it holds this app's restored data, hand it over with {commands}. If not, give the app another name."
