"""A SQLite file that a load creates appears whole, or not at all."""
import contextlib
import resource
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest

from support.tables import counts, holding_lock

MANY = "id,v\n" + "".join(f"{n},{'x' * 40}\n" for n in range(10_000))


def files():
    return sorted(path.name for path in Path().glob("target.db*"))


def limit_files(disposition):
    def limit():
        signal.signal(signal.SIGXFSZ, disposition)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
    return limit


def test_a_failed_first_load_leaves_nothing(sqlite):
    Path("source.db").touch()
    sqlite.refuse("id,v\n1,1\n2,x\n", "--key", "id", "--type", "v=integer")
    sqlite.refuse(None, "--from", "source.db", "--query", "SELECT * FROM missing")
    sqlite.refuse(MANY, "--key", "id", preexec_fn=limit_files(signal.SIG_IGN))
    assert files() == []


def test_the_next_load_removes_the_draft_of_a_killed_one(sqlite):
    sqlite.run(MANY, "--key", "id", preexec_fn=limit_files(signal.SIG_DFL), status=-signal.SIGXFSZ)
    assert files() == ["target.db-idem-draft"]
    assert sqlite.load("id\n1\n", "--key", "id", "--wait", "0s") == counts(read=1, inserted=1)
    assert files() == ["target.db"]


def test_the_log_of_a_deleted_database_does_not_reach_the_new_one(sqlite):
    with contextlib.closing(sqlite3.connect("old.db", isolation_level=None)) as old:
        old.executescript("PRAGMA journal_mode = wal; CREATE TABLE stale (x)")
        shutil.copy("old.db-wal", "target.db-wal")
    sqlite.load("id\n1\n", "--key", "id")
    assert sqlite.rows("name", "sqlite_master") == [("t",)] and sqlite.rows() == [(1,)]


def test_a_link_to_a_missing_file_is_followed(sqlite):
    Path("target.db").symlink_to("real.db")
    sqlite.load("id\n1\n", "--key", "id")
    assert Path("target.db").is_symlink() and sqlite.rows() == [(1,)]


@pytest.mark.parametrize("intruder", [False, True])
def test_while_the_draft_is_written(sqlite, postgres, spawn, wait_until, intruder):
    with holding_lock(postgres, 7) as is_awaited:
        load = spawn(*sqlite.words(None, "--from", postgres.location, "--key", "id",
                                   "--query", "SELECT 1 AS id FROM pg_advisory_lock(7)"))
        wait_until(is_awaited)
        assert "raise --wait" in sqlite.refuse("id\n2\n", "--key", "id", "--wait", "20ms")
        if intruder:
            sqlite.sql("CREATE TABLE t AS SELECT 9 AS id")
    assert load.wait() == (2 if intruder else 0)
    assert sqlite.rows() == [(9 if intruder else 1,)] and files() == ["target.db"]
