import shutil

from tests.agents.authoring import prompt
from tests.examples.research import FOLDER, research_and_approve
from tests.serving import MODEL_KEY, Server
from threadyard.testing import Script, ScriptedModel


async def test_the_research_example_plans_delegates_and_publishes_once_approved(tmp_path):
    app = shutil.copytree(FOLDER, tmp_path / "app", ignore=shutil.ignore_patterns(".threadyard"))
    with ScriptedModel(Script.load(FOLDER / "script.yaml"), api_key=MODEL_KEY) as model:
        server = Server(app, model.url, THREADYARD_PERMISSIONS_MODE=None).start()

        async def nothing_is_published():
            assert not (server.sandbox("t") / "workspace/published").exists()

        try:
            async with server.client() as client:
                await research_and_approve(client, "t", nothing_is_published)
        finally:
            server.stop()
    assert "[corpus/leases.md]" in (server.sandbox("t") / "workspace/published/fencing.md").read_text()
    first_prompt = prompt(model.requests[0])
    for part in ("[pending] Publish it", "cite-sources", "Do not fill the gap", "Finds and quotes"):
        assert part in first_prompt
