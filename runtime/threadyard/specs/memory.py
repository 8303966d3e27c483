"""Long-term memory as data: an agent's collection, and the app's settings for all of them."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from threadyard.specs.base import Portable, Provider
from threadyard.specs.units import Duration, Timeout

MemoryKind = Literal["semantic", "episodic", "procedural", "reflection"]
Dimension = Literal["workspace", "route", "tenant", "user", "agent"]
Weight = Annotated[float, Field(ge=0, le=1000)]


class MemoryField(Portable):
    type: Literal["string", "integer", "number", "boolean"] = "string"
    """The type of the field's value. Omitted: string."""
    description: str | None = None
    """What the model is told of it."""
    choices: tuple[str, ...] = Field((), max_length=256)
    """For a string, the only values that it may have."""
    optional: bool = False
    """Whether a record may lack it. Omitted: false."""


class MemorySpec(Portable):
    kind: MemoryKind = "semantic"
    """A semantic or procedural record replaces one of the same identity. The others add up. Omitted: semantic."""
    scope: tuple[Dimension, ...] = Field(min_length=1, max_length=5)
    """What records are kept apart by. Without tenant or user, all callers share them."""
    fields: dict[str, MemoryField] = Field(default_factory=dict, max_length=64)
    """A record's data, by name. Omitted: the strings subject, predicate and value."""
    identity: tuple[str, ...] = Field((), max_length=64)
    """The fields that say what a record is about. Omitted: subject and predicate for semantic, all for procedural."""


class RecallWeights(Portable):
    relevance: Weight = 0.6
    """The weight of the share of the query's words that match, rare ones counting more. Omitted: 0.6."""
    recency: Weight = 0.3
    """The weight of how new a record is. Omitted: 0.3."""
    confidence: Weight = 0.1
    """The weight of a record's confidence. Omitted: 0.1."""


class Recall(Portable):
    weights: RecallWeights = RecallWeights()
    """How keyword matches are ranked."""
    recency_half_life: Timeout = timedelta(days=14)
    """The age at which a record's recency counts half. Omitted: 336h."""
    candidate_pool: int = Field(256, ge=1, le=10_000)
    """How many of the most relevant matches are ranked. Omitted: 256."""


class FusionWeights(Portable):
    keyword: Weight = 1
    """The weight of the matches by keyword. Omitted: 1."""
    vector: Weight = 1
    """The weight of the matches by embedding. Omitted: 1."""


class Vector(Portable):
    model: str | None = Field(None, min_length=1, max_length=256)
    """Turns hybrid recall on, as in openai:text-embedding-3-small. In a folder, src/embeddings.py does the same."""
    weights: FusionWeights = FusionWeights()
    """How much each of the two lists of matches counts when they are merged."""
    rrf_k: int = Field(60, ge=1)
    """The constant of reciprocal rank fusion. Omitted: 60."""
    vector_k: int = Field(64, ge=1, le=10_000)
    """How many of the nearest records are fused. Omitted: 64."""
    ef_search: int = Field(100, ge=1, le=1000)
    """With an index of the embeddings, how many candidates a search keeps. More miss less, and take longer.
    Omitted: 100.
    """
    recency_weight: Weight = 0.3
    """The share by which being new raises a fused score. Omitted: 0.3."""
    confidence_weight: Weight = 0.1
    """The share by which confidence raises a fused score. Omitted: 0.1."""


class Episodes(Portable):
    enabled: bool = False
    """Whether each turn of an agent with memory leaves a record. Omitted: false."""
    ttl: Timeout = timedelta(days=30)
    """How long such a record is kept. Omitted: 720h."""
    cap: int = Field(500, ge=1)
    """The most episodic records in a namespace. Omitted: 500."""
    include_failed_runs: bool = True
    """Whether a turn that failed leaves a record too. Omitted: true."""


class Consolidate(Portable):
    older_than: Duration = timedelta(days=7)
    """The age from which episodes are summarized. Omitted: 168h."""
    min_batch_size: int = Field(5, ge=1)
    """The fewest episodes of one week that get a summary. Omitted: 5."""
    max_batch_size: int = Field(50, ge=1, le=1000)
    """The most in one summary. Omitted: 50."""
    ttl: Timeout | None = None
    """How long a summary is kept. Omitted: for good."""
    source_ttl: Duration = timedelta(days=7)
    """How long its episodes can still be inspected. Omitted: 168h."""


class Reflect(Portable):
    min_new_records: int = Field(10, ge=1)
    """The fewest new records that are reflected on. Omitted: 10."""
    max_records: int = Field(100, ge=1, le=1000)
    """The most in one model call. Omitted: 100."""
    writes: Literal["candidate", "auto"] = "candidate"
    """Whether insights wait for approval. Omitted: candidate."""


class Distill(Portable):
    model: str = Field("gpt-5.4-mini", min_length=1, max_length=256)
    """The model that writes summaries and insights. Omitted: gpt-5.4-mini."""
    provider: Provider | None = None
    """That model's provider. Omitted: inferred from the model's name."""
    max_batches: int = Field(5, ge=1)
    """The most model calls in one pass. Omitted: 5."""
    consolidate: Consolidate = Consolidate()
    """Summarizing old episodes."""
    reflect: Reflect = Reflect()
    """Drawing insights from new records."""


class Schedule(Portable):
    prune: Timeout | None = None
    """The time between passes that delete expired records and surplus episodes. Omitted: never."""
    consolidate: Timeout | None = None
    """The time between passes that summarize old episodes. Omitted: never."""
    reflect: Timeout | None = None
    """The time between passes that draw insights from new records. Omitted: never."""
    embed: Timeout = timedelta(hours=1)
    """With hybrid recall, the time between passes over records that lack an embedding. Omitted: 1h."""


class MemoryConfig(Portable):
    writes: Literal["candidate", "auto", "ask", "off"] = "candidate"
    """What happens to a record that an agent writes. With candidate it waits for an administrator, and with auto it is
    active at once. ask is like auto, but asks the user before a fact is replaced. With off, agents cannot write.
    Omitted: candidate.
    """
    index_max_entries: int = Field(20, ge=0, le=200)
    """How many of the newest records are shown in the prompt. Omitted: 20."""
    agent: str = Field("primary", min_length=1, max_length=63)
    """The value of the scope `agent`. Omitted: primary."""
    recall: Recall = Recall()
    """How records are found and ranked by keyword."""
    vector: Vector = Vector()
    """Hybrid recall, which finds records by embedding as well as by keyword."""
    episodes: Episodes = Episodes()
    """Records that are written automatically, one for each turn."""
    distill: Distill = Distill()
    """How a model summarizes old episodes (consolidation) and draws insights from records (reflection)."""
    schedule: Schedule = Schedule()
    """Upkeep that the app does by itself, on one replica at a time."""
