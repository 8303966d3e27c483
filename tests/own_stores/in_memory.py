"""Stores that keep their data as JSON in a dict, and give way to other tasks at each call, as a remote one would."""

import asyncio

from threadyard.memory import StoredRecord


class Records:
    def __init__(self):
        self.kept = {}

    async def put(self, records):
        await asyncio.sleep(0)
        self.kept |= {record.id: record.model_dump_json() for record in records}

    async def get(self, record_id):
        return next((record for record in await self.every() if record.id == record_id), None)

    async def delete(self, ids):
        await asyncio.sleep(0)
        self.kept = {key: saved for key, saved in self.kept.items() if key not in ids}

    async def list(self, namespace):
        return [record for record in await self.every() if record.namespace == namespace]

    async def namespaces(self):
        return [*{record.namespace for record in await self.every()}]

    async def every(self):
        await asyncio.sleep(0)
        return [*map(StoredRecord.model_validate_json, self.kept.values())]


class Grants:
    def __init__(self):
        self.kept = {}

    async def add(self, grant):
        self.kept.setdefault(grant[:3], grant)

    async def list(self, tenant):
        return [grant for grant in self.kept.values() if tenant in (None, grant.tenant)]

    async def remove(self, grant):
        self.kept.pop(grant[:3], None)
