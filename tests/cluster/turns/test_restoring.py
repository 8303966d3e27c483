import re

import pytest

from tests.cluster.apps import App, new_namespace
from tests.cluster.client import run
from tests.cluster.images import SANDBOX_IMAGE
from tests.cluster.waiting import eventually
from tests.manual import text_of


async def follow_the_manual(step, app, folder):
    """Runs the manual's script with this app's names. Its `tar` stands in for snapshots, which the cluster has not."""
    section = text_of("storage.md").split("### Backing up an AgentApp")[1].split("\n## ")[0]
    names, functions, backup, restore = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    ours = (
        f"APP={app.name} NAMESPACE={app.namespace} IMAGE={SANDBOX_IMAGE}\nexport KUBECONFIG={app.cluster.kubeconfig}\n"
    )
    script = names + ours + functions + {"backup": backup, "restore": restore}[step]
    return await run("sh", "-c", f"cd {folder}\n{script}", check=False)


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_the_manuals_commands_bring_back_a_deleted_app_with_its_conversations_and_files(
    cluster, model_env, cluster_model, tmp_path
):
    app = App(cluster, "coder", await new_namespace(cluster))
    try:
        await app.create(env=model_env, deletionPolicy="Delete", sandbox={"warm": 1})
        async with app.client() as api:
            await cluster_model.bash(api, "t", "mkdir .deep; echo kept > .deep/note; chmod 700 .deep/note")
        done = await follow_the_manual("backup", app, tmp_path)
        assert done.returncode == 0, done.stderr
        assert (await app.get())["spec"]["replicas"] == 1

        refused = await follow_the_manual("restore", app, tmp_path)
        assert refused.returncode != 0
        assert "already exists" in refused.stderr
        assert "copy-" not in refused.stderr

        # As in a new cluster, nothing is left that the backup knew by its UID, but for the CRDs.
        await cluster.delete("Namespace", app.namespace)
        for namespace in (app.namespace, app.sandbox_ns):
            await eventually(lambda name=namespace: cluster.get("Namespace", name), lambda it: it is None, timeout=120)
        await cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": app.namespace}})
        await eventually(lambda: cluster.get("ServiceAccount", "default", app.namespace))

        done = await follow_the_manual("restore", app, tmp_path)
        assert done.returncode == 0, done.stderr
        async with app.client() as api:
            assert len(await api.messages("t")) == 4
            seen = await cluster_model.bash(api, "t", "cat .deep/note; stat -c %A .deep/note | cut -c 1-4")
            assert seen["stdout"] == "kept\n-rwx\n"
    finally:
        await app.remove()
        await cluster.delete("Namespace", app.namespace)
