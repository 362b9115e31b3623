"""On a scratch copy, nothing of the user's is changed or lost."""
import contextlib
import os
import shlex
import signal
from pathlib import Path

import psycopg2
import pytest

from support import servers
from support.warehouse import ORDERS, Warehouse

COPY = "INSERT INTO orders SELECT id, customer, amount FROM raw;"
REFRESH = f"BEGIN; DELETE FROM orders; {COPY} COMMIT;"


@pytest.fixture
def db():
    warehouse = Warehouse("shop.db")
    warehouse.execute("PRAGMA journal_mode = WAL;" + ORDERS)
    return warehouse


@pytest.fixture
def postgres(postgres_url):
    warehouse = Warehouse(postgres_url)
    warehouse.execute(ORDERS)
    return warehouse


def everything():
    return {str(path): (path.read_bytes(), path.stat().st_ino, path.stat().st_mtime_ns)
            for path in Path().rglob("*") if path.is_file() and path.name != "started"}


def make_outputs():
    Path("out/deep").mkdir(parents=True)
    Path("out/deep/kept").write_text("mine\n")
    Path("elsewhere").write_text("mine too\n")
    Path("out/link").symlink_to("../elsewhere")


def test_without_a_copy_it_says_so_and_runs_for_real(db):
    done = db.run("--", *db.job(COPY, "shop.db"), status=1)
    assert "twice for real" in done.stderr.splitlines()[0]
    assert len(db.rows("SELECT * FROM orders")) == 14


def test_the_database_and_the_files_are_as_before(db):
    make_outputs()
    before = everything()
    script = 'sqlite3 "$1" "SELECT * FROM raw ORDER BY 1" | tee out/link out/new > report.csv'
    db.check("--input", "raw", "--file", "out/", "--file", "report.csv", "--",
             "sh", "-c", script, "sh", "{db}", status=0)
    assert everything() == before and Path("out/link").is_symlink()


def test_a_kill_between_file_writes_is_found(db):
    script = """rows=$(sqlite3 "$1" "SELECT line FROM raw"); mkdir -p out/a; touch out/done
        for row in $rows; do
            grep -qx $row out/done || { echo $row >> out/a/rows; echo $row >> out/done; }
        done"""
    report = db.check("--input", "raw", "--file", "out", "--", "sh", "-c", script, "sh", "{db}",
                      status=1)
    assert report.failed == {"kill"} and not Path("out").exists()


@pytest.mark.parametrize("kind, number", [("db", signal.SIGINT), ("postgres", signal.SIGTERM)])
def test_an_interrupt_puts_everything_back(kind, number, request, spawn, wait_until):
    db = request.getfixturevalue(kind)
    make_outputs()
    before = everything()
    check = spawn("idem", "check", "pipeline", "--db", db.location, "--file", "out", "--scratch",
                  "--", "sh", "-c", "rm -r out; touch started; sleep 600", env=db.environment)
    wait_until(Path("started").exists)
    check.send_signal(number)
    assert wait_until(check.poll) == -number
    db.assert_cleared_up()
    assert everything() == before


def test_files_set_aside_by_a_killed_check_are_never_overwritten(db):
    Path(".out.idem-original").write_text("mine\n")
    Path("out").write_text("half done\n")
    before = everything()
    assert "move it back" in db.run("--file", "out", "--", "echo", "{db}", status=2).stderr
    assert "current folder" in db.run("--file", ".", "--", "echo", "{db}", status=2).stderr
    assert everything() == before


@pytest.mark.parametrize("kind", ["db", "postgres"])
def test_a_command_that_ignores_the_copy_runs_only_once(kind, request):
    db = request.getfixturevalue(kind)
    report = db.check("--scratch", "--", *db.job(COPY, db.location), status=3)
    assert "never opened the scratch copy" in report["summary"]
    assert len(db.rows("SELECT * FROM orders")) == 7


@pytest.mark.parametrize("kind", ["db", "postgres"])
def test_a_command_that_also_writes_to_the_real_database_runs_only_once(kind, request):
    db = request.getfixturevalue(kind)
    both = f"{shlex.join(db.job(COPY))}; {shlex.join(db.job(COPY, db.location))}"
    report = db.check("--input", "raw", "--", "sh", "-c", both, status=3)
    assert "changed during run 1" in report.entry("real database")["summary"]
    assert len(db.rows("SELECT * FROM orders")) == 7


def test_a_write_to_the_real_database_in_a_later_run_is_the_last(db):
    script = f"""echo >> runs; sqlite3 {{db}} "{REFRESH}"
        [ $(wc -l < runs) -lt 5 ] || sqlite3 shop.db "{COPY}" """
    report = db.check("--input", "raw", "--", "sh", "-c", script, status=3)
    assert "changed during run 5" in report.entry("real database")["summary"]
    assert len(db.rows("SELECT * FROM orders")) == 7


@pytest.mark.parametrize("kind", ["db", "postgres"])
def test_a_command_may_read_the_real_database(kind, request):
    db = request.getfixturevalue(kind)
    read = shlex.join(db.job("", db.location)).replace("job.sql", "read.sql")
    Path("read.sql").write_text("CREATE TEMP TABLE seen AS SELECT * FROM raw;")
    db.check("--", "sh", "-c", f"{read} && {shlex.join(db.job(REFRESH))}", status=0)


def test_a_time_inside_a_name_does_not_pass_by_luck(db):
    script = "DELETE FROM orders; INSERT INTO orders SELECT 1, 'batch ' || strftime('%s'), 1;"
    assert db.check("--", *db.job(script), status=1).failed == {"rerun"}


def test_experiments_that_cannot_be_made_are_no_pass(db):
    job = db.job("UPDATE raw SET amount = 1;")
    assert "none of the experiments" in db.check("--input", "raw", "--", *job, status=3)["summary"]


def test_a_job_that_needs_its_mark_is_tried_from_the_database_as_it_is(db):
    db.execute("CREATE TABLE mark (day); INSERT INTO mark VALUES (0)")
    job = db.job("""INSERT INTO orders SELECT id, customer, amount FROM raw, mark
        WHERE raw.day > mark.day; UPDATE mark SET day = (SELECT max(day) FROM raw);""")
    assert db.check("--input", "raw", "--", *job, status=1).failed == {"late", "kill"}


def test_a_change_after_many_equal_rows_is_found(db):
    db.execute("""CREATE TABLE big AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n
        WHERE i < 60000) SELECT i, 0 AS runs FROM n""")
    job = db.job("UPDATE big SET runs = runs + 1 WHERE i IN (40000, 60000);")
    entry = db.check("--key", "big:i", "--", *job, status=1).entry("big")
    assert (entry["added"], entry["changed"], entry["deleted"]) == (0, 2, 0)


def test_the_environment_leads_to_the_copy(db, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "shop.db")
    script = f'test "$IDEM_DB" = "$DATABASE_URL" && sqlite3 "$IDEM_DB" "{COPY}"'
    assert db.check("--scratch", "--", "sh", "-c", script, status=1).failed == {"rerun"}
    assert not db.rows("SELECT * FROM orders")


def test_a_database_that_the_command_creates_stays_missing():
    db = Warehouse("new.db")
    db.check("--", *db.job("CREATE TABLE IF NOT EXISTS t AS SELECT 1 AS one;"), status=0)
    assert not os.path.exists("new.db")


def test_a_busy_database_is_copied_with_its_settings(postgres):
    name = postgres.location.rpartition("/")[2]
    postgres.execute(f"""CREATE SCHEMA mart; ALTER TABLE orders SET SCHEMA mart;
        ALTER DATABASE {name} SET search_path = mart, public""")
    with contextlib.closing(psycopg2.connect(postgres.location)):
        report = postgres.check("--scratch", "--", "psql", "-Xc", COPY, status=1)
    assert report.entry("orders")["added"] == 7 and not postgres.rows("SELECT * FROM orders")


def test_an_ordinary_role_can_run_the_experiments_and_its_password_stays_out(shared_postgres):
    servers.sql(shared_postgres.url, "CREATE ROLE builder LOGIN CREATEDB")
    with shared_postgres.database() as url:
        servers.sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} OWNER TO builder")
        db = Warehouse(url.replace("postgres@", "builder:hunter2@"))
        db.execute(ORDERS)
        report = db.check("--input", "raw", "--", *db.job(REFRESH), status=0)
        assert not report.with_status("untested")

        # Only a superuser sees the writes to a table that the command itself creates.
        job = db.job("DROP TABLE IF EXISTS big; CREATE TABLE big AS SELECT * FROM raw;")
        report = db.check("--input", "raw", "--", *job, status=0)
        assert report.entry("killed mid-run")["status"] == "untested"

        failed = db.run("--", "sh", "-c", 'echo "$0"; exit 1', "{db}", status=2)
        assert "idem_scratch" in failed.stderr and "hunter2" not in failed.stderr + str(report)


def test_a_mistyped_database_stops_before_the_second_real_run(idem, tmp_path):
    done = idem("check", "pipeline", "--db", "shpo.db", "--", "sh", "-c", "echo >> runs", status=2)
    assert "no database at shpo.db" in done.stderr and (tmp_path / "runs").read_text() == "\n"


TWO_COMMITS = """INSERT INTO orders SELECT id, customer, amount FROM raw WHERE line NOT IN done;
INSERT INTO done SELECT line FROM raw WHERE line NOT IN done;"""


@pytest.mark.parametrize("mode", ["MEMORY", "TRUNCATE", "PERSIST"])
def test_commits_are_seen_in_each_journal_mode(db, mode):
    db.execute("PRAGMA journal_mode = DELETE; CREATE TABLE done (line)")
    job = db.job(f"PRAGMA journal_mode = {mode}; {TWO_COMMITS}")
    assert db.check("--input", "raw", "--", *job, status=1).failed == {"kill"}


@pytest.mark.parametrize("flag, status, verdict", [("", 0, "untested"),
                                                   ("--foreground", 1, "differs")])
def test_a_writer_that_cannot_be_stopped_is_no_pass(db, flag, status, verdict):
    if not Path(f"/proc/self/task/{os.getpid()}/children").exists():
        pytest.skip("the kernel does not list children")
    db.execute("CREATE TABLE done (line)")
    script = f"timeout {flag} 600 {shlex.join(db.job(TWO_COMMITS))}; true"
    report = db.check("--input", "raw", "--", "sh", "-c", script, status=status)
    assert report.entry("killed mid-run")["verdict"] == verdict
