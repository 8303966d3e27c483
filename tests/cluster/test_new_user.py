"""The tutorial's walk, from a wheel installed outside the checkout to a new tool's answer through the Service."""

import asyncio
import json

import pytest
import yaml

from tests.cli.running import cli
from tests.cluster.apps import App
from tests.cluster.client import run
from tests.cluster.images import REGISTRY, THREADYARD_IMAGE
from tests.manual import app_of, text_of
from tests.packaging.test_install import ROOT
from tests.serving import write_app


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_from_an_empty_folder_to_a_new_tool_on_the_cluster(
    tmp_path, cluster, namespace, model_env, cluster_model
):
    program, image, folder = (
        ROOT / ".tools/new-user/bin/threadyard",
        f"{REGISTRY}/threadyard-walk:dev",
        tmp_path / "helper",
    )

    async def threadyard(*arguments, where=folder, **options):
        return (await asyncio.to_thread(cli, where, *arguments, program=program, **options)).stdout

    await threadyard("new", "helper", where=tmp_path)
    assert "PASS counting" in await threadyard("eval")
    write_app(folder, app_of("tutorial.md") | {"src/tools/.env": "SECRET=1"})
    assert "4 passed" in await threadyard("test")
    assert (await threadyard("docs", "tutorial")).strip() == text_of("tutorial.md").strip()
    await threadyard("build", "--base", THREADYARD_IMAGE, "--image", image)
    await run(ROOT / "kind/images/app", image, folder)
    kubeconfig = {"KUBECONFIG": cluster.kubeconfig}
    assert json.loads(await threadyard("verify", "--namespace", namespace, "--json", **kubeconfig))["counts"] == {
        "passed": 4
    }

    keys = {each["name"]: each["value"] for each in model_env}
    await cluster.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "helper-env"}, "stringData": keys}, namespace
    )
    await cluster.kubectl("apply", "--namespace", namespace, "--filename", folder / "agentapp.yaml")
    app = App(cluster, "helper", namespace)
    try:
        async with app.client() as api:
            app.sandbox_ns = (await app.get())["status"]["sandboxNamespace"]
            asking = await cluster_model.asking_for("days_between", start="2026-01-01", end="2026-03-01")
            output = await threadyard(
                "run", "/hello", "-m", asking, "--url", str(api.base_url), THREADYARD_TOKEN=await app.token()
            )
        assert json.loads(output)["messages"][2]["content"] == "59"
        inside = await cluster.exec(
            "deploy/helper", namespace, "sh", "-c", "find /app -name '.env'; threadyard verify --cluster"
        )
        assert [line.split()[:2] for line in inside.stdout.splitlines()] == [
            ["passed", "crds:"],
            ["passed", "permissions:"],
        ]
    finally:
        await app.remove()


async def test_verify_names_each_permission_that_is_missing(tmp_path, cluster, namespace):
    token = (await cluster.kubectl("create", "token", "default", "--namespace", namespace)).stdout.strip()
    config = yaml.safe_load((await cluster.kubectl("config", "view", "--minify", "--flatten")).stdout)
    config["users"][0]["user"] = {"token": token}
    (tmp_path / "config").write_text(yaml.safe_dump(config))

    found = cli(tmp_path, "verify", "--namespace", namespace, status=1, KUBECONFIG=str(tmp_path / "config")).stdout

    assert f"you may not create agentapps.threadyard.dev in {namespace}. Ask for" in found
    assert [line.split()[0] for line in found.splitlines()] == ["passed", *["failed"] * 7, "warning", "warning"]
