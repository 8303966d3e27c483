"""Who sees a thread's access stamp in its body."""

# ruff: noqa: F811 - the fixtures are imported
import pytest

from tests.client import code
from tests.server.auth.test_authorization import issuer, serve  # noqa: F401
from threadyard.errors import StartupError

POLICY = """
from threadyard import deny, permit

def create(request):
    return permit({"by": request.user.subject})

def fallback(request):
    return deny() if (request.user.subject, request.operation) == ("eve", "thread.get") else permit()
"""
SHOWING = {"src/thread_access.py": POLICY + "show_stamp = True\n"}


async def bodies(client):
    """A new thread and its fork, from each endpoint that answers with a thread."""
    made = (await client.post("/threads")).json()
    path = f"/threads/{made['thread_id']}"
    answers = [await client.get(path), await client.patch(path, json={"title": "A"}), await client.post(f"{path}/fork")]
    return [made, *(each.json() for each in answers), *(await client.get("/threads")).json()["threads"]]


async def test_a_stamp_stays_on_the_server_unless_the_policy_shows_it(serve):
    async with serve({"src/thread_access.py": POLICY}) as ann:
        assert [("thread_id" in body, "stamp" in body) for body in await bodies(ann)] == [(True, False)] * 6


async def test_a_shown_stamp_reaches_only_those_who_may_get_the_thread_and_no_client_sets_it(serve, issuer):
    async with serve(SHOWING) as ann:
        assert [body.get("stamp") for body in await bodies(ann)] == [{"by": "ann"}] * 6

        eve = issuer.sign("eve")
        made = (await ann.post("/threads", headers=eve)).json()
        listed = (await ann.get("/threads", headers=eve)).json()["threads"]
        assert ["stamp" in body for body in (made, *listed)] == [False] * 4

        path, forged = f"/threads/{made['thread_id']}", {"stamp": {"by": "ann"}}
        for method, url in (("POST", "/threads"), ("PATCH", path), ("POST", f"{path}/fork")):
            assert code(await ann.request(method, url, json=forged)) == (400, "invalid_request")
        assert (await ann.patch(path, json={"metadata": forged})).json()["stamp"] == {"by": "eve"}


async def test_a_switch_that_is_not_a_boolean_stops_start_up(serve):
    with pytest.raises(StartupError, match="show_stamp is not True or False"):
        async with serve({"src/thread_access.py": POLICY + "show_stamp = 'no'\n"}):
            pass
