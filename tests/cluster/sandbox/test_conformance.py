import pytest

from tests.cluster.apps import Sandbox, shared_app
from tests.cluster.images import BUSYBOX_IMAGE, SANDBOX_IMAGE
from tests.cluster.sandbox.providers import provider_factory
from threadyard.testing.conformance import ProviderConformance


@pytest.fixture(scope="module", params=[BUSYBOX_IMAGE, SANDBOX_IMAGE], ids=["busybox", "debian"])
def shared(request):
    # With a warm set waiting, a test's Pod starts while the test before it runs.
    with shared_app(replicas=0, sandbox={"image": request.param, "warm": 2}) as attach:
        yield attach


class TestKubernetes(ProviderConformance):
    @pytest.fixture
    async def make_provider(self, shared, cluster):
        self.app = shared(cluster)
        return await provider_factory(self.app)

    async def wait_until_released(self, name):
        await Sandbox(self.app.cluster, name, self.app.sandbox_ns).phase("Suspended")
