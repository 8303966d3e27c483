"""GET /audit and `threadyard audit`."""

import asyncio
import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cli.running import cli
from tests.client import code
from threadyard.cli.audit import _word

SAM = ("--header", "x-user: sam", "--header", "x-role: security")


async def refuse(client, thread, *commands):
    """The cheapest act that leaves an entry."""
    for command in commands:
        await client.post(f"/threads/{thread}/commands", json={"command": f"curl {command}"})


async def audit(server, *arguments, status=0):
    return await asyncio.to_thread(cli, server.root, "audit", "--url", server.url, *arguments, status=status)


async def test_only_administrators_read_and_a_tenants_own_sees_no_other(users, thread):
    await refuse(users.ann, thread, "a")
    await refuse(users.eve, thread, "e")
    ours = users.of("amy", "acme", "security")

    assert code(await users.ann.get("/audit", params={"limit": "none"})) == (403, "admin_required")
    assert [each["subject"] for each in await users.entries(thread)] == ["ann", "eve"]
    assert {each["tenant"] for each in (await ours.get("/audit", params={"limit": 1000})).json()["entries"]} == {"acme"}
    assert (await ours.get("/audit", params={"subject": "eve"})).json() == {"entries": [], "next_cursor": None}
    (await ours.get("/usage", params={"since": "2026-01-01", "until": "2026-01-02"})).raise_for_status()
    reads = (await users.sam.get("/audit", params={"subject": "amy"})).json()["entries"]
    assert [(each["action"], each["details"]) for each in reads] == [
        ("audit.read", {"filters": {}}),
        ("audit.read", {"filters": {"subject": "eve"}}),
        ("admin.usage.read", {"since": "2026-01-01", "until": "2026-01-02"}),
    ]
    for method in ("POST", "PUT", "PATCH", "DELETE"):
        assert (await users.sam.request(method, "/audit")).status_code == 405


async def test_entries_are_filtered_by_time_and_paged_to_an_end_although_reading_adds_entries(users, thread):
    await refuse(users.of(thread), thread, "1", "2", "3")
    first, second, third = entries = await users.entries(thread)

    async def read(**query):
        return (await users.sam.get("/audit", params=query)).raise_for_status().json()

    async def between(**times):
        return (await read(subject=thread, action="command.refused", **times))["entries"]

    # SQLite's clock counts milliseconds, so neighbours may have the same time.
    assert await between(since=second["time"]) == [each for each in entries if each["time"] >= second["time"]]
    assert await between(until=third["time"]) == [each for each in entries if each["time"] < third["time"]]
    assert await between(since="9999-12-31T23:59:59-23:00") == await between(until="0001-01-01T00:00:00+23:00") == []
    paged, cursor = [], str(first["id"])
    for _ in range(30):
        page = await read(limit=1, cursor=cursor)
        paged += page["entries"]
        if (cursor := page["next_cursor"]) is None:
            break
    assert (cursor, [each for each in paged if each["thread_id"] == thread]) == (None, [second, third])
    assert (await read(subject="\0"))["entries"] == []
    for bad in ({"since": "2026-01-01T00:00"}, {"cursor": "9" * 19}, {"limit": 1001}, {"thread_id": thread}):
        assert code(await users.sam.get("/audit", params=bad)) == (400, "invalid_request")


async def test_the_command_prints_one_inert_line_for_each_entry(users, server, thread):
    forged = "x\n2026-01-01T00:00:00Z run.started subject=bob\x1b[2J\x9b\u202e\u2028"
    await refuse(users.ann, thread, forged, "second")
    first, _ = await users.entries(thread)

    text = (await audit(server, "--thread", thread, "--since", "1h", *SAM)).stdout
    followed = (await audit(server, "--thread", thread, "--json", "--follow", "--limit", "1", *SAM)).stdout

    assert [line.isprintable() for line in text.splitlines()] == [True, True]
    assert json.loads(followed) == first
    assert "--since is 'noon'" in (await audit(server, "--since", "noon", status=2)).stderr


@settings(derandomize=True)
@given(st.text(st.characters()))
def test_any_text_is_shown_as_one_printable_word(text):
    word = _word(text)

    assert word.isprintable()
    assert re.fullmatch(r'[^\s"=]+|"([^"\\]|\\.)*"', word)
