"""The watches, against a server that speaks the API server's list and watch and says what each test tells it to."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from kubernetes_asyncio.client import ApiClient, Configuration

from tests.cluster.waiting import eventually
from tests.patience import PATIENCE
from threadyard_operator.control import api, watches
from threadyard_operator.control.api import PAGE, Api, ApiError
from threadyard_operator.control.cache import Cache
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.kinds import PVCS

GONE = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old resource version"}}
CUT = object()


def pvc(name, version, **metadata):
    identity = {"name": name, "namespace": "ns", "uid": name, "resourceVersion": str(version)}
    return {"metadata": identity | {"creationTimestamp": "2030-01-01T00:00:00Z"} | metadata}


def bookmark(version):
    return {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str(version)}}}


class Server:
    def __init__(self):
        self.items, self.version, self.status = [pvc("a", 1)], 10, 200
        self.lists, self.may_list, self.open_watches = 0, asyncio.Event(), asyncio.Queue()
        self.may_list.set()
        # By the offset of a page, the status that its next request gets.
        self.refusals = {}

    async def answer(self, request):
        if self.status != 200:
            return web.json_response({"message": "refused"}, status=self.status)
        if "watch" in request.query:
            return await self._watch(request)
        start, limit = int(request.query.get("continue", 0)), int(request.query["limit"])
        if status := self.refusals.pop(start, None):
            return web.json_response({"message": "refused"}, status=status)
        if limit > 1:
            self.lists += start == 0
            await self.may_list.wait()
        more = {"continue": str(start + limit)} if start + limit < len(self.items) else {}
        metadata = {"resourceVersion": str(self.version)} | more
        return web.json_response({"metadata": metadata, "items": self.items[start : start + limit]})

    async def _watch(self, request):
        assert request.query["allowWatchBookmarks"] == "true"
        assert request.query["labelSelector"] == PVCS.selector
        await (response := web.StreamResponse()).prepare(request)
        self.open_watches.put_nowait((int(request.query["resourceVersion"]), events := asyncio.Future()))
        for event in await events:
            if event is CUT:
                request.transport.close()
            else:
                await response.write(json.dumps(event).encode() + b"\n")
        return response

    async def next_watch(self):
        """The version that it asks for, and a function that sends it events and ends it."""
        version, events = await asyncio.wait_for(self.open_watches.get(), PATIENCE)
        return version, lambda *sent: events.set_result(sent)

    def names(self):
        return sorted(each.name for each in self.cluster[PVCS].all())


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setattr(watches, "_RETRY", 0.001)
    monkeypatch.setattr(api, "_PAGE_RETRY", 0.001)
    server, application = Server(), web.Application()
    application.router.add_get(PVCS.path(), server.answer)
    async with TestServer(application) as http, ApiClient(Configuration(host=str(http.make_url("")))) as client:
        server.cluster = Cluster(Api(client), Cache())
        server.watch = watches.Watch(server.cluster, PVCS)
        server.running = asyncio.create_task(server.watch.run())
        yield server
        server.running.cancel()
        await asyncio.wait([server.running])


async def test_a_watch_that_ends_goes_on_from_its_last_event_or_bookmark_with_no_list(server):
    version, send = await server.next_watch()
    assert version == 10
    large = pvc("b", 11, annotations={"note": "x" * 5_000_000})
    send({"type": "ADDED", "object": large}, {"type": "DELETED", "object": pvc("a", 12)})
    version, send = await server.next_watch()
    assert (version, server.names()) == (12, ["b"])
    send(bookmark(40))
    assert (await server.next_watch())[0] == 40
    assert server.lists == 1


async def test_a_version_that_is_too_old_brings_a_list_which_finds_the_missed_deletion(server):
    _, send = await server.next_watch()
    server.items, server.version = [pvc("b", 20)], 30
    send(GONE)
    assert (await server.next_watch())[0] == 30
    assert server.names() == ["b"]


async def test_an_event_that_cannot_be_read_stops_no_other(server):
    _, send = await server.next_watch()
    send({"type": "ADDED", "object": pvc("b", 11, creationTimestamp="")}, {"type": "ADDED", "object": pvc("c", 12)})
    assert (await server.next_watch())[0] == 12
    assert server.names() == ["a", "c"]


async def test_a_kind_whose_crd_is_deleted_is_empty_until_it_is_back(server):
    _, send = await server.next_watch()
    server.status = 404
    send()
    await eventually(lambda: not server.names())
    server.items, server.version, server.status = [pvc("b", 20)], 30, 200
    assert (await server.next_watch())[0] == 30
    assert server.names() == ["b"]


async def test_objects_that_outlast_a_passing_404_come_back_unchanged(server):
    _, send = await server.next_watch()
    server.status = 404
    send()
    await eventually(lambda: not server.names())
    server.status = 200
    await server.next_watch()
    assert server.names() == ["a"]


async def test_a_watch_that_is_refused_for_too_long_gives_up(server):
    _, send = await server.next_watch()
    server.status = 403
    send()
    with pytest.raises(ApiError, match="refused"):
        await asyncio.wait_for(server.running, PATIENCE)
    assert server.names() == ["a"]


async def test_watches_that_a_proxy_cuts_are_no_outage(server, monkeypatch):
    monkeypatch.setattr(watches, "_MOST_FAILURES", 1)
    _, send = await server.next_watch()
    send(CUT)
    await eventually(lambda: server.running.done() or server.open_watches.qsize())
    assert not server.running.done()
    assert ((await server.next_watch())[0], server.lists) == (10, 1)


@pytest.mark.parametrize(("status", "lists"), [(429, 1), (503, 1), (410, 2)])
async def test_a_list_starts_over_only_if_its_continue_token_has_expired(server, status, lists):
    _, send = await server.next_watch()
    server.items, server.version = [pvc(f"p{n}", 20) for n in range(PAGE + 1)], 30
    server.lists, server.refusals = 0, {PAGE: status}
    send(GONE)
    assert (await server.next_watch())[0] == 30
    assert (server.lists, len(server.names())) == (lists, PAGE + 1)


async def test_a_new_leader_outlasts_a_list_that_is_refused(server):
    await server.next_watch()
    server.items, server.version, server.refusals = [pvc("b", 20)], 30, {0: 429}
    await asyncio.wait_for(server.watch.catch_up(), PATIENCE)
    assert server.names() == ["b"]


async def test_a_new_leaders_late_watch_does_not_bring_back_what_the_last_leader_deleted(server):
    _, send = await server.next_watch()
    server.version = 30
    await asyncio.wait_for(server.watch.catch_up(), PATIENCE)
    send({"type": "ADDED", "object": pvc("deleted-at-25", 20)})
    version, send = await server.next_watch()
    assert (version, server.names()) == (20, ["a"])
    send({"type": "DELETED", "object": pvc("deleted-at-25", 25)}, {"type": "ADDED", "object": pvc("b", 31)})
    await server.next_watch()
    assert server.names() == ["a", "b"]


async def catching_up_with_many(server):
    """A standby with over a page of objects, whose watch has gone quiet, wins the Lease at version 50."""
    _, send = await server.next_watch()
    server.items, server.version = [pvc(f"p{n}", 20) for n in range(PAGE + 1)], 30
    send(GONE)
    await server.next_watch()
    server.items, server.version = [*server.items, pvc("last-write", 45)], 50
    server.may_list.clear()
    catching_up = asyncio.create_task(server.watch.catch_up())
    version, send = await server.next_watch()
    assert version == 30
    return catching_up, send


async def test_a_new_leader_need_not_wait_for_a_list_once_a_bookmark_has_passed_the_present(server):
    catching_up, send = await catching_up_with_many(server)
    send(bookmark(44), {"type": "ADDED", "object": pvc("last-write", 45)}, bookmark(50))
    await asyncio.wait_for(catching_up, PATIENCE)
    assert "last-write" in server.names()


async def test_a_new_leader_waits_for_the_list_if_the_bookmarks_stay_behind(server):
    catching_up, send = await catching_up_with_many(server)
    send({"type": "ADDED", "object": pvc("earlier-write", 43)}, bookmark(44))
    await eventually(lambda: "earlier-write" in server.names())
    assert not catching_up.done()
    server.may_list.set()
    await asyncio.wait_for(catching_up, PATIENCE)
    assert "last-write" in server.names()
