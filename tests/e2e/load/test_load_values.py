"""Types, and values that must survive."""
import datetime
import json
from decimal import Decimal

import pytest

from support.tables import counts


def test_types_come_from_all_rows_and_lose_nothing(db):
    text = ("id,zip,big,long,price,code,mixed,na,blank\n"
            '1,10001,1,0.5,5,12,1,NA,""\n'
            "2,00501,12345678901234567890,0.12345678901234567890,19.90,12E3,x,1,\n")
    db.load(text, "--key", "id")
    exact = Decimal if db.is_postgres else str
    assert db.rows() == [
        (1, "10001", exact("1"), exact("0.5"), 5, "12", "1", "NA", ""),
        (2, "00501", exact("12345678901234567890"), exact("0.12345678901234567890"),
         Decimal("19.90") if db.is_postgres else 19.9, "12E3", "x", "1", None)]
    assert db.load(text) == counts(read=2, unchanged=2)


def test_the_value_that_made_a_column_text_is_named(sqlite):
    remarks = sqlite.run("id;a;b;zip;name\n1;NA;2;1;x\n2;5;2,5;01;y\n", "--key",
                         "id").stderr.splitlines()
    assert len(remarks) == 2
    assert 'in.csv:2: "NA" made column "a" text' in remarks[0]
    assert "in.csv:3" in remarks[1] and "--decimal-mark comma" in remarks[1]


def test_postgres_gets_times_and_booleans(postgres):
    postgres.load("id,d,t,z,b,fine,version\n"
                  "1,2026-06-02,2026-06-02 09:30,2026-06-02T09:30:00Z,true,"
                  "2026-06-02 09:30:00.1234567,2026.1.2\n", "--key", "id")
    assert list(postgres.types().values()) == [
        "bigint", "date", "timestamp without time zone", "timestamp with time zone", "boolean",
        "text", "text"]


def test_null_and_type_options(db):
    db.load('id,n,zip,code\n1,NA,007,5\n2,3,"",6\n', "--key", "id", "--null", "NA", "--null", "",
            "--type", "zip=integer", "--type", "code=text")
    assert db.rows() == [(1, None, 7, "5"), (2, 3, None, "6")]


@pytest.mark.parametrize("column, value, remedy", [
    ("integer", "00501", "--type 'v=numeric'"),
    ("bigint", "12345678901234567891", "change the column's type"),
    ("double precision", "0.12345678901234567890", "--type 'v=real'"),
    ("double precision", "9007199254740993", "--type 'v=real'"),
    ("numeric", '"1,5"', "--decimal-mark comma"),
    ("numeric", '"1,234"', "if it separates thousands"),
    ("integer", "NA", "--null 'NA'"),
    ("boolean", "maybe", "--null 'maybe'"),
])
def test_a_value_that_a_column_would_alter_is_refused(db, column, value, remedy):
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, v {column})")
    message = db.refuse(f"id,v\n1,1\n2,{value}\n")
    assert 'in.csv:3: column "v"' in message and remedy in message
    assert db.rows() == []


@pytest.mark.parametrize("column, good, bad, cause", [
    ("numeric(10,2)", "1.250", "1.255", "would be rounded"),
    ("cents", "1.25", "1.255", "would be rounded"),
    ("real", "0.1", "16777217", "would be rounded"),
    ("integer", "2.0", "2.5", "not a whole number"),
    ("smallint", "1", "70000", "out of range"),
    ("varchar(2)", "éé", "ab ", "too long"),
    ("date", "2026-06-02 00:00:00", "2026-06-02 09:30:00", "time of day"),
    ("date", "2026/6/2", "01/02/2026", "--date-order"),
    ("timestamp", "2026-06-02T09:30", "2026-06-02T09:30:00+02:00", "time zone"),
    ("timestamptz(0)", "2026-06-02T09:30:00.000Z", "2026-06-02T09:30:00.5Z", "would be rounded"),
    ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "x", "invalid input"),
])
def test_postgres_columns_that_would_alter_a_value(postgres, column, good, bad, cause):
    postgres.sql("CREATE DOMAIN cents AS numeric(10,2)",
                 f"CREATE TABLE t (id int PRIMARY KEY, v {column})")
    message = postgres.refuse(f"id,v\n2,{bad}\n1,{good}\n")
    assert "in.csv:2: " in message and cause in message
    postgres.load(f"id,v\n1,{good}\n")
    assert postgres.load(f"id,v\n1,{good}\n") == counts(read=1, unchanged=1)


def test_the_remedies_work(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n integer, r double precision, d date)")
    text = "id;n;r;d\n1;00501;1.234,5;01.02.2026\n2;1;0,10000000000000000001;\n"
    options = ("--type", "n=numeric", "--type", "r=real", "--type", "d=date",
               "--decimal-mark", "comma", "--date-order", "dmy")
    db.load(text, *options)
    day = datetime.date(2026, 2, 1)
    assert db.rows() == [(1, 501, 1234.5, day if db.is_postgres else str(day)), (2, 1, 0.1, None)]
    assert db.load(text, *options) == counts(read=2, unchanged=2)


def test_choosing_text_does_not_allow_a_number_column_to_alter_it(sqlite):
    sqlite.sql("CREATE TABLE t (id int PRIMARY KEY, v integer)")
    assert "leading zeros" in sqlite.refuse("id,v\n1,007\n", "--type", "v=text")
    sqlite.load("id,v\n1,A7\n", "--type", "v=text")
    assert sqlite.rows() == [(1, "A7")]


@pytest.mark.parametrize("stored", ["'7'", "7"])
def test_a_column_with_no_type_follows_its_rows(sqlite, stored):
    sqlite.sql("CREATE TABLE t (id)", f"INSERT INTO t VALUES ({stored})")
    assert sqlite.load("id\n7\n", "--key", "id") == counts(read=1, unchanged=1)


def test_a_new_column_needs_add_columns(db):
    db.load("id\n1\n2\n", "--key", "id")
    assert 'no column "v"; pass --add-columns' in db.refuse("id,v\n1,5\n")
    assert db.load("id,v\n1,5\n", "--add-columns") == counts(read=1, updated=1)
    assert db.rows() == [(1, 5), (2, None)]


def test_columns_that_the_input_lacks_are_left_to_the_table(db):
    serial = "serial" if db.is_postgres else "integer"
    db.sql(f"CREATE TABLE t (n {serial} PRIMARY KEY, mail text UNIQUE, v int,"
           "note text DEFAULT 'new', twice int GENERATED ALWAYS AS (v * 2) STORED)")
    db.load("mail,v\na,1\n", "--key", "mail")
    db.sql("UPDATE t SET note = 'kept'")
    text = "mail,v,twice\na,2,0\nb,3,0\n"
    assert db.load(text, "--key", "mail", "--dry-run") == db.load(text, "--key", "mail")
    assert db.rows() == [(1, "a", 2, "kept", 4), (2, "b", 3, "new", 6)]


def test_names_and_values_never_become_sql(db):
    name = "x\"); DROP TABLE t; -- %s $1 ?"
    value = "'); DROP TABLE t; --\\N\t\\.\n\\.\n"
    quoted = name.replace('"', '""')
    text = f'"{quoted}",select,at,gone\n"{value}","{value}",1,0\n'
    options = ("--key", name, "--order-by", "at", "--delete-when", "gone", "--table", "it's \\ odd")
    db.load(text, *options)
    assert db.load(text, *options) == counts(read=1, unchanged=1)
    assert db.rows(table='"it\'s \\ odd"') == [(value, value, 1)]


def test_odd_column_names(db):
    long = "é" * 40
    text = f"id,,total,Total,ÉTÉ,{long}a,{long}b,\n1,2,3,4,5,6,7,\n"
    db.load(text, "--key", "id")
    assert list(db.types())[:5] == ["id", "column_2", "total", "Total_2", "ÉTÉ"]
    assert db.rows() == [(1, 2, 3, 4, 5, 6, 7)]
    assert db.load(text.replace("ÉTÉ", " été ")) == counts(read=1, unchanged=1)


def test_a_broken_constraint_names_its_line(sqlite):
    sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY, v int NOT NULL ON CONFLICT IGNORE)")
    rows = "".join(f"{n},{'' if n == 200 else n}\n" for n in range(2, 400))
    assert "in.csv:200: NOT NULL constraint failed" in sqlite.refuse("id,v\n" + rows)
    assert sqlite.rows() == []


def test_a_fraction_as_a_rowid_names_its_line(sqlite):
    sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY)")
    rows = "".join(f"{n}{'.5' if n == 200 else ''}\n" for n in range(2, 400))
    assert "in.csv:200: " in sqlite.refuse("id\n" + rows)


def test_triggers_keep_their_own_conflict_rule(sqlite):
    sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY, v)", "CREATE TABLE seen (v UNIQUE)",
               "CREATE TRIGGER note AFTER INSERT ON t "
               "BEGIN INSERT OR IGNORE INTO seen VALUES (new.v); END")
    sqlite.load("id,v\n1,a\n2,a\n")
    assert sqlite.rows(table="seen") == [("a",)]


@pytest.mark.parametrize("declared, value", [
    ("STRING", "1e234567"), ("UUID", "5e-999999"), ("DATETIME", "\v12\f"),
    ("INTEGER", "12345678901234500000"), ("NUMERIC", "12345678901234500000")])
def test_what_sqlite_would_turn_into_another_number_is_refused(sqlite, declared, value):
    sqlite.sql(f"CREATE TABLE t (id integer PRIMARY KEY, v {declared})")
    assert "in.csv:2: " in sqlite.refuse(f"id,v\n1,{value}\n")


def test_choosing_numeric_does_not_allow_a_real_column_to_round(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v double precision)")
    text = "id,v\n1,0.12345678901234567891\n"
    assert "would be rounded" in db.refuse(text, "--type", "v=numeric")


@pytest.mark.parametrize("value, cause", [
    ("09:30:00+02", "lose its time zone"), ("09:30:00.25", "be rounded"),
    ("2026-06-02 09:30:00", "not a time of day")])
def test_a_time_of_day_loses_nothing(postgres, value, cause):
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, v time(1))")
    text = f"id,v\n1,9:30 PM\n2,24:00:00\n3,09:30:00.5\n4,{value}\n"
    message = postgres.refuse(text)
    assert "in.csv:5: " in message and cause in message
    assert postgres.load(text, "--type", "v=time")["inserted"] == 4


@pytest.mark.parametrize("value", ["1.10", "1.0", '" 12"', "1.5e3"])
def test_a_column_that_may_be_for_text_keeps_the_spelling(sqlite, value):
    sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY, v STRING)")
    text = f"id,v\n1,1.5\n2,12\n3,{value}\n"
    assert "in.csv:4: " in (message := sqlite.refuse(text)) and "respelt" in message
    assert sqlite.load(text, "--type", "v=numeric")["inserted"] == 3


def test_choosing_text_does_not_allow_a_real_column_to_round(sqlite):
    sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY, v real)")
    assert "would be rounded" in sqlite.refuse("id,v\n1,9007199254740993\n", "--type", "v=text")
    sqlite.load("id,v\n1,19.90\n2,none\n", "--type", "v=text")
    assert sqlite.rows() == [(1, 19.9), (2, "none")]


def test_an_empty_rowid_is_not_numbered(sqlite):
    sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY, mail text UNIQUE)")
    assert 'in.csv:3: column "id" is empty' in sqlite.refuse("id,mail\n1,a\n,b\n", "--key", "mail")


@pytest.mark.parametrize("rule, value", [("NOT NULL ON CONFLICT REPLACE DEFAULT 0", ""),
                                         ("UNIQUE ON CONFLICT REPLACE", "5"),
                                         ("UNIQUE ON CONFLICT IGNORE", "5")])
def test_a_trigger_does_not_let_conflict_rules_drop_data(sqlite, rule, value):
    sqlite.sql(f"CREATE TABLE t (id integer PRIMARY KEY, v int {rule})",
               "CREATE TRIGGER note AFTER INSERT ON t BEGIN SELECT 1; END")
    assert "in.csv:3: " in sqlite.refuse(f"id,v\n1,5\n2,{value}\n")


ALTERED = [
    ("name", "é" * 31 + "x", "é" * 32, "too long"),
    ('"char"', "y", "yes", "too long"),
    ("oid", "7", "-1", "out of range"),
    ("money", "1234.50", "1.255", "be rounded"),
    ("timetz(1)", "09:30:00.5+02", "09:30:00.25+02", "be rounded"),
    ("interval", "1.5 days 00:00:00.000001", "00:00:00.0000001", "be rounded"),
    ("interval day", "3 days", "3 days 04:00", "be rounded"),
    ("interval(0)", "1.5 hours", "1.5 seconds", "be rounded"),
    ("timestamp", "2016-12-31 23:59:00", "2016-12-31 23:59:60", "be rounded"),
    ("date", "0044-03-15 BC", "0044-03-15 12:00:00 BC", "time of day"),
    ("jsonb", '{"a": {"a": 1}}', '[{"a": 1, "a": 2}]', "two members"),
    ("cents[]", "[0:1]={1.25, NULL}", "{{1},{1.255}}", "be rounded"),
    ("real[]", "{0.5,NaN}", "{16777217}", "be rounded"),
    ("money[]", "{$1.25}", "{1.255}", "be rounded"),
    ("varchar(3)[]", '{ "a,b" , "\\"\\"x",NULL}', '{"abc "}', "too long"),
    ("date[]", "{2026-06-02,infinity}", "{01/02/2026}", "not a time"),
    ("daterange", "empty", "[2026-06-02 09:30,)", "time of day"),
    ("tsmultirange", '{["2026-06-02 09:30",), (,2020-01-01]}', "{(,2026-06-02T09:30Z)}", "zone"),
    ("price[]", '{"(\\"a,\\"\\"b\\",1.25)","(,)"}', '{"(a,1.255)"}', "be rounded"),
]


def test_postgres_types_that_drop_things_unasked(postgres):
    def row(values):
        return json.dumps({"id": 1, **{f"v{n}": value for n, value in enumerate(values)}})

    columns = ", ".join(f"v{n} {case[0]}" for n, case in enumerate(ALTERED))
    postgres.sql("CREATE DOMAIN cents AS numeric(10,2)",
                 "CREATE TYPE price AS (label text, amount cents)",
                 f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    good = [case[1] for case in ALTERED]
    for n, (column, _, bad, cause) in enumerate(ALTERED):
        assert cause in postgres.refuse(row([*good[:n], bad])), column
    postgres.load(row(good))
    assert postgres.load(row(good)) == counts(read=1, unchanged=1)


def test_what_only_the_server_can_check_has_a_line_and_a_remedy(postgres):
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, v money)")
    text = "id,v\n2,1.255\n1,1\n"
    message = postgres.refuse(text)
    assert 'in.csv:2: column "v" is money' in message and "--type 'v=numeric'" in message
    postgres.load(text, "--type", "v=numeric", "--mode", "partition", "--partition", "v")
    assert postgres.rows("v::numeric") == [(1,), (Decimal("1.26"),)]


def test_a_change_that_a_collation_ignores_is_written(postgres):
    postgres.sql("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', "
                 "deterministic = false)",
                 "CREATE TABLE t (id int PRIMARY KEY, v text COLLATE loose)")
    postgres.load("id,v\n1,mcdonald\n")
    assert postgres.load("id,v\n1,McDonald\n") == counts(read=1, updated=1)


def test_a_name_that_postgres_would_cut_is_no_table(postgres):
    assert "keep it to 63 bytes" in postgres.refuse("id\n1\n", "--key", "id", "--table", "t" * 64)


@pytest.mark.parametrize("order, day", [("dmy", "2026-02-01"), ("mdy", "2026-01-02")])
def test_the_date_order_holds_inside_arrays_and_ranges(postgres, order, day):
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, days date[], span daterange)")
    text = 'id,days,span\n1,{01/02/2026},"[01/02/2026,)"\n'
    postgres.load(text, "--date-order", order)
    assert postgres.rows("days[1]::text, lower(span)::text") == [(day, day)]
    assert postgres.load(text, "--date-order", order) == counts(read=1, unchanged=1)


@pytest.mark.parametrize("column, kind, kept", [("real[]", "real", "{0.12345679}"),
                                                ("numeric(3,2)[]", "numeric", "{0.12}")])
def test_rounding_inside_an_array_can_be_accepted(postgres, column, kind, kept):
    postgres.sql(f"CREATE TABLE t (id int PRIMARY KEY, v {column})")
    text = "id,v\n1,{0.123456789012}\n"
    assert f"--type 'v={kind}'" in postgres.refuse(text)
    assert "be rounded" in postgres.refuse(text, "--type", "v=text")
    postgres.load(text, "--type", f"v={kind}")
    assert postgres.rows("v::text") == [(kept,)]
    assert postgres.load(text, "--type", f"v={kind}") == counts(read=1, unchanged=1)
