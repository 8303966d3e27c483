"""What authors write, in an image of their own or declared in the AgentApp, with the thread's Pod behind it."""

import yaml

from tests.agents.authoring import prompt as prompt_of
from tests.client import Turn, read_events
from tests.cluster.images import RESEARCH_IMAGE
from tests.examples.research import FOLDER, research_and_approve
from threadyard.testing import Script


async def test_the_research_example_runs_from_its_own_image_beside_declared_agents(make_app, model_env, cluster_model):
    example = yaml.safe_load((FOLDER / "agentapp.yaml").read_text())["spec"]
    assert example["image"].rpartition("/")[2] == RESEARCH_IMAGE.rpartition("/")[2]
    agents = {
        "coder": {
            "plan": "- [ ] Ask the worker",
            "skills": {"style": {"description": "The house style.", "instructions": "Be brief."}},
            "subagents": {"helper": "worker"},
            "tools": {"deny": ["writeFile"]},
        },
        "worker": {"model": "gpt-5.4-mini", "systemPrompt": "You do the work.", "tools": {"allow": ["runBash"]}},
    }
    permissions = {"allow": {"bash": ["id"]}, "deny": {"bash": ["rm"]}}
    app = await make_app(image=RESEARCH_IMAGE, env=model_env, agents=agents, permissions=permissions)
    await cluster_model.add(Script.load(FOLDER / "script.yaml"))

    async def nothing_is_published():
        assert (await (await app.sandbox_of("t")).sh("ls reports; test ! -e published")).stdout == "fencing.md\n"

    async with app.client() as client:
        await research_and_approve(client, "t", nothing_is_published)
        assert "[corpus/leases.md]" in (await (await app.sandbox_of("t")).sh("cat published/fencing.md")).stdout

        work = (
            Script().user("the declared job").call("runBash", command="id -u").also("runBash", command="rm -r corpus")
        )
        await cluster_model.add(work.call("runBash", command="ls corpus").reply("", quote_result=True))
        await cluster_model.add(
            Script().user("delegate it").call("task", subagent="helper", input="the declared job").reply("Done.")
        )
        paused = await client.turn("declared", "delegate it")
        outputs = [str(result["output"]) for result in paused.all("subagent.tool_result")]
        assert sorted(("1000" in output, "denied" in output) for output in outputs) == [(False, True), (True, False)]
        # The image's own threadyard.yaml allows ls, and the AgentApp's list has replaced that one.
        (prompt,) = paused.all("interrupt")
        assert prompt["detail"]["command"] == "ls corpus"
        body = {
            "route": "/coder#agent",
            "resume": [{"interruptId": prompt["interruptId"], "status": "resolved", "payload": "once"}],
        }
        async with client.stream("POST", "/threads/declared/resume", json=body) as sent:
            resumed = Turn([event async for event in read_events(sent)])
        assert "leases.md" in resumed.result["output"]

    asked = next(each for each in await cluster_model.requests() if "delegate it" in str(each["messages"][-1]))
    assert {"writeTodos", "readSkill", "task", "writeFile"} - {tool["function"]["name"] for tool in asked["tools"]} == {
        "writeFile"
    }
    assert "[pending] Ask the worker" in prompt_of(asked)
