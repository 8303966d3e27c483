import asyncio
import json
import re
import subprocess

from tests.cli.running import cli
from tests.client import Client
from tests.serving import CODER, MODEL_KEY, THREADYARD, environment, until, write_app
from threadyard.testing import Script


def test_chat_streams_shows_the_plan_and_asks_and_keeps_escapes_off_the_terminal(tmp_path, scripted):
    todos = [{"content": "Say [bold]hi", "status": "in_progress"}]
    script = Script().user("chat plan").call("writeTodos", todos=todos).call("runBash", command="echo ran")
    scripted.add(script.reply("Done \x1b[2J.").user("chat fail").fail(400).reply("No."))
    files = {"threadyard.yaml": "", "src/app/coder/plan.md": "", ".env": f"OPENAI_API_KEY={MODEL_KEY}"}
    write_app(tmp_path, CODER | files)

    first = cli(tmp_path, "chat", "--thread", "t", stdin="chat plan\n", OPENAI_BASE_URL=scripted.url).stdout
    second = cli(tmp_path, "chat", "--thread", "t", stdin="maybe\no\nchat fail\n", OPENAI_BASE_URL=scripted.url).stdout

    assert "[>] Say [bold]hi" in first
    assert "← ran" not in first
    for part in ('command: "echo ran"', "← ran", "Done \\x1b[2J.", "error: "):
        assert part in second


def test_chat_does_not_take_always_for_a_line_that_no_rule_can_cover(tmp_path, scripted):
    scripted.add(Script().user("chat redirect").call("runBash", command="echo a > b").reply("Refused."))
    write_app(tmp_path, CODER | {"threadyard.yaml": "", ".env": f"OPENAI_API_KEY={MODEL_KEY}"})

    shown = cli(tmp_path, "chat", stdin="chat redirect\na\nd\n", OPENAI_BASE_URL=scripted.url).stdout

    assert shown.count("[o]nce or [d]eny?") == 2
    assert "the user refused" in shown
    assert "suggestedPattern" not in shown


async def test_threads_are_run_listed_tailed_cancelled_and_deleted_at_a_url(start_server, scripted, tmp_path):
    scripted.add(Script().user("cli hello").reply("Hello.").user("cli slow").hold("cli").reply("Late."))
    server = start_server(THREADYARD_TOKEN="token")

    def at(*arguments, **options):
        return cli(tmp_path, *arguments, "--url", server.url, **{"THREADYARD_TOKEN": "token"} | options)

    assert (
        json.loads(at("run", "/coder", "-m", "cli hello", "--thread", "..").stdout)["messages"][1]["content"]
        == "Hello."
    )
    assert "No turn of the script" in at("run", "coder", "-m", "unscripted", status=1).stderr
    assert "Authorization" in at("threads", "list", status=2, THREADYARD_TOKEN="wrong").stderr
    write_app(tmp_path, {".env": f"THREADYARD_URL={server.url}\nTHREADYARD_TOKEN=token"})
    assert "/coder#agent" in cli(tmp_path, "threads", "list").stdout
    assert "> cli hello\nHello." in at("threads", "tail", "..").stdout
    async with server.client("token") as api, api.watch("a/b", "cli slow"):
        assert [each["thread_id"] for each in json.loads(at("threads", "list", "--status=busy", "--json").stdout)] == [
            "a/b"
        ]
        at("threads", "cancel", "a/b")
    at("threads", "delete", "a/b")
    assert "No thread has this id" in at("threads", "tail", "a/b", status=2).stderr
    server.kill()
    assert "cannot be reached" in at("threads", "list", status=2).stderr


async def test_dev_reloads_on_one_port_keeps_threads_and_survives_a_syntax_error(tmp_path):
    entry = "src/app/echo/index.py"
    source = "import os\n\n\ndef workflow(input):\n    return [{}, os.environ['WORD']]\n"
    root, log = write_app(tmp_path / "app", {entry: source.format(1), ".env": "WORD=one"}), tmp_path / "log"
    with log.open("w") as output:
        dev = subprocess.Popen(
            [THREADYARD, "dev", "--port", "0"], cwd=root, env=environment(), stdout=output, stderr=output
        )

    async def answer(starts):
        urls = await until(
            lambda: (found := re.findall(r" on (http\S+)\n", log.read_text()))[starts - 1 :] and found, 90
        )
        [url] = set(urls)
        async with Client(url) as api:
            output = (await api.post(f"/threads/t{starts}/runs/wait", json={"route": "/echo#workflow"})).json()
            return output, len((await api.get("/threads")).json()["threads"])

    try:
        assert await answer(1) == ([1, "one"], 1)
        write_app(root, {entry: "def ("})
        await until(lambda: "SyntaxError" in log.read_text() and "when you save" in log.read_text())
        write_app(root, {".env": "WORD=two", entry: source.format(2)})
        assert await answer(2) == ([2, "two"], 2)
        write_app(root, {"threadyard.yaml": "env: ../team/vars"})
        await until(lambda: "does not exist" in log.read_text() and log.read_text().count(" on http") == 3)
        write_app(tmp_path, {"team/vars": "WORD=three"})
        assert await answer(4) == ([2, "three"], 3)
    finally:
        dev.terminate()
    assert await asyncio.to_thread(dev.wait, 30) == 0
    assert (root / ".threadyard/agent.schema.json").exists()
    assert "Traceback" not in log.read_text()
    assert "threadyard.audit" not in log.read_text()
