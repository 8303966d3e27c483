"""Run the proxy with a stand-in for DNS, in which every name leads to loopback. Each lookup goes into the log."""

import itertools
import json
import runpy
import socket
import sys
import time

ANSWERS = {
    "private.hosts.test.": itertools.repeat(["127.0.0.2"]),
    "mapped.hosts.test.": itertools.repeat(["::ffff:127.0.0.2"]),
    "mixed.hosts.test.": itertools.repeat(["127.0.0.2", "127.0.0.1"]),
    "rebinding.hosts.test.": itertools.cycle([["127.0.0.1"], ["127.0.0.2"]]),
    "absent.hosts.test.": itertools.repeat([]),
}
real = socket.getaddrinfo


def getaddrinfo(host, *arguments, **options):
    if host == "127.0.0.1":
        return real(host, *arguments, **options)
    sys.stdout.write(json.dumps({"event": "lookup", "name": host}) + "\n")
    if host == "slow.hosts.test.":
        time.sleep(10)
    if not (addresses := next(ANSWERS[host]) if host in ANSWERS else ["127.0.0.1"]):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return [each for address in addresses for each in real(address, *arguments, **options)]


socket.getaddrinfo = getaddrinfo
runpy.run_module("threadyard_egress", run_name="__main__")
