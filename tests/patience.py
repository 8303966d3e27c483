"""How long a test waits when the limit only guards against a hang. Importing this makes it the clients' default too.

The tests share two cores with a cluster, so a step that takes half a second alone can take twenty.
"""

import httpx
import httpx2
import hypothesis
import websockets.asyncio.client

from threadyard.testing import ScriptedModel

PATIENCE = 100

for _library in (httpx, httpx2):
    # Every signature holds this one object as its default.
    _library._config.DEFAULT_TIMEOUT_CONFIG.__init__(PATIENCE)

websockets.asyncio.client.connect.__init__.__kwdefaults__.update(open_timeout=PATIENCE, ping_timeout=PATIENCE)

for _wait in (ScriptedModel.until_held, ScriptedModel.wait_until_held):
    _wait.__kwdefaults__["timeout"] = PATIENCE

hypothesis.settings.register_profile(
    "patient", hypothesis.settings.default, deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("patient")
