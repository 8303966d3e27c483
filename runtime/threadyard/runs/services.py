"""The services that all of an app's runs share."""

from collections.abc import Mapping
from dataclasses import dataclass

from threadyard.agents.programs.builder import Program
from threadyard.agents.redaction import Redactor
from threadyard.loading.route import App
from threadyard.memory.own_store import RecordStore
from threadyard.memory.store import MemoryStore
from threadyard.permissions.grants import Grants, GrantStore, OwnGrants
from threadyard.permissions.policy import Policy
from threadyard.sandbox.service import Sandboxes
from threadyard.storage.database import Database
from threadyard.storage.fence import Lease
from threadyard.storage.history.checkpointer import Checkpointer
from threadyard.storage.history.own_checkpointer import OwnCheckpointer, Saver
from threadyard.store.stores import Stores
from threadyard.telemetry.metrics import Metrics


@dataclass(frozen=True)
class OwnStores:
    """What the app's src/stores.py gives. None stands for the database."""

    memory: RecordStore | None = None
    grants: GrantStore | None = None
    checkpointer: Saver | None = None


@dataclass(frozen=True)
class Services:
    app: App
    programs: Mapping[str, Program]
    """By route key."""
    database: Database
    sandboxes: Sandboxes
    redact: Redactor
    memory: MemoryStore
    policy: Policy
    metrics: Metrics
    store: Stores
    own: OwnStores

    @property
    def grants(self) -> Grants:
        return Grants(self.database) if self.own.grants is None else OwnGrants(self.database, self.own.grants)

    def checkpointer(self, lease: Lease | None = None, **options: bool) -> Checkpointer:
        """A new checkpointer, which only reads unless it has a run's lease."""
        if self.own.checkpointer is None:
            return Checkpointer(self.database, lease, **options)
        return OwnCheckpointer(self.own.checkpointer, self.database, lease, **options)
