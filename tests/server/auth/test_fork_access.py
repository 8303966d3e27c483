"""Who may fork a thread, and whose the fork is."""

# ruff: noqa: F811 - the fixtures are imported
import pytest

from tests.client import code
from tests.server.auth.test_authorization import DENIED, HIDDEN, issuer, serve  # noqa: F401
from threadyard import deny, permit
from threadyard.storage import forks, threads
from threadyard.testing import Script

MIDDLEWARE = """
from threadyard import allow, reject

def middleware(request):
    return reject(418) if request.route_id == "/coder" and request.user.subject == "eve" else allow()
"""
ASK = """
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

graph = StateGraph(MessagesState).add_node("ask", lambda _: interrupt("Go on?") and {}).add_edge(START, "ask")
"""
PARK = {"route": "/ask#graph", "input": {"messages": []}}
WRITE = {"route": "/coder#agent", "input": {"messages": [{"role": "user", "content": "whose fork"}]}}


@pytest.fixture(autouse=True)
def script(scripted):
    scripted.add(Script().user("whose fork").call("writeFile", path="a", content="x").reply("Written."))


async def count(client):
    return await client.transact(lambda connection: connection.exec_driver_sql("SELECT count(*) FROM threads").scalar())


async def test_a_policy_that_denies_any_part_of_a_fork_denies_it(serve, issuer):
    asked, denied = [], []

    def fallback(request):
        asked.append(question := (request.action, request.operation))
        return deny() if question in denied else permit()

    async with serve({"src/app/ask/index.py": ASK}, fallback=fallback) as ann:
        await ann.post("/threads/t/runs/wait", json=PARK)
        asked.clear()
        assert (await ann.post("/threads/t/fork")).status_code == 200
        reads = [("read", f"thread.{name}") for name in ("fork", "get", "state", "files", "pending_interrupts")]
        assert asked == [*reads, ("create", "thread.fork"), ("update", "thread.fork")]

        for question in [*asked]:
            denied[:] = [question]
            assert code(await ann.post("/threads/t/fork")) == (HIDDEN if question in reads else DENIED), question
        assert await count(ann) == 2


async def test_a_fork_is_its_makers_and_the_middleware_still_guards_its_content(serve, issuer):
    def create(request):
        return permit({"by": request.user.subject, "title": (request.requested_metadata or {}).get("title")})

    async with serve({"src/middleware.py": MIDDLEWARE}, create=create, fallback=lambda _: permit()) as ann:
        await ann.post("/threads/t/runs/wait", json=WRITE)
        bob, eve = issuer.sign("bob", org="rival"), issuer.sign("eve")

        copy = (await ann.post("/threads/t/fork", json={"metadata": {"title": "Mine"}}, headers=bob)).json()

        stored = await ann.transact(threads.get, copy["thread_id"])
        assert (stored.subject, stored.tenant, stored.stamp) == ("bob", "rival", {"by": "bob", "title": "Mine"})
        assert (await ann.post("/threads/t/fork", headers=eve)).status_code == 418
        assert (await ann.get(f"/threads/{stored.id}/files", headers=eve)).status_code == 418


async def test_another_tenants_prompts_cannot_be_forked_even_if_they_come_after_the_check(serve, issuer):
    async with serve({"src/app/ask/index.py": ASK}, fallback=lambda _: permit()) as ann:
        thread = (await ann.post("/threads")).json()["thread_id"]
        checked = await ann.transact(threads.get, thread)
        await ann.post(f"/threads/{thread}/runs/wait", json=PARK)

        assert code(await ann.post(f"/threads/{thread}/fork", headers=issuer.sign("bob", org="rival"))) == DENIED
        with pytest.raises(forks.SourceBusy):
            await ann.transact(forks.begin, forks.ForkRequest(checked, None, {}), "fork", "replica")


async def test_a_late_deletion_of_the_unfinished_fork_leaves_the_finished_one(serve):
    async with serve() as ann:
        source = await ann.transact(threads.create, "t", {})
        # As another replica does, which has listed it and takes this one for dead.
        ann.app.state.replica.forks.in_progress.add("fork")
        fork = await ann.transact(forks.begin, forks.ForkRequest(source, None, {}), "fork", ann.app.state.replica.id)
        [listed] = await ann.transact(threads.being_deleted, ann.app.state.replica.id)
        finished = await ann.transact(forks.finish, fork, None)

        await ann.transact(threads.begin_deletion, *listed)

        assert await ann.transact(threads.get, "fork") == finished


async def test_a_forks_sandbox_counts_against_its_maker(serve, issuer):
    async with serve() as ann:
        ann.app.state.replica.services.sandboxes.occupancy._limit = 1
        await ann.post("/threads/t/runs/wait", json=WRITE)

        refused = await ann.post("/threads/t/fork")

        assert (code(refused), "too_many_sandboxes" in refused.text) == ((503, "sandbox_unavailable"), True)
        ann.app.state.replica.services.sandboxes.occupancy._limit = 2
        assert (await ann.post("/threads/t/fork")).status_code == 200
        assert await count(ann) == 2
