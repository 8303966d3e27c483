"""sandbox.files and sandbox.setup outside a cluster."""

import asyncio
import shutil
from dataclasses import replace
from datetime import timedelta

import pytest
from pydantic import ValidationError

from tests.patience import PATIENCE
from tests.sandbox.test_service import StallingProvider, Users
from tests.serving import until, write_app
from threadyard.sandbox.protocol import FileMissing, SandboxUnavailable
from threadyard.sandbox.service import Sandboxes
from threadyard.specs.config import LocalSandbox
from threadyard.storage import threads, workspaces
from threadyard.storage.workspaces import Incarnation, WorkspaceRecord
from threadyard.testing import Harness, Script


@pytest.fixture
async def provider(tmp_path):
    yield (provider := StallingProvider(tmp_path / "sandboxes"))
    await provider.aclose()


@pytest.fixture
async def users(provider, database):
    sandboxes = Sandboxes(provider, timedelta(seconds=30), None)
    return Users(sandboxes, database, await database.transact(threads.create, "t", {}))


def configure(users, **fields):
    users.sandboxes = replace(users.sandboxes, setup=LocalSandbox.model_validate(fields))


async def test_files_come_first_then_the_script_once_then_the_apps_folder(users, tmp_path):
    users.sandboxes = replace(users.sandboxes, seed=write_app(tmp_path / "seed", {"last": "folder"}))
    files = [{"path": "-my bin/it's", "content": "#!/bin/sh\nls\n", "executable": True}]
    configure(users, files=files, setup='"./-my bin/it\'s" >> seen; echo script > last')
    run = await users.run()

    await asyncio.gather(run.files.write("a", b""), users.put("b", b""), users.put("c", b""))

    assert (await users.get("seen"), await users.get("last")) == (b"-my bin\nseen\n", b"folder")


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"setup": "seq 9999; echo no such repository >&2; exit 3"}, r"exit code 3\. .*….*9999\nno such repository$"),
        ({"setup": "false\necho unreached"}, r"exit code 1\. It printed nothing\.$"),
        ({"setup": "#!/usr/bin/env bash\nfalse | true; echo ${PIPESTATUS[0]}; exit 2"}, "code 2. Its output: 1$"),
        ({"setup": "echo slow; sleep 600", "setupTimeout": "1s"}, "code 124.*slow\nThe script was stopped after 1s"),
    ],
)
async def test_a_failure_gives_the_end_of_the_output_and_leaves_no_sandbox(users, provider, fields, told):
    configure(users, **fields)
    with pytest.raises(SandboxUnavailable, match=f"(?s){told}") as failure:
        await users.put("a", b"")

    assert (len(str(failure.value)) < 1000, provider.names) == (True, [])
    with pytest.raises(FileMissing):
        await users.get("a")


async def test_a_script_that_was_cancelled_starts_again_at_once_in_an_empty_workspace(users, provider, tmp_path):
    began = tmp_path / "began"
    configure(users, setup=f"mkdir once; test -e {began} || {{ touch {began}; sleep 600; }}")
    putting = asyncio.create_task(users.put("a", b""))
    await until(began.exists)
    putting.cancel()
    await asyncio.wait([putting])

    run = await users.run()
    assert (await asyncio.wait_for(run.files.list("."), PATIENCE), provider.names) == (["once"], [run.sandbox_name])


async def test_a_run_does_not_go_on_with_what_the_script_of_its_dead_owner_left(users, provider):
    configure(users, setup="mkdir once")
    (provider.folder / "left" / "workspace" / "once").mkdir(parents=True)
    left, holder = WorkspaceRecord("left").being_seeded_by("run"), Incarnation("t", users.thread.incarnation)
    await users.database.transact(workspaces.swap, holder, WorkspaceRecord(), left)

    run = await users.run()
    assert (await run.files.list("."), set(provider.names)) == (["once"], {"left", run.sandbox_name})


@pytest.mark.parametrize("seeder", ["run", "a request", None])
async def test_a_database_from_the_time_of_a_setup_destroys_no_later_work(users, provider, caplog, seeder):
    users.be_impatient()
    configure(users, setup="mkdir once", setupTimeout="1s")
    await users.put("a", b"work")
    holder = Incarnation("t", users.thread.incarnation)
    now = await users.database.transact(workspaces.read, holder)
    then = now.being_seeded_by(seeder) if seeder else WorkspaceRecord(now.sandbox_name)
    await users.database.transact(workspaces.swap, holder, now, then)

    run = await users.run()
    await asyncio.gather(run.files.list("."), users.put("b", b""), return_exceptions=True)

    assert (provider.folder / now.sandbox_name / "workspace" / "a").read_bytes() == b"work"
    assert now.sandbox_name in caplog.text


@pytest.mark.parametrize("restored", [False, True])
async def test_a_workspace_that_was_used_is_never_set_up(users, provider, restored):
    await users.put("a", b"work")
    if restored:
        await provider.aclose()
        (provider.folder / provider.names[0] / "workspace-id").unlink()
    configure(users, files=[{"path": "a", "content": "seed"}], setup="exit 1")

    await users.put("b", b"")
    assert await users.get("a") == b"work"


async def test_a_workspace_that_was_lost_is_set_up_again(users, provider):
    configure(users, setup="echo ready > made")
    await users.put("a", b"")
    await provider.aclose()
    shutil.rmtree(provider.folder)

    await users.put("b", b"")
    assert await users.get("made") == b"ready\n"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([{"path": "a/../../b", "content": ""}], "inside the workspace"),
        ([{"path": "/a", "content": ""}], "inside the workspace"),
        ([{"path": "a/.", "content": ""}], "must name a file"),
        ([{"path": "a"}], "exactly one"),
        ([{"path": "a", "content": ""}] * 2, "same path"),
        ([{"path": "a", "configMap": {"name": "b"}}], "only an AgentApp"),
    ],
)
def test_a_file_that_cannot_be_written_is_refused_with_the_settings(files, cause):
    with pytest.raises(ValidationError, match=cause):
        LocalSandbox.model_validate({"files": files})


def test_an_app_with_a_script_and_no_workspace_folder_has_the_tools(tmp_path):
    files = {"src/app/coder/agent.yaml": "model: gpt-5.4-mini", "threadyard.yaml": "sandbox: {setup: echo hi > made}"}
    script = Script().user().call("runBash", command="cat made").reply("Done.")
    files["threadyard.yaml"] += "\npermissions: {allow: {bash: [cat]}}"

    with Harness(write_app(tmp_path, files), script=script) as harness:
        assert harness.run("go").calls[0].output["stdout"] == "hi\n"
