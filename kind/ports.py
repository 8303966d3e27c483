"""Choose a port for a program that cannot choose its own."""

import socket


def reserved_port() -> int:
    """A free port on loopback that the kernel gives to nobody else for a minute.

    It is left in TIME_WAIT, where only a server that asks for it by number, with SO_REUSEADDR, can have it.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        # The end that closes first is the one that waits.
        listener.accept()[0].close()
        port: int = listener.getsockname()[1]
        return port
