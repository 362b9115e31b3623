"""Queries as the source, and incremental loads."""
import hashlib
import os
import shutil

import pytest

from support import programs, servers, tables
from support.tables import counts

QUERY = "SELECT * FROM src; "


@pytest.fixture(params=["sqlite", "postgres"])
def source(request):
    return tables.of_kind(request, request.param, "source.db")


def pull(db, source, *options):
    return db.load(None, "--from", source.location, "--query", QUERY, "--key", "id", *options)


def timed(source, *rows):
    source.sql(f"CREATE TABLE src (id int, at {'timestamptz' if source.is_postgres else 'text'})")
    add(source, *rows)


def add(source, *rows):
    source.sql("INSERT INTO src VALUES " + ", ".join(map(repr, rows)))


def test_values_cross_between_databases(db, source):
    blob = "bytea" if source.is_postgres else "blob"
    bytes_ = "'\\x00ff'" if source.is_postgres else "x'00ff'"
    source.sql(f"CREATE TABLE src (id bigint, r double precision, s text, b {blob}, ok boolean)",
               f"INSERT INTO src VALUES (9007199254740993, 0.30000000000000004, '007', "
               f"{bytes_}, true), (2, NULL, '', NULL, false)")
    assert pull(db, source) == counts(read=2, inserted=2)
    assert [(*row[:3], row[3] and bytes(row[3]), row[4]) for row in db.rows()] == [
        (2, None, "", None, False), (9007199254740993, 0.30000000000000004, "007", b"\0\xff", True)]
    assert pull(db, source) == counts(read=2, unchanged=2)


def test_ties_do_not_depend_on_the_order_of_the_rows(sqlite):
    sqlite.sql("CREATE TABLE src (id, v)", "INSERT INTO src VALUES (1, 'a'), (1, 'c'), (1, 'b')")
    results = [sqlite.load(None, "--from", sqlite.location, "--key", "id",
                           "--query", f"SELECT * FROM src ORDER BY {order}")
               for order in ("v", "v DESC")]
    assert results[1] == counts(read=3, unchanged=1, duplicates=2)


def test_the_cursor_reads_from_its_mark(db, source):
    timed(source, (1, "2020-06-01 09:00:00.000001Z"), (2, "2020-06-01 09:00:00.000002Z"))
    assert pull(db, source, "--cursor", "AT") == counts(read=2, inserted=2)
    add(source, (3, "2020-06-01 09:00:00.000002Z"), (4, "2020-05-31T23:30:00-10:00"),
        (5, "2020-06-01 08:55:00Z"))
    assert pull(db, source, "--cursor", "AT", "--dry-run") == counts(read=3, inserted=2,
                                                                     unchanged=1)
    assert pull(db, source, "--cursor", "AT") == counts(read=3, inserted=2, unchanged=1)
    assert pull(db, source, "--cursor", "AT", "--lag", "35m") == counts(read=5, inserted=1,
                                                                        unchanged=4)
    assert pull(db, source, "--cursor", "AT") == counts(read=1, unchanged=1)


def test_the_mark_never_moves_back(sqlite, source):
    timed(source, (1, "2020-06-01 09:00:00Z"), (2, "2020-06-01 10:00:00Z"))
    pull(sqlite, source, "--cursor", "at")
    source.sql("DELETE FROM src WHERE id = 2")
    assert pull(sqlite, source, "--cursor", "at", "--lag", "forever")["read"] == 1
    assert pull(sqlite, source, "--cursor", "at")["read"] == 0


@pytest.mark.parametrize("first, bad, later", [
    ("2020-06-01 09:00:00Z", "2920-06-01 09:00:00Z", "2020-06-02 09:00:00Z"),
    (1_600_000_000, 1_600_000_000_000, 1_600_000_100),
    (1_600_000_000_000, 99_000_000_000_000, 1_600_000_100_000),
])
def test_one_bad_timestamp_does_not_carry_the_mark_away(sqlite, first, bad, later):
    sqlite.sql("CREATE TABLE src (id, at)")
    add(sqlite, (1, first), (2, bad))
    assert pull(sqlite, sqlite, "--cursor", "at")["inserted"] == 2
    add(sqlite, (3, later))
    assert pull(sqlite, sqlite, "--cursor", "at")["inserted"] == 1


def test_a_cursor_of_large_numbers(sqlite, source):
    top = 2**63 - 10
    source.sql("CREATE TABLE src (id bigint)", f"INSERT INTO src VALUES ({top - 1}), ({top})")
    assert "--lag takes one too" in sqlite.refuse(
        None, "--from", source.location, "--query", QUERY, "--cursor", "id", "--lag", "10m")
    pull(sqlite, source, "--cursor", "id")
    assert pull(sqlite, source, "--cursor", "id")["read"] == 1
    assert pull(sqlite, source, "--cursor", "id", "--lag", "1")["read"] == 2


def test_a_null_cursor_is_an_error_even_after_the_first_load(sqlite, source):
    timed(source, (1, "2020-06-01 09:00:00Z"))
    pull(sqlite, source, "--cursor", "at")
    source.sql("INSERT INTO src VALUES (2, NULL)")
    assert '--cursor column "at" is empty' in sqlite.refuse(
        None, "--from", source.location, "--query", QUERY, "--cursor", "at")


def test_the_mark_commits_with_the_data(db):
    db.sql("CREATE TABLE src (id int, at int)", "INSERT INTO src VALUES (1, 1)",
           "CREATE TABLE t (id int PRIMARY KEY CHECK (id < 9), at int)")
    pull(db, db, "--cursor", "at")
    add(db, (2, 2), (9, 3))
    db.refuse(None, "--from", db.location, "--query", QUERY, "--cursor", "at")
    db.sql("DELETE FROM src WHERE id = 9")
    assert pull(db, db, "--cursor", "at")["inserted"] == 1


@pytest.mark.parametrize("reset", ["DROP TABLE t", "DELETE FROM t"])
def test_a_table_that_is_gone_or_empty_starts_over(db, reset):
    db.sql("CREATE TABLE src (id int)", "INSERT INTO src VALUES (1), (2)")
    pull(db, db, "--cursor", "id")
    db.sql(reset)
    assert pull(db, db, "--cursor", "id")["inserted"] == 2


def test_a_query_cannot_write_and_hides_the_password(sqlite, postgres):
    postgres.sql("CREATE TABLE src AS SELECT 1 AS id")
    url = postgres.location.replace("@", ":sesame@")
    message = sqlite.refuse(None, "--from", url, "--key", "id", "--query",
                            "DELETE FROM src RETURNING id")
    assert "read-only" in message and "sesame" not in message
    assert postgres.rows(table="src") == [(1,)]


def test_remembered_deletions_of_format_1(sqlite):
    """The file was made by deleting key ("a", 1) at 2026-06-02."""
    shutil.copy(programs.ROOT / "tests/formats/1/load.db", sqlite.location)
    assert sqlite.load("k,n,at\na,1,2026-06-01\n", "--order-by", "at") == counts(read=1,
                                                                                 unchanged=1)
    sqlite.sql("UPDATE _idem_state SET value = '2' WHERE name = 'format'")
    assert "has format 2" in sqlite.refuse("k,n,at\nb,1,2026-06-03\n", "--order-by", "at")
    assert sqlite.rows() == []


def test_stray_numbers_do_not_outvote_the_mark(sqlite):
    sqlite.sql("CREATE TABLE src (id int, at int)", "INSERT INTO src VALUES (1, 1600000000)")
    pull(sqlite, sqlite, "--cursor", "at")
    add(sqlite, *((n, 99_999_999_990 + n) for n in range(2, 8)))
    pull(sqlite, sqlite, "--cursor", "at")
    add(sqlite, (8, 1_600_000_001))
    assert pull(sqlite, sqlite, "--cursor", "at")["inserted"] == 1


@pytest.mark.parametrize("value", ["''", "1600000000"])
def test_a_cursor_that_is_no_time_is_not_passed_over(sqlite, value):
    sqlite.sql("CREATE TABLE src (id int, at datetime)", "INSERT INTO src VALUES (1, '2020-06-01')")
    pull(sqlite, sqlite, "--cursor", "at")
    sqlite.sql(f"INSERT INTO src VALUES (2, {value})")
    assert '--cursor column "at"' in sqlite.refuse(
        None, "--from", sqlite.location, "--query", QUERY, "--cursor", "at")


def test_marks_of_format_1(sqlite):
    """A mark's name holds the source's path, so this one is written by hand into the fixture."""
    shutil.copy(programs.ROOT / "tests/formats/1/load.db", sqlite.location)
    fields = [os.path.realpath(sqlite.location).encode(), QUERY.strip().encode()]
    digest = hashlib.sha256(b"".join(len(part).to_bytes(8, "big") + part for part in fields))
    sqlite.sql("DROP TABLE t", "CREATE TABLE t (id int PRIMARY KEY, at text)",
               "INSERT INTO t VALUES (0, NULL)", "CREATE TABLE src (id int, at text)",
               "INSERT INTO src VALUES (1, '2020-06-01'), (2, '2020-06-02')",
               f"INSERT INTO _idem_state VALUES ('t', 'cursor at {digest.hexdigest()[:16]}', "
               "'2020-06-02T00:00:00Z')")
    assert pull(sqlite, sqlite, "--cursor", "at") == counts(read=1, inserted=1)


def test_sources_that_the_environment_tells_apart_have_their_own_marks(sqlite, postgres):
    for schema, key in (("north", 9), ("south", 1)):
        postgres.sql(f"CREATE SCHEMA {schema}", f"CREATE TABLE {schema}.src AS SELECT {key} AS id")
        sqlite.load(None, "--from", postgres.location, "--query", QUERY, "--key", "id",
                    "--cursor", "id", env={"PGOPTIONS": f"-c search_path={schema}"})
    assert sqlite.rows() == [(1,), (9,)]


def test_money_is_copied_as_its_amount(db, postgres):
    postgres.sql("CREATE TABLE src (id int, v money)",
                 "INSERT INTO src VALUES (1, '-1234567.89'), (2, '0.05'), (3, NULL)")
    pull(db, postgres)
    assert db.types()["v"] == ("money" if db.is_postgres else "REAL")
    assert db.rows("id, CAST(CAST(v AS numeric) AS text)") == [
        (1, "-1234567.89"), (2, "0.05"), (3, None)]
    assert pull(db, postgres) == counts(read=3, unchanged=3)


def test_money_in_a_locale_with_a_point_between_thousands(sqlite, monkeypatch):
    with servers.Postgres() as server:
        server.run("localedef", "-i", "de_DE", "-f", "ISO-8859-15", server.folder / "commas")
        monkeypatch.setenv("LOCPATH", str(server.folder))
        server.settings["lc_monetary"] = "commas"
        server.restart()
        monkeypatch.delenv("LOCPATH")
        shop = tables.Database(server.url)
        shop.sql("CREATE TABLE src (id int PRIMARY KEY, v money)")
        shop.load("id,v\n1,-1234.50\n", "--table", "src")
        assert shop.rows("v::text", "src") == [("-1.234,50 €",)]
        pull(sqlite, shop)
    assert sqlite.rows() == [(1, -1234.5)]


def test_an_interval_keeps_its_sign_whatever_the_style_of_the_source(postgres):
    postgres.load(None, "--from", postgres.location + "?options=-cintervalstyle%3Dsql_standard",
                  "--query", "SELECT 1 AS id, -interval '1 day 2 hours' AS v", "--key", "id")
    assert postgres.rows("v::text") == [("-1 days -02:00:00",)]


def test_rows_of_every_size_cross_many_batches(sqlite, source):
    """The failure stops the threads that read ahead."""
    rows = [(n, "x" * (300_000 if n % 20_000 == 0 else n % 40)) for n in range(60_000)]
    source.sql("CREATE TABLE src (id int, v text)")
    add(source, *rows)
    assert pull(sqlite, source) == counts(read=60_000, inserted=60_000)
    assert sqlite.rows() == rows
    assert 'key column "v" is empty' in sqlite.refuse(
        None, "--from", source.location, "--query", "SELECT * FROM src ORDER BY v DESC",
        "--key", "v")


@pytest.mark.parametrize("value", [
    "'{-0}'::float8[]", "'{12026-06-02}'::date[]", "'24:00:00+02'::timetz",
    "'{1.2621775e-29}'::real[]", "'(,12026-06-02)'::tsrange"])
def test_a_value_fits_the_type_that_it_came_from(postgres, value):
    words = ("--from", postgres.location, "--query", f"SELECT 1 AS id, {value} AS v", "--key", "id")
    postgres.load(None, *words)
    assert postgres.rows(f"v = {value}") == [(True,)]
    assert postgres.load(None, *words) == counts(read=1, unchanged=1)


@pytest.mark.parametrize("change", ["ALTER v TYPE double precision", "DROP v, ADD v money"])
def test_a_column_that_changes_during_the_query_is_not_filled_as_it_was(postgres, spawn,
                                                                        wait_until, change):
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, v bigint)")
    words = ("--from", postgres.location,
             "--query", "SELECT 1 AS id, 5 AS v FROM pg_advisory_lock(7)")
    with tables.holding_lock(postgres, 7) as is_awaited:
        load = spawn(*postgres.words(None, *words))
        wait_until(is_awaited)
        postgres.sql(f"ALTER TABLE t {change}")
    assert load.wait() == 2 and postgres.rows() == []
    postgres.load(None, *words)
    assert postgres.rows("v::numeric") == [(5,)]
