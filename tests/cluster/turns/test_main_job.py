"""An applied AgentApp, called over HTTP, whose agent works in each thread's own Pod."""

import asyncio

import pytest

from tests.client import code
from tests.cluster.apps import MODEL_KEY, shared_app
from tests.cluster.images import BUSYBOX_IMAGE, SANDBOX_IMAGE
from tests.cluster.waiting import eventually
from threadyard.testing import Script


@pytest.fixture(scope="module")
def deployed(model_env):
    with shared_app(env=model_env, sandbox={"image": SANDBOX_IMAGE}) as attach:
        yield attach


@pytest.fixture
def app(deployed, cluster):
    return deployed(cluster)


@pytest.fixture
async def client(app):
    async with app.client() as client:
        yield client


async def test_the_agent_writes_a_program_and_runs_it_and_another_thread_cannot_see_it(client, cluster_model):
    await cluster_model.add(
        Script()
        .user("write and run")
        .call("writeFile", path="src/answer.py", content="print(6 * 7)")
        .call("runBash", command="python src/answer.py")
        .reply("It works.")
    )
    turn = await client.turn("author", "write and run")
    assert [result["output"] for result in turn.results] == [
        "wrote 12 bytes to src/answer.py",
        {"stdout": "42\n", "stderr": "", "exitCode": 0},
    ]
    assert turn.text == "It works."
    assert (await cluster_model.call(client, "author", "listDir")).result["output"] == ["src"]
    assert (await cluster_model.call(client, "other", "listDir")).result["output"] == []
    assert (await cluster_model.call(client, "other", "readFile", path="src/answer.py")).result["status"] == "error"


async def test_everything_but_health_needs_the_token(client):
    assert (await client.post("/threads", json={})).status_code == 200
    for header in ("", "Bearer wrong"):
        assert code(await client.post("/threads", json={}, headers={"authorization": header}))[0] == 401
        for path in ("/healthz", "/readyz"):
            assert (await client.get(path, headers={"authorization": header})).status_code == 200


async def test_a_thread_that_only_talks_has_no_sandbox(app, client, cluster_model):
    await cluster_model.add(Script().user("just talk").reply("Hello."))
    assert (await client.turn("talker", "just talk")).text == "Hello."
    threads = await app.cluster.list("SandboxThread", app.sandbox_ns)
    assert "talker" not in [thread["spec"]["threadId"] for thread in threads]


async def test_a_command_is_confined(client, cluster_model):
    async def out(command):
        return (await cluster_model.bash(client, "confined", command))["stdout"]

    assert await out("id -u; id -g") == "1000\n1000\n"
    places = "/workspace /tmp / /etc /usr/bin /var/tmp /home"
    assert await out(f'for d in {places}; do touch "$d/x" 2>/dev/null && echo "$d"; done') == "/workspace\n/tmp\n"
    status = dict(line.split(":\t") for line in (await out("cat /proc/self/status")).splitlines())
    assert [status[key] for key in ("CapEff", "CapBnd", "NoNewPrivs", "Seccomp")] == ["0" * 16, "0" * 16, "1", "2"]
    assert "No such file" in await out("ls /var/run/secrets/kubernetes.io 2>&1")
    environment = await out("env; cat /proc/1/environ")
    assert "HOME=/workspace" in environment
    assert not [secret for secret in (MODEL_KEY, "OPENAI", "THREADYARD_TOKEN") if secret in environment]


async def test_pid_1_reaps_orphans(client, cluster_model):
    await cluster_model.bash(client, "confined", "for i in 1 2 3 4 5; do (true &); done")

    async def states():
        return (await cluster_model.bash(client, "confined", "cat /proc/[0-9]*/status | grep ^State"))["stdout"]

    await eventually(states, lambda text: "State" in text and "zombie" not in text)


async def test_in_deny_mode_names_resolve_and_other_pods_are_out_of_reach(app, client, cluster_model, model_namespace):
    host = f"model.{model_namespace}.svc.cluster.local"
    service = (await app.cluster.get("Service", "model", model_namespace))["spec"]["clusterIP"]
    pod = (await app.cluster.get("Pod", "model", model_namespace))["status"]["podIP"]
    resolved = await cluster_model.bash(client, "confined", f"getent hosts {host}")
    assert resolved["stdout"].split()[0] == service
    for address in (service, pod):
        dial = f"import socket; socket.create_connection(('{address}', 8000), timeout=1)"
        await app.cluster.exec("deployment/coder", app.namespace, "python", "-c", dial)
        assert "TimeoutError" in (await cluster_model.bash(client, "confined", f'python -c "{dial}"'))["stderr"]


async def test_ids_that_look_alike_get_a_workspace_each(app, client, cluster_model):
    ids = ["Ticket/42", "ticket-42", "TICKET_42", "заявка 42"]
    await asyncio.gather(*(cluster_model.bash(client, each, f"echo '{each}' >> mine") for each in ids))
    for each in ids:
        assert (await cluster_model.bash(client, each, "cat mine"))["stdout"] == f"{each}\n"
    claims = {(await (await app.sandbox_of(each)).phase("Running"))["claimName"] for each in ids}
    assert len(claims) == 4


async def test_files_survive_deleting_the_pod(app, client, cluster_model):
    await cluster_model.bash(client, "durable", "echo kept > note; touch /tmp/scratch")
    status = await (await app.sandbox_of("durable")).phase("Running")
    await app.cluster.kubectl("delete", "pod", status["podName"], "--namespace", app.sandbox_ns)
    output = await cluster_model.bash(client, "durable", "cat note; test -e /tmp/scratch")
    assert (output["stdout"], output["exitCode"]) == ("kept\n", 1)


async def test_deleting_the_thread_removes_its_pod_pvc_and_policy_and_the_id_starts_afresh(app, client, cluster_model):
    await cluster_model.bash(client, "doomed", "echo secret > note")
    sandbox = await app.sandbox_of("doomed")
    name = (await sandbox.phase("Running"))["claimName"]
    assert await sandbox.parts(name) == {"Pod", "PersistentVolumeClaim", "NetworkPolicy"}
    await client.delete_thread("doomed")
    assert (await cluster_model.call(client, "doomed", "listDir")).result["output"] == []
    await sandbox.until_parts(name)
    await eventually(sandbox.get, lambda item: item is None)


@pytest.mark.parametrize("image", [BUSYBOX_IMAGE, SANDBOX_IMAGE])
async def test_commands_and_output_arrive_as_they_were_meant(app, client, cluster_model, image):
    await app.change(sandbox={"image": image})
    command = "printf '%s|' \"a 'b'\" 'c \"d\"' '$(id)' \"$(echo e)\" 'two\nlines' é\nprintf 'x\\377y' >&2; exit 3"
    output = await cluster_model.bash(client, image, command)
    assert (output["stdout"], output["exitCode"]) == ("a 'b'|c \"d\"|$(id)|e|two\nlines|é|", 3)
    assert output["stderr"] in ("x\ufffdy", "x\\xffy")
    is_debian = (await cluster_model.bash(client, image, "test -e /etc/debian_version"))["exitCode"] == 0
    assert is_debian == (image == SANDBOX_IMAGE)


async def test_a_missing_image_is_an_error_that_says_so_and_a_corrected_one_works(app, client, cluster_model):
    await app.change(sandbox={"image": "localhost/no-such-image:1"})
    try:
        result = (await cluster_model.call(client, "unlucky", "runBash", command="true")).result
    finally:
        await app.change(sandbox={"image": SANDBOX_IMAGE})
    assert result["status"] == "error"
    assert "The image localhost/no-such-image:1 does not exist or cannot be pulled" in result["output"]
    await (await app.sandbox_of("unlucky")).phase("Running")
    assert (await cluster_model.bash(client, "unlucky", "echo ok"))["stdout"] == "ok\n"


async def test_changing_the_agents_rolls_the_runtime_and_the_conversation_survives(app, cluster_model):
    async with app.client() as client:
        await cluster_model.bash(client, "lasting", "echo kept > note")
        before = await client.messages("lasting")
    await app.change(agents={"coder": {"systemPrompt": "You write $(HOME) and {{ braces }}."}})
    async with app.client() as client:
        assert await client.messages("lasting") == before
        assert (await cluster_model.bash(client, "lasting", "cat note"))["stdout"] == "kept\n"
    sent = (await cluster_model.requests())[-1]["messages"]
    assert "You write $(HOME) and {{ braces }}." in sent[0]["content"]
    assert sent[1]["content"] == before[0]["content"]
