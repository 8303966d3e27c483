"""Importing this keeps the process from loading the public certificate authorities. A test's own still load.

Every HTTP client parses the whole bundle as it is made, in some 30 ms, and no test connects to a public host.
"""

import os
import ssl

import certifi

_PUBLIC = {certifi.where(), ssl.get_default_verify_paths().cafile}
_load = ssl.SSLContext.load_verify_locations
_load_default = ssl.SSLContext.set_default_verify_paths


def _load_unless_public(context, cafile=None, capath=None, cadata=None):
    if capath or cadata or not cafile or os.fspath(cafile) not in _PUBLIC:
        _load(context, cafile, capath, cadata)


def _load_default_unless_public(context):
    if (cafile := os.environ.get("SSL_CERT_FILE")) and cafile not in _PUBLIC:
        _load_default(context)


# A cluster of the user's own may have a public certificate.
if not os.environ.get("THREADYARD_TEST_CONTEXT"):
    ssl.SSLContext.load_verify_locations = _load_unless_public
    ssl.SSLContext.set_default_verify_paths = _load_default_unless_public
