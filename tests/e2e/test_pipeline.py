"""What `idem check pipeline` compares, and what it reports."""
import collections
import gzip
import html
import json
import random
import shutil
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

from support.programs import ROOT
from support.warehouse import ORDERS, Warehouse

COPY = "INSERT INTO orders SELECT id, customer, amount FROM raw"
REFRESH = f"BEGIN; DELETE FROM orders; {COPY}; COMMIT;"


@pytest.fixture
def db():
    warehouse = Warehouse("shop.db")
    warehouse.execute(ORDERS)
    return warehouse


@pytest.fixture(params=["sqlite", "postgres"])
def any_db(request):
    warehouse = Warehouse("shop.db" if request.param == "sqlite"
                          else request.getfixturevalue("postgres_url"))
    warehouse.execute(ORDERS)
    return warehouse


def test_row_order_does_not_count(db):
    job = db.job(f"DELETE FROM orders; {COPY} ORDER BY random();")
    entry = db.check("--", *job, status=0).entry("orders")
    assert [rows for name, rows in entry.items() if name.startswith("rows_")] == [0, 7, 7]
    assert {"column": "amount", "when": "run 1, run 2", "nulls": "0", "min": "10", "max": "60",
            "sum": "235"} in entry["columns"]


@pytest.mark.parametrize("keyed", [True, False])
def test_counts_agree_with_a_model(db, keyed):
    chance = random.Random(6)
    first = [(i, f"name {i % 50}" * 9, chance.random()) for i in range(20000)]
    second = [(i, name, x + (i % 7 == 0)) for i, name, x in first if i % 11]
    second += [(i, None, 0.5) for i in range(20000, 20030)]
    if not keyed:
        second += second[:3]
    chance.shuffle(second)
    for name, rows in (("first", first), ("second", second)):
        Path(name).write_text(json.dumps(rows))
    db.execute(f"CREATE TABLE t (id {'PRIMARY KEY' if keyed else ''}, name, x)")
    job = db.job("""CREATE TEMP TABLE next AS SELECT iif(count(*), 'second', 'first') f FROM t;
        DELETE FROM t; INSERT INTO t SELECT value ->> 0, value ->> 1, value ->> 2
        FROM next, json_each(CAST(readfile(f) AS text));""")
    entry = db.check("--table", "t", "--", *job, status=1).entry("t")
    gone = collections.Counter(first) - collections.Counter(second)
    come = collections.Counter(second) - collections.Counter(first)
    assert entry["deleted"] + entry["changed"] == sum(gone.values())
    assert entry["added"] + entry["changed"] == sum(come.values())
    assert entry["changed"] == sum(1 for i in range(20000) if i % 7 == 0 and i % 11)


def test_the_last_column_of_a_wide_table_counts(db):
    columns = ", ".join(f"c{i} DEFAULT 0" for i in range(300))
    db.execute(f"CREATE TABLE wide ({columns}); INSERT INTO wide DEFAULT VALUES")
    entry = db.check("--", *db.job("UPDATE wide SET c299 = c299 + 1;"), status=1).entry("wide")
    assert [row["c299"] for row in entry["changed rows"]] == ["1", "2"]
    assert list(entry["changed rows"][0]) == ["(from)", "c0", "c1", "c2", "c299"]


def test_null_empty_text_and_types_are_told_apart(db):
    db.execute("CREATE TABLE t (id PRIMARY KEY, a, b); INSERT INTO t VALUES (1, 1, 1), (2, 1, 1)")
    job = db.job("UPDATE t SET a = iif(a IS NULL, '', NULL) WHERE id = 1;"
                 "UPDATE t SET b = iif(b = 2, '2', 2) WHERE id = 2;")
    entry = db.check("--", *job, status=1).entry("t")
    assert entry["changed"] == 2
    assert {row["a"] for row in entry["changed rows"] if row["id"] == "1"} == {None, ""}
    assert {row["b"] for row in entry["changed rows"] if row["id"] == "2"} == {
        "2 (integer)", "2 (text)"}


def test_long_values_are_shown_where_they_differ(db):
    db.execute("CREATE TABLE t (note, id); INSERT INTO t VALUES (printf('%.300c', 'x'), 1)")
    text = db.run("--", *db.job("UPDATE t SET note = note || 'y';"), status=1).stdout
    assert "xxy " in text and "xxyy " in text


def test_a_load_time_is_named_and_can_be_ignored(any_db):
    any_db.execute("ALTER TABLE orders ADD loaded timestamptz")
    job = any_db.job("DELETE FROM orders;"
                     "INSERT INTO orders SELECT id, customer, amount, current_timestamp FROM raw;")
    entry = any_db.check("--", *job, status=1).entry("orders")
    assert entry["changed"] == 7 and "--ignore orders.loaded" in entry["notes"][0]
    any_db.check("--ignore", "orders.loaded", "--", *job, status=0)


def test_seconds_as_text_are_a_load_time_too(db):
    db.execute('CREATE TABLE t ("loaded at")')
    job = db.job("DELETE FROM t; INSERT INTO t VALUES (strftime('%s'));")
    assert "--ignore 't.loaded at'" in db.check("--", *job, status=1).entry("t")["notes"][0]


@pytest.mark.parametrize("tolerance, status", [("0.01", 0), ("0.009", 1), ("1%", 0), ("0.01%", 1)])
def test_tolerance(db, tolerance, status):
    db.execute("CREATE TABLE t (name, x); INSERT INTO t VALUES ('a', 1.0), ('a', 5.0), ('b', 9.0)")
    db.check("--tolerance", tolerance, "--", *db.job("UPDATE t SET x = x + 0.01;"), status=status)


@pytest.mark.parametrize("columns, status", [("total", 0), ("id PRIMARY KEY", 1)])
def test_tolerance_covers_whole_numbers_but_not_keys(db, columns, status):
    db.execute(f"CREATE TABLE t ({columns}); INSERT INTO t VALUES (900)")
    name = columns.split()[0]
    db.execute("ALTER TABLE t ADD kind DEFAULT 'a'" * status)
    db.check("--tolerance", "1%", "--", *db.job(f"UPDATE t SET {name} = {name} + 1;"),
             status=status)


def test_floats_that_cancel_may_be_summed_in_any_order(db):
    db.execute("""CREATE TABLE entries (x); INSERT INTO entries VALUES (0.1), (0.2), (-0.3);
        CREATE TABLE balance (x)""")
    job = db.job("BEGIN; DELETE FROM balance; INSERT INTO balance SELECT sum(x) FROM entries; END;")
    db.check("--input", "entries", "--table", "balance", "--", *job, status=0)


def test_tiny_floats_that_depend_on_order_are_no_rounding_error(db):
    db.execute("CREATE TABLE trials (p); INSERT INTO trials VALUES (1e-10), (3e-12), (5e-30);"
               "CREATE TABLE best (p)")
    job = db.job("BEGIN; DELETE FROM best; INSERT INTO best SELECT p FROM trials LIMIT 1; END;")
    assert "order" in db.check("--input", "trials", "--", *job, status=1).failed


def test_a_wide_view_that_fails_within_a_row_is_an_error(db):
    columns = "".join(f"id AS c{number}, " for number in range(150))
    db.execute(f"CREATE VIEW wide AS SELECT {columns} json('x' || id) FROM raw")
    assert "cannot read wide: malformed JSON" in db.run("--table", "wide", status=2).stderr


def test_a_table_is_described_again_when_its_definition_changes(any_db):
    job = any_db.job("""DELETE FROM raw WHERE line = 1; ALTER TABLE orders ADD c_N int;
        CREATE UNIQUE INDEX index_N ON raw (line, id);""")
    script = 'echo >> runs; sed -i "s/_[N1]/_$(wc -l < runs)/g" job.sql; "$@"'
    report = any_db.check("--", "sh", "-c", script, "sh", *job, status=1)
    assert report.entry("raw")["schema"].count("+ CREATE UNIQUE INDEX") == 1
    assert report.entry("orders")["schema"].startswith("+ column c_2 ")


def test_a_new_column_and_a_new_table_are_reported(db):
    script = ('n=$(sqlite3 "$1" "SELECT count(*) FROM sqlite_schema");'
              'sqlite3 "$1" "CREATE TABLE backup_$n AS SELECT 1; ALTER TABLE raw ADD extra_$n"')
    report = db.check("--", "sh", "-c", script, "sh", "{db}", status=1)
    assert report.entry("raw")["schema"].startswith("+ column extra_3")
    assert report.entry("backup_3")["schema"] == "+ backup_3\n"


def test_views_schemas_and_odd_names(postgres_url):
    db = Warehouse(postgres_url)
    db.execute(ORDERS + '''CREATE SCHEMA mart; CREATE TABLE mart."Odd; ""name" ("a b" bytea);
        CREATE VIEW mart.total AS SELECT sum(amount) * 1.5 AS total FROM orders''')
    job = db.job(f"""{COPY}; INSERT INTO mart."Odd; ""name" VALUES ('\\x00ff');""")
    tables = ("--table", "mart.total", "--table", 'mart."Odd; ""name"')
    report = db.check(*tables, "--", *job, status=1)
    totals = [row["total"] for row in report.entry("mart.total")["changed rows"]]
    assert totals == ["352.5", "705.0"]
    assert report.entry('mart."Odd; ""name"')["added rows"] == [{"a b": "\\x00ff"}]


def test_an_up_to_date_database_gets_a_verdict_without_naming_inputs(any_db):
    any_db.execute(f"{COPY}; CREATE TABLE done (day integer); INSERT INTO done VALUES (6)")
    once = f"{COPY} WHERE day > (SELECT coalesce(max(day), 0) FROM done);"
    job = any_db.job(once + "DELETE FROM done; INSERT INTO done SELECT max(day) FROM raw;")
    assert any_db.check("--", *job, status=0)["rebuilt"] == "done, orders"


def test_a_table_that_is_only_built_when_missing_is_dropped(db):
    job = db.job("CREATE TABLE IF NOT EXISTS big AS SELECT * FROM raw;")
    db.execute(Path("job.sql").read_text())
    report = db.check("--input", "raw", "--", *job, status=1)
    assert report["rebuilt"] == "big" and report.failed == {"late"}


def test_a_command_that_writes_nothing_is_inconclusive(db):
    assert db.check("--", *db.job("SELECT * FROM raw;"), status=3)["result"] == "inconclusive"


def test_surrogate_ids_may_differ_between_builds(any_db):
    serial = "serial" if any_db.is_postgres else "integer"
    any_db.execute(f"""CREATE TABLE people (id {serial} PRIMARY KEY, name text UNIQUE);
        CREATE TABLE sales (line integer PRIMARY KEY, buyer integer REFERENCES people (id))""")
    job = any_db.job("""BEGIN;
        INSERT INTO people (name) SELECT customer FROM raw WHERE true ON CONFLICT DO NOTHING;
        INSERT INTO sales SELECT line, people.id FROM raw JOIN people ON name = customer
          WHERE true ON CONFLICT DO NOTHING; COMMIT;""")
    report = any_db.check("--input", "raw", "--", *job, status=0)
    assert "people.id, sales.buyer" in report.entry("input order")["notes"][0]
    assert report.entry("rows removed from raw")["status"] == "note"


def test_an_experiment_that_cannot_run_is_not_a_pass(db):
    db.execute("DELETE FROM raw WHERE line > 1")
    report = db.check("--input", "raw", "--", *db.job(REFRESH), status=0)
    untested = {entry["check"] for entry in report.with_status("untested")}
    assert untested == {"order", "late", "removed"}
    assert (report["result"], report["untested"]) == ("held", 3)
    text = db.run("--input", "raw", "--html", "r.html", "--", *db.job(REFRESH), status=0).stdout
    assert text.splitlines()[-1].startswith("held in part: 3 checks could not be made")
    assert "<h2>held in part</h2>" in Path("r.html").read_text()


def test_files_are_compared_as_lines(idem):
    Path("out").mkdir()
    Path("out/old.gz").write_bytes(gzip.compress(b"a\nb\n"))
    words = ("check", "pipeline", "--json", "--file", "out", "--", "sh", "-c")
    idem(*words, "seq 50 | shuf | gzip > out/new.gz")
    entry = json.loads(idem(*words, "echo x >> out/log", status=1).stdout)["checks"][0]
    assert entry["added rows"] == [{"file": "log", "line": "x"}]
    idem(*words, "(printf '\\0'; head -c 99 /dev/urandom) > out/binary", status=1)


def test_declared_keys_and_references_are_checked_without_a_command(db):
    db.execute("""CREATE TABLE people (name text PRIMARY KEY); INSERT INTO people VALUES (NULL);
        CREATE TABLE pets (owner REFERENCES people); INSERT INTO pets VALUES ('ann'), (NULL)""")
    report = db.check(status=1)
    assert report.failed == {"null_keys", "orphans"}
    assert report.entry("reference pets (owner)")["examples"] == [{"owner": "ann"}]


def test_assertions(any_db):
    Path("a.sql").write_bytes(b"\xef\xbb\xbf-- none; really\r\n"
                              b"SELECT ';' FROM raw WHERE id < 0;\r\n"
                              b"-- large\r\nSELECT id FROM raw WHERE amount > 45\r\n-- end\r\n")
    report = any_db.check("--assert", "a.sql", status=1)
    assert report.entry("a.sql:2 none; really")["status"] == "pass"
    assert report.entry("a.sql:4 large")["examples"] == [{"id": "5"}, {"id": "6"}]
    for writing in ("DELETE FROM raw RETURNING id", "COMMIT; DELETE FROM raw RETURNING id"):
        Path("a.sql").write_text(writing)
        assert "a.sql:1" in any_db.run("--assert", "a.sql", status=2).stderr
    assert len(any_db.rows("SELECT * FROM raw")) == 7


def test_history_notices_a_drop_once(db):
    words = ("--history", "counts", "--max-drop", "20%")
    db.check(*words, status=0)
    db.check("--history", "counts", "--", *db.job(REFRESH), status=0)
    db.execute("DELETE FROM raw WHERE line = 7")
    db.check(*words, status=0)
    db.execute("DROP TABLE raw")
    assert db.check(*words, status=1).entry("row counts")["shrunk"][0]["last"] == "6"
    db.check(*words, status=0)
    lines = [json.loads(line) for line in Path("counts").read_text().splitlines()]
    assert [line["rows"].get("raw") for line in lines] == [7, 7, 6, 0, None]


def test_the_first_history_format_is_read_and_others_are_left_alone(idem):
    shutil.copy(ROOT / "tests/formats/1/history.jsonl", "counts")
    Path("out.csv").write_text("a\n")
    words = ("check", "pipeline", "--file", "out.csv", "--history", "counts", "--max-drop", "10%")
    assert "99%" in idem(*words, status=1).stdout
    for foreign in ('{"format": 2}\n', "id,name\n"):
        Path("counts").write_text(foreign)
        assert "counts:1" in idem(*words, status=2).stderr
        assert Path("counts").read_text() == foreign


def test_values_stay_text_in_every_report(db):
    job = db.job("INSERT INTO orders VALUES (1, '<script>&' || char(27) || '[31m', x'ff00');")
    text = db.run("--junit", "r.xml", "--html", "r.html", "--", *job, status=1).stdout
    assert "<script>&\\x1b[31m" in text and "\x1b" not in text
    page = Path("r.html").read_text()
    assert "<script>&" in html.unescape(page) and "<script" not in page
    suite = xml.parse("r.xml").find("testsuite")
    assert suite.get("failures") == "1" and "<script>&" in suite.find("*/failure").text


@pytest.mark.parametrize("words, message", [
    (["--table", "order", "--", "sqlite3", "{db}", "SELECT * FROM raw"], "--table order: there is"),
    (["--input", "row", "--", "echo", "{db}"], "did you mean raw?"),
    (["--input", "raw", "--", "true"], "needs a copy"),
    (["--key", "orders"], "is not like orders:id"),
    (["--key", "orders:name"], 'no column "name"; choose from id, customer, amount'),
    (["--table", "raw,orders"], "an option of its own"),
    (["--", "sqlite3 {db} .tables"], "sh -c"),
    (["--history", "missing/counts"], "--history: cannot write"),
    (["sqlite3", "-bail", "{db}"], "Put -- before the command"),
    (["--file", "new.csv", "--html", "./new.csv"], "would overwrite new.csv"),
    (["--file", "new.csv", "--history", "new.csv"], "would overwrite new.csv"),
    (["--html", "."], "is a folder"),
    (["--html", "r", "--junit", "r"], "a file of its own"),
    (["--tolerance", "much"], "is not like 0.01"),
    (["--html", "missing/r.html"], "its folder is missing"),
    (["--", "./missing", "{db}"], "missing"),
    (["--", "sh", "-c", "echo oh no >&2; exit 4", "{db}"], "status 4 on its first run:\noh no"),
    (["--timeout", "50ms", "--", "sh", "-c", "sleep 600", "{db}"], "outlasted --timeout"),
])
def test_mistakes_are_named(db, words, message):
    assert message in db.run(*words, status=2).stderr


@pytest.mark.parametrize("words, message", [
    (["--key", "order:id"], "did you mean orders?"),
    (["--references", "orders:id=raw:lin"], "did you mean line?"),
    (["--assert", "a.sql"], "a.sql:1"),
])
def test_a_mistyped_name_stops_the_check_after_one_run(any_db, words, message):
    Path("a.sql").write_text("SELECT amont FROM orders")
    log = any_db.run(*words, "--", *any_db.job(REFRESH), status=2).stderr
    before, _, after = log.partition("idem: run 1")
    assert message in after and "run 2" not in after
    assert (message in before) == ("--assert" not in words)


def test_a_key_may_name_what_the_job_creates(db):
    job = db.job("CREATE TABLE IF NOT EXISTS orders2 AS SELECT line FROM raw;")
    log = db.run("--key", "orders2:line", "--ignore", "raw:day", "--", *job, status=0).stderr
    assert "--ignore raw:day matches nothing" in log


@pytest.mark.parametrize("victim", ["./shop.db", "a.sql", "counts", "out.csv", "job.sh"])
def test_a_report_never_overwrites_what_is_checked(db, victim):
    for name in ("a.sql", "out.csv", "job.sh"):
        Path(name).write_text("SELECT 1")
    Path("counts").touch()
    before = Path(victim).read_bytes()
    done = db.run("--assert", "a.sql", "--history", "counts", "--file", "out.csv", "--html", victim,
                  "--", "sh", "job.sh", status=2)
    assert "would overwrite" in done.stderr and Path(victim).read_bytes() == before


@pytest.mark.parametrize("option", ["--html", "--junit", "--history"])
def test_a_report_stays_out_of_a_watched_folder(db, option):
    Path("out").mkdir()
    Path("out/page").write_text("mine\n")
    Path("link").symlink_to("out")
    job = ["--", "sh", "-c", "echo done > out/result"]
    for path in ("out/page", "link/page", "./out/new"):
        done = db.run("--file", "out/", option, path, *job, status=2)
        assert f"{option} {path} is inside --file out/" in done.stderr
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"page": "mine\n"}
    db.run("--file", "out/", option, "out-report", *job, status=0)
    assert Path("out-report").stat().st_size


def test_an_inconclusive_check_is_no_success_in_junit(db):
    db.run("--table", "orders", "--junit", "r.xml", status=3)
    suite = xml.parse("r.xml").find("testsuite")
    assert suite.get("errors") == "1" and "nothing to check" in suite.find("*/error").get("message")


def test_columns_of_one_name_both_reach_json(db):
    Path("a.sql").write_text("SELECT a.id, b.id FROM raw a, raw b WHERE a.id = 1 AND b.id = 6")
    [example] = db.check("--assert", "a.sql", status=1).entry("a.sql:1")["examples"]
    assert list(example.values()) == ["1", "6"]


def test_the_jobs_passwords_stay_out_of_reports(db, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "SECRET-variable")
    script = f"""true --password SECRET-flag mysql://me:SECRET-url@host DB_PASS='SECRET quoted'
        sqlite3 {{db}} '{COPY}'; env | grep -e ^API_TOKEN= -e ^PGPASS >&2; mkdir ran"""
    text = db.run("--", "env", "PGPASSWORD=SECRET'word", "MYSQL_PWD=abc", "sh", "-c", script,
                  status=1).stdout
    assert "API_TOKEN=[redacted]" in text and "mysql://me:[redacted]@host" in text
    assert "SECRET" not in text and "=abc" not in text


def test_passwords_in_headers_and_in_clients_own_options_stay_out(db):
    script = f"""true -H 'Authorization: Bearer SECRET1' -H "X-Api-Key: SECRET2" --pass  SECRET3
        true mysqldump -pSECRET4 'Uid=me;Pwd=SECRET5;' PRIVATE_KEY=SECRET6
        sqlite3 {{db}} '{COPY}'"""
    text = db.run("--", "sh", "-c", script, "curl", "-u", "me:SECRET7", "-u", "me:abc",
                  status=1).stdout
    assert "Bearer [redacted]" in text and "SECRET" not in text and "me:abc" not in text


@pytest.mark.parametrize("location", ["mysql://me:SECRET@127.0.0.1/shop", "redis://127.0.0.1",
                                      "me:SECRET@127.0.0.1/shop", "dbname=shop password=SECRET"])
def test_what_is_no_database_is_refused_before_the_job_runs(idem, location):
    log = idem("check", "pipeline", "--db", location, "--", "touch", "ran", status=2).stderr
    advice = log.partition("give")[2]
    assert "SQLite file" in advice and "postgres://" in advice and "redis" not in advice
    assert "SECRET" not in log and not Path("ran").exists()
