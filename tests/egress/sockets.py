"""Talk to the proxy on bare sockets."""

import socket
import ssl
from contextlib import suppress

from tests.egress.conftest import OPENED


def connect(proxy, source=OPENED):
    return socket.create_connection((OPENED, proxy.port), 120, (source, 0))


def exchange(connection, text):
    """Send a request, and return the head and any start of the answer. Empty if the connection was closed."""
    connection.sendall(text.encode())
    with suppress(ConnectionError):
        return connection.recv(65536).decode()
    return ""


def tunnel(proxy, target, source=OPENED):
    connection = connect(proxy, source)
    assert exchange(connection, f"CONNECT {target} HTTP/1.1\r\n\r\n").startswith("HTTP/1.1 200")
    return connection


def tls(proxy, connection, name):
    context = ssl.create_default_context(cafile=proxy.bundle)
    context.check_hostname = False
    return context.wrap_socket(connection, server_hostname=name)
