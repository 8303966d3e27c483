"""Long-term memory: what an app's own code, such as a test or an administrator's page, needs to use the store."""

from threadyard.memory.browsing import BrowseQuery, InvalidCursor, Page, Stats
from threadyard.memory.namespaces import namespace
from threadyard.memory.own_store import RecordStore, StoredRecord
from threadyard.memory.records import NoSuchRecord, NotACandidate, Record, Source
from threadyard.memory.search import SearchQuery
from threadyard.memory.store import MemoryStore

__all__ = [
    "BrowseQuery",
    "InvalidCursor",
    "MemoryStore",
    "NoSuchRecord",
    "NotACandidate",
    "Page",
    "Record",
    "RecordStore",
    "SearchQuery",
    "Source",
    "Stats",
    "StoredRecord",
    "namespace",
]
