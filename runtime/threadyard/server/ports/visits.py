"""Record preview links, and the use of ports, in the audit trail."""

import hashlib
import time
from collections.abc import Hashable

from sqlalchemy import Connection

from threadyard.server.ports.tokens import Link
from threadyard.storage import audit
from threadyard.storage.audit import Actor
from threadyard.storage.database import Database
from threadyard.storage.threads import Thread

# One page makes hundreds of requests.
_PERIOD_SECONDS = 600
_REMEMBERED = 4096
_CREATED = "preview.created"


def record_link(connection: Connection, thread: Thread, actor: Actor, link: Link, expires_at: str) -> None:
    details = {"port": link.port, "link": _name(link), "expires_at": expires_at}
    audit.record(connection, _CREATED, actor, thread.id, details=details, once=_name(link))


class Visits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._recorded: dict[Hashable, None] = {}

    async def record(self, thread: Thread, port: int, visitor: Actor | Link) -> None:
        """Once in each period for a visitor and a port, whichever replicas they reach. Raises if it cannot."""
        visit = repr((thread.incarnation, port, visitor, int(time.time() // _PERIOD_SECONDS)))
        if visit not in self._recorded:
            await self._database.transact(_record_visit, thread, port, visitor, visit)
            self._recorded[visit] = None
            if len(self._recorded) > _REMEMBERED:
                del self._recorded[next(iter(self._recorded))]


def _record_visit(connection: Connection, thread: Thread, port: int, visitor: Actor | Link, visit: str) -> None:
    link = None
    if isinstance(visitor, Link):
        # Anyone may hold a link, so there is no subject.
        made = audit.find(connection, _CREATED, thread.id, link := _name(visitor))
        visitor = Actor(tenant=made.tenant if made else thread.tenant)
    audit.record(connection, "port.opened", visitor, thread.id, details={"port": port, "link": link}, once=visit)


def _name(link: Link) -> str:
    """Tells a link from others, and cannot be made into its token."""
    return hashlib.sha256(repr((link.incarnation, link.port, link.expires_at, link.maker)).encode()).hexdigest()[:16]
