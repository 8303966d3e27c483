"""Turn checkpoints into rows that hold only what changed, and back. No I/O."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from langgraph.checkpoint.serde.base import SerializerProtocol

from threadyard.fingerprints import fingerprint
from threadyard.storage.history import diffs
from threadyard.storage.history.checkpoints import Found, Segment, Step
from threadyard.storage.history.diffs import Stored
from threadyard.storage.own_stores import StoreFailed

# LangGraph puts this in the metadata of a checkpoint whose DeltaChannels are rebuilt from earlier ones.
_NEEDS_HISTORY = "counters_since_delta_snapshot"
# During a rollout, a replica of an earlier format must fail on such a row, and not take it for the whole state.
_HAS_REFS = b"partial-"
KEPT_BY_THE_APP = b"own:"
"""The state of a checkpoint whose values are in the app's own checkpointer."""
_INTERNAL = ("__", "branch:", "join:")


@dataclass(frozen=True)
class Base:
    """A stored checkpoint, which the next one is compared with."""

    id: str | None = None
    versions: Mapping[str, object] = field(default_factory=dict)
    inline: Mapping[str, object] = field(default_factory=dict)
    stored: Mapping[str, Stored] = field(default_factory=dict)
    deltas: Mapping[str, object] = field(default_factory=dict)
    """LangGraph's counters, for the channels that are rebuilt from earlier checkpoints."""
    messages: Mapping[Hashable, bytes] = field(default_factory=dict)
    """The stored form of its messages, by fingerprint, so that a step packs only those that it adds or changes."""


@dataclass(frozen=True)
class Encoded:
    step: Step
    segments: list[Segment]
    base: Base


@dataclass(frozen=True)
class Codec:
    serde: SerializerProtocol

    def pack(self, value: object) -> bytes:
        kind, data = self.serde.dumps_typed(value)
        return b"%s:%s" % (kind.encode(), data)

    def unpack(self, stored: bytes) -> Any:
        kind, _, data = stored.partition(b":")
        return self.serde.loads_typed((kind.decode(), data))

    def encode(
        self,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        place: tuple[str, str | None, str],
        base: Base,
        free: dict[str, int],
    ) -> Encoded:
        """`place` is the namespace, the parent's id and the run's. It takes the new items' numbers out of `free`."""
        namespace, parent_id, run_id = place
        others = _of_other_graphs(checkpoint, base) if base.id == parent_id else set()
        inline = {name: value for name, value in base.inline.items() if name in others}
        stored = {name: value for name, value in base.stored.items() if name in others}
        segments, messages = [], dict[Hashable, bytes]()

        def pack_item(item: object) -> bytes:
            if not isinstance(item, BaseMessage):
                return self.pack(item)
            key = fingerprint(item)
            return messages.setdefault(key, base.messages.get(key) or self.pack(item))

        for name, value in checkpoint["channel_values"].items():
            if (parts := diffs.split(value, pack_item)) is None:
                inline[name] = value
                continue
            start = free.get(name, 0)
            stored[name], new = diffs.diff(base.stored.get(name), *parts, start)
            if new:
                free[name] = start + len(new)
                segments.append(Segment(namespace, name, start, free[name], self.pack(new)))
        state = (_HAS_REFS if stored else b"") + self.pack({**checkpoint, "channel_values": inline})
        refs = {name: each.ref for name, each in stored.items()} or None
        deltas = {name: counts for name, counts in base.deltas.items() if name in others} | _deltas(metadata)
        described = self.pack({**metadata, _NEEDS_HISTORY: deltas} if deltas else metadata)
        step = Step(namespace, checkpoint["id"], parent_id, run_id, not deltas, described, state, refs)
        versions = {**checkpoint["channel_versions"]}
        return Encoded(step, segments, Base(step.id, versions, inline, stored, deltas, messages))

    def decode(self, found: Found) -> tuple[Checkpoint, Base] | None:
        """None if the checkpoint was pruned while it was being read."""
        if found.step.state == KEPT_BY_THE_APP:
            raise StoreFailed("checkpointer", "has this thread's checkpoints, and is not in use. Put it back.")
        items: dict[str, dict[int, bytes]] = {}
        for segment in found.segments:
            items.setdefault(segment.channel, {}).update(enumerate(self.unpack(segment.data), segment.start))
        try:
            stored = {name: diffs.gathered(ref, items[name]) for name, ref in (found.step.refs or {}).items()}
        except KeyError:
            return None
        row = self.unpack(found.step.state.removeprefix(_HAS_REFS))
        deltas = {} if found.step.whole else _deltas(self.unpack(found.step.metadata))
        base = Base(found.step.id, {**row["channel_versions"]}, row["channel_values"], stored, deltas)
        values = {**base.inline, **{name: diffs.joined(each, self.unpack) for name, each in stored.items()}}
        return cast(Checkpoint, {**row, "channel_values": values}), base


def is_whole(metadata: Mapping[str, Any]) -> bool:
    """Whether a checkpoint can be read without those before it."""
    return not _deltas(metadata)


def _deltas(metadata: Mapping[str, Any]) -> dict[str, object]:
    return {**(metadata.get(_NEEDS_HISTORY) or {})}


def _of_other_graphs(checkpoint: Checkpoint, parent: Base) -> set[str]:
    """The fields that another route left on the thread. LangGraph drops their values, and keeps their versions."""
    return {
        name
        for name, version in checkpoint["channel_versions"].items()
        if name not in checkpoint["channel_values"]
        and parent.versions.get(name) == version
        and not name.startswith(_INTERNAL)
    }
