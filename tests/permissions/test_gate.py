import pytest
from langchain_core.runnables import RunnableLambda
from langgraph.errors import GraphInterrupt

from threadyard.permissions import PermissionDenied
from threadyard.permissions.gate import Gate
from threadyard.permissions.grants import Grants
from threadyard.permissions.policy import Policy
from threadyard.storage import grants
from threadyard.storage.database import open_database


@pytest.mark.parametrize(("mode", "can_pause"), [("non-interactive", True), ("interactive", False)])
async def test_where_nobody_can_be_asked_the_denial_names_the_rule_to_add(tmp_path, mode, can_pause):
    async with open_database(tmp_path) as database:
        gate = Gate(Policy(mode=mode), Grants(database), "", {}, can_pause=can_pause)
        with pytest.raises(PermissionDenied, match=r"add 'make test' to permissions\.allow\.bash"):
            await RunnableLambda(gate.command).ainvoke("make test -j2")


@pytest.mark.parametrize(
    ("check", "shown", "other"),
    [
        (lambda gate, child: gate.subagent("/a", "helper", child, "work", None, "call"), "/reader", "/writer"),
        (lambda gate, name: gate.memory(name, "id", "old", "new", ask=True), "workspace=app", "workspace=app|route=/b"),
    ],
    ids=["subagent", "memory"],
)
async def test_a_grant_covers_what_was_shown_and_not_another_routes(tmp_path, check, shown, other):
    async with open_database(tmp_path) as database:
        gate = Gate(Policy(), Grants(database), "", {}, can_pause=True)
        with pytest.raises(GraphInterrupt):
            await check(gate, shown)
        [prompt] = gate.asked.values()
        await database.transact(grants.add, "", *prompt.grant)

        await check(gate, shown)
        with pytest.raises(GraphInterrupt):
            await check(gate, other)


LONG = "é" * 600


@pytest.mark.parametrize(
    ("check", "field", "parked"),
    [
        (
            lambda gate, text: gate.tool("deploy", "src/tools/deploy.py", {"note": text}),
            "argsPreview",
            "perm-343d3d2f2261ad31450d0ec44c73bc4d5a74062aa231f387a8673e9d49ab3713",
        ),
        (
            lambda gate, text: gate.subagent("/a", "helper", "/b", text, None, "call"),
            "inputPreview",
            "perm-e9bc4aa6c674584307657a6afc19f070df76b73c208dcc502854d531a689aef4",
        ),
        (
            lambda gate, text: gate.memory("route=/a", "id", LONG, text, ask=True),
            "newContent",
            "perm-390341e6b00a3f511c2a509d708d6eac65cce057cf2f006e072cb37e672b9a44",
        ),
    ],
    ids=["tool", "subagent", "memory"],
)
async def test_an_answer_to_a_prompt_that_an_earlier_release_cut_short_still_counts(tmp_path, check, field, parked):
    """The ids are those that the gate gave while it showed only 500 characters."""
    async with open_database(tmp_path) as database:
        gate = Gate(Policy(), Grants(database), "", {parked: "once"}, can_pause=True)
        await check(gate, LONG)

        with pytest.raises(GraphInterrupt):
            await check(gate, f"{LONG} and more")
        [prompt] = gate.asked.values()
        assert f"{LONG} and more" in prompt.value["detail"][field]
