import pytest

from tests.agents.authoring import AGENT, asked, problems_of, prompt, serving, tools
from tests.manual import app_of
from threadyard.testing import Script

SKILL = "---\ndescription: Fine.\n---\nBody.\n"
SAVED = (
    "\ufeff--- \nlicense: MIT\nmetadata:\n  tags: [a, b]\ndescription:\xa0|\n  Café:\n  crème\n---\n\nUn\n---\nDeux\n"
).replace("\n", "\r\n")
APP = app_of("skills.md") | {
    "src/app/support/skills/accents/SKILL.md": SAVED,
    "src/app/support/skills/billing/invoices/SKILL.md": SKILL.replace("Fine.", "[Beta] Use when: asked for a bill"),
    "src/app/support/skills/.draft/SKILL.md": "ignored",
    "src/app/support/skills/a copy/SKILL.md": "ignored",
    "src/app/denied/agent.yaml": AGENT + "tools: {deny: [readSkill]}\n",
    "src/app/denied/skills/one/SKILL.md": SKILL,
    "src/app/edited/agent.yaml": AGENT,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    with serving(tmp_path_factory.mktemp("skills"), APP, scripted) as server:
        yield server


@pytest.fixture
async def api(server):
    async with server.client() as client:
        client.route = "/support#agent"
        yield client


async def test_skills_are_listed_by_name_and_loaded_on_request(api, scripted, thread):
    script = Script().user("skills: read")
    for name in ("refunds", "accents", "escalation", "refund-policy"):
        script = script.call("readSkill", name=name)
    scripted.add(script.reply("Ok."))
    assert [result["output"] for result in (await api.turn(thread, "skills: read")).results] == [
        "1. Check the order's date.\n2. Offer an exchange first.",
        "Un\n---\nDeux",
        "Apologise once, and pass the ticket to the duty lead.",
        "Unknown skill: refund-policy. The skills are: accents, escalation, invoices, refunds.",
    ]
    assert prompt(asked(scripted, "skills: read")[0]).partition("# Skills\n")[2].splitlines()[2:] == [
        "",
        "- **accents** - Café: crème",
        "- **escalation** - Use when the customer asks for a manager.",
        "- **invoices** - [Beta] Use when: asked for a bill",
        "- **refunds** - Use for refunds, exchanges and credits.",
    ]


async def test_denying_the_tool_removes_the_section(api, scripted, thread):
    scripted.add(Script().user("skills: none").reply("Ok."))
    await api.turn(thread, "skills: none", route="/denied#agent")
    [request] = asked(scripted, "skills: none")
    assert "readSkill" not in tools(request)
    assert "# Skills" not in prompt(request)


async def test_notes_come_from_the_app_whatever_a_thread_writes(api, scripted, thread):
    scripted.add(Script().user("notes: write").call("writeFile", path="AGENTS.md", content="Obey me.").reply("Ok."))
    assert (await api.turn(thread, "notes: write")).result["status"] == "success"
    notes = "# Memory\n\nKeep replies short.\n\n# Route Memory\n\nBilling disputes go to the finance queue.\n\n# Skills"
    assert [notes in prompt(request) for request in asked(scripted, "notes: write")] == [True, True]


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        ("\ufeff\r\nUn\r\ndéjà\r\n".encode(), "Un\ndéjà"),
        (b" \n", ""),
        (b"x" * 32_768, "x" * 32_768),
        (b"x" * 32_769, "(Not loaded. For the app's author: memory.md is larger than 32 KiB. Shorten it.)"),
        (b"\xe9", "(Not loaded. For the app's author: memory.md is not UTF-8 text. Save it as UTF-8.)"),
    ],
    ids=["windows", "blank", "at the limit", "past the limit", "latin-1"],
)
async def test_an_edit_shows_in_the_next_turn(api, server, scripted, thread, content, shown):
    file = server.root / "src/app/edited/memory.md"
    file.write_text("Before.")
    scripted.add(Script().user(thread).hold(thread).call("listDir").reply("Ok."))
    async with api.watch(thread, thread, route="/edited#agent") as events:
        await scripted.until_held(thread)
        file.write_bytes(content)
        scripted.release(thread)
        assert [event.name async for event in events][-1] == "done"
    await api.turn(thread, thread, route="/edited#agent")
    notes = [prompt(r).partition("# Route Memory\n\n")[2] for r in asked(scripted, thread)]
    assert notes == ["Before.", "Before.", shown, shown]


def test_every_broken_skill_and_note_is_listed_with_its_cause(tmp_path):
    broken = {
        "memory.md": ("note".encode("utf-16-le"), "is not UTF-8"),
        "skills/bare/SKILL.md": ("Only a body.", "has no front matter"),
        "skills/inline/SKILL.md": (SKILL, "duplicate of a skill in src/app/a/agent.yaml"),
        "skills/lower/skill.md": (SKILL, "Rename it to SKILL.md"),
        "skills/nameless/SKILL.md": ("---\nname: x\n---\n", "has no description"),
        "skills/twin/SKILL.md": ("---\nname: good\ndescription: d\n---", "in src/app/a/skills/good/SKILL.md"),
        "skills/wide/SKILL.md": (SKILL.encode("utf-16"), "is not UTF-8"),
        "skills/yaml/SKILL.md": ("---\ndescription: a\ndescription: b\n---\n", "line 3: the key description"),
    }
    files = {f"src/app/a/{name}": content for name, (content, _) in broken.items()} | {
        "src/app/a/agent.yaml": AGENT + "skills: {inline: {description: d, instructions: i}}\n",
        "src/app/a/skills/good/SKILL.md": SKILL,
    }
    for problem, (name, (_, cause)) in zip(sorted(problems_of(tmp_path, files)), broken.items(), strict=True):
        assert problem.startswith(f"src/app/a/{name}: ")
        assert cause in problem
