"""`threadyard` as a real process that is forked from one with its imports done, which saves seconds each time."""

import multiprocessing
import os
import sys
from contextlib import suppress

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *("threadyard.cli.commands", "threadyard.server.hosting.process", "threadyard.storage.engines.postgres"),
        *("langchain_openai", "openai.resources.chat.completions", "openai.resources.responses.responses"),
        *("threadyard.server.langgraph.router", "threadyard.server.agui.endpoint", "threadyard.server.admin.router"),
        *("threadyard.cli.dispatch", "threadyard.server.api.memory", "alembic.command", "markdown_it"),
        *("httpcore", "httpcore2", "sqlalchemy.dialects.postgresql.psycopg"),
        *("uvicorn.protocols.http.auto", "uvicorn.protocols.websockets.auto"),
        *("tests.trust_store", "tests.frozen_imports"),
    ]
)


class Forked:
    """The part of Popen that the tests use."""

    def __init__(self, command, *, cwd, env, stdout, stderr, stdin=None):
        self.args = [str(word) for word in command]
        files = (stdin.name if stdin else os.devnull, stdout.name, stderr.name)
        self._process = _CONTEXT.Process(target=_run, args=(self.args, cwd, env, *files), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            # It may have ended by itself just now.
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, "The process did not end."
        return self.poll()


def _run(command, folder, variables, stdin, *outputs):
    from threadyard.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    sys.argv, sys.stdin = command, open(stdin)  # noqa: PTH123, SIM115 - for the life of the process
    main()
