import gzip
from pathlib import Path

import pytest

from kind.postgres import query
from tests.cli.running import cli
from tests.formats.stored import APP, FOLDER, SCHEMA, check
from threadyard.storage import migrations

VERSIONS = sorted(file.name[1:5] for file in Path(migrations.__file__).with_name("versions").glob("v*.py"))


def restore_sqlite(version, file):
    file.write_bytes(gzip.decompress((FOLDER / version / "sqlite.db.gz").read_bytes()))
    return file


@pytest.mark.parametrize("version", VERSIONS)
async def test_every_format_opens_whole(version, database_url, postgres, start_server, scripted, tmp_path):
    if database_url:
        postgres.run("psql", "-v", "ON_ERROR_STOP=1", "-f", str(FOLDER / version / "postgres.sql"), database_url)
    url = database_url or f"sqlite:///{restore_sqlite(version, tmp_path / 'old.db')}"

    await check(lambda: start_server(APP, DATABASE_URL=url, **SCHEMA), scripted, version)


# A move upgrades the file first, which the test above does from every format.
@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
async def test_sqlite_is_moved_into_postgres_whole_and_only_once(version, postgres, start_server, scripted, tmp_path):
    url, file = postgres.new_database(), restore_sqlite(version, tmp_path / "old.db")

    def move(status):
        return cli(tmp_path, "db", "move", "--from", file, status=status, DATABASE_URL=url, **SCHEMA)

    first, second = move(0), move(2)

    assert "threads: 5" in first.stdout, first.stderr
    assert "nothing was copied" in second.stderr
    assert query(url, "SELECT count(*) FROM stored.threads") == [(5,)]
    await check(lambda: start_server(APP, DATABASE_URL=url, **SCHEMA), scripted, version)
