"""Remember each sandbox's latest refusals, and serve them to the runtime, which tells the model.

Most clients show neither the text nor the host of a refused CONNECT.
"""

import time
from collections import OrderedDict

from tornado.web import Application, RequestHandler

_SANDBOXES, _FOR_EACH = 2000, 10


class Refusals:
    def __init__(self) -> None:
        self._times: OrderedDict[str, OrderedDict[str, float]] = OrderedDict()

    def add(self, sandbox: str, message: str) -> None:
        times = self._times.setdefault(sandbox, OrderedDict())
        times[message] = time.monotonic()
        for latest, key, most in ((times, message, _FOR_EACH), (self._times, sandbox, _SANDBOXES)):
            latest.move_to_end(key)
            if len(latest) > most:
                latest.popitem(last=False)

    def of(self, sandbox: str, seconds: float) -> list[str]:
        since = time.monotonic() - seconds
        return [message for message, at in self._times.get(sandbox, {}).items() if at >= since]


def application(refusals: Refusals) -> Application:
    class Latest(RequestHandler):
        def get(self) -> None:
            self.write({"refusals": refusals.of(self.get_argument("sandbox"), float(self.get_argument("seconds")))})

    class Health(RequestHandler):
        def get(self) -> None:
            self.write("ok")

    return Application([("/refusals", Latest), ("/healthz", Health)], log_function=lambda _: None)
