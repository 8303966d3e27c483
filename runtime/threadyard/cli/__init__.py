"""The `threadyard` command's entry point. It imports next to nothing until SIGTERM can end the process."""

import atexit
import gc
import os
import signal


def main() -> None:
    """Run the command line."""
    if os.getpid() == 1:
        _exit_on_sigterm()
    # Imports make many objects that all stay. Left alone, the collector would go over them often, and again at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    from threadyard.cli.dispatch import dispatch

    dispatch()


def _exit_on_sigterm() -> None:
    """Have SIGTERM end a container's first process, to which Linux delivers only the signals that have a handler.

    The handler is C's `_exit`, since one in Python would wait for a call such as a name lookup to return.
    """
    import ctypes

    libc = ctypes.CDLL(None)
    libc.signal(int(signal.SIGTERM), libc._exit)
