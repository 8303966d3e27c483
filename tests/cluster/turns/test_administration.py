"""Exporting and erasing a subject whose workspace is a volume."""

import io
import json
import tarfile
import zipfile

import pytest

from tests.cluster.turns.test_sandbox_api import SPEC


@pytest.mark.slow
async def test_an_export_wakes_a_sleeping_pod_and_an_erasure_removes_its_volume_alone(make_app):
    app = await make_app(**SPEC)
    async with app.client() as client:
        for thread, owner in (("hers", "ann"), ("his", "bob")):
            (await client.put(f"/threads/{thread}/file?path=note", content=owner.encode())).raise_for_status()
            (await client.put(f"/admin/threads/{thread}/owner", json={"subject": owner})).raise_for_status()
        sandbox = await app.sandbox_of("hers")
        volume = (await sandbox.sleep())["claimName"]

        export = (await client.get("/admin/subjects/ann/export")).raise_for_status()

        with zipfile.ZipFile(io.BytesIO(export.content)) as archive:
            assert json.loads(archive.read("manifest.json"))["problems"] == []
            with tarfile.open(fileobj=io.BytesIO(archive.read("threads/1/workspace.tar"))) as tar:
                assert tar.extractfile("./note").read() == b"ann"
        assert {"Pod", "PersistentVolumeClaim"} <= await sandbox.parts(volume)

        report = (await client.delete("/admin/subjects/ann")).json()

        assert (report["removed"]["workspaces"], report["pending"]) == (1, [])
        await sandbox.until_parts(volume)
        assert (await client.get("/threads/his/file?path=note")).content == b"bob"
