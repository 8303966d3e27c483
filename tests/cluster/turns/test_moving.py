import re

import yaml

from tests.cluster.database import STORAGE, sql, start_postgres
from tests.cluster.images import THREADYARD_IMAGE
from tests.cluster.waiting import eventually
from tests.manual import text_of


async def run_the_manuals_job(cluster, namespace, name):
    text = text_of("storage.md").replace("YOUR_THREADYARD_IMAGE", THREADYARD_IMAGE)
    blocks = re.findall(r"```yaml\n(.*?)```", text.replace("team/coder", f"{namespace}/coder"), re.DOTALL)
    [job] = [job for job in map(yaml.safe_load, blocks) if job["metadata"]["name"] == name]
    await cluster.apply(job, namespace)
    await cluster.ready("Job", name, namespace, condition="Complete")


async def test_the_manuals_jobs_move_an_app_to_postgres_with_its_threads_and_workspaces_and_drop_its_schema(
    cluster, namespace, make_app, model_env, cluster_model
):
    app = await make_app(env=model_env)
    await start_postgres(cluster, namespace)
    async with app.client() as api:
        await cluster_model.bash(api, "t", "echo kept > note")
    await app.change(replicas=0, storage=STORAGE)
    await eventually(lambda: cluster.list("Pod", namespace, labels="threadyard.dev/app"), lambda pods: not pods)

    await run_the_manuals_job(cluster, namespace, "move")
    await app.change(replicas=1)

    async with app.client() as api:
        assert len(await api.messages("t")) == 4
        assert (await cluster_model.bash(api, "t", "cat note"))["stdout"] == "kept\n"

    schemas = "select schemaname from pg_tables where tablename = 'threads'"
    await app.delete()
    assert len(await sql(cluster, namespace, schemas)) == 1
    await run_the_manuals_job(cluster, namespace, "drop")
    assert await sql(cluster, namespace, schemas) == []
