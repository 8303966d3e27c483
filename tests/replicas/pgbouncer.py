"""A real PgBouncer in transaction mode, in front of the tests' Postgres."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from kind.ports import reserved_port
from kind.postgres import _AS_USER

CONFIG = """\
[databases]
* = host=127.0.0.1 port={upstream} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
log_connections = 0
log_disconnections = 0
"""


@contextmanager
def pooled(url, postgres, folder):
    """The same database's URL through the pooler."""
    port = reserved_port()
    (config := folder / "pgbouncer.ini").write_text(CONFIG.format(upstream=postgres.port, port=port))
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    with subprocess.Popen([*_AS_USER, program, config], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("process up" in line for line in process.stderr), "PgBouncer did not start."
            yield url.replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()
