"""Empty databases that are migrated once, and then copied. Tests of migrating start from nothing instead."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from threadyard.storage.database import STATE_FILE
from threadyard.storage.engines import postgres, sqlite


@cache
def _migrated_file() -> bytes:
    with TemporaryDirectory() as folder:
        with sqlite.open_engine(file := Path(folder, STATE_FILE)):
            pass
        return file.read_bytes()


def copy_sqlite(state_dir: Path) -> None:
    """Give the folder a migrated database, unless it has one."""
    if not (file := state_dir / STATE_FILE).exists():
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.write_bytes(_migrated_file())


@cache
def postgres_template(server) -> str:
    """The name of a database that has the default schema."""
    with postgres.open_engine(url := server.new_database(), "threadyard", 1):
        return url.rpartition("/")[2]
