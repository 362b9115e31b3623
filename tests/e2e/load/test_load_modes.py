"""Keys, duplicates and the four modes, on both databases."""
import hashlib
from pathlib import Path

import pytest

from support.tables import counts

VERSIONED = ("--key", "id", "--order-by", "at")


def test_upsert_inserts_updates_and_leaves_alone(db):
    assert db.load("id,v\n1,a\n2,b\n", "--key", "id") == counts(read=2, inserted=2)
    assert db.load("id,v\n1,a\n2,B\n3,c\n") == counts(read=3, inserted=1, updated=1, unchanged=1)
    assert db.rows() == [(1, "a"), (2, "B"), (3, "c")]


def test_unchanged_rows_are_not_written(db):
    db.load("id,v\n1,a\n2,1.50\n", "--key", "id")

    def look():
        return db.rows("xmin::text") if db.is_postgres else Path(db.location).read_bytes()
    before = look()
    for mode in ("upsert", "replace"):
        assert db.load("V , ID\n1.50,2\na,1\n", "--mode", mode) == counts(read=2, unchanged=2)
    assert look() == before


def test_counts_as_text(idem):
    rows = "id\n" + "".join(f"{n % 1000}\n" for n in range(1200))
    done = idem("load", "--into", "a.db", "--table", "t", "--key", "id", input=rows)
    assert done.stdout == ("read 1,200   inserted 1,000   updated 0   unchanged 0   deleted 0   "
                           "duplicates 200\n")
    assert done.stderr == ""


@pytest.mark.parametrize("older, newer", [
    ("9", "10"),
    ("-1.5", "-1.25"),
    ("99999999999999999998", "99999999999999999999"),
    ("2026-06-02T10:00:00+02:00", "2026-06-02T09:00:00Z"),
    ("2026-06-02 09:00:00.000000001", "2026-06-02 09:00:00.000000002"),
    ("", "2026-06-02"),
])
def test_the_highest_version_wins_in_the_file_and_against_the_table(db, older, newer):
    assert db.load(f"id,at,v\n1,{newer},new\n1,{older},old\n2,{older},old\n",
                   *VERSIONED) == counts(read=3, inserted=2, duplicates=1)
    assert db.load(f"id,at,v\n1,{older},old\n2,{newer},new\n",
                   *VERSIONED) == counts(read=2, updated=1, unchanged=1)
    assert db.rows("v") == [("new",), ("new",)]


def test_ties_go_to_the_last_row_and_are_reported(db):
    done = db.run("id,at,v\n1,5,a\n1,5,b\n2,5,c\n2,5,c\n3,4,d\n3,4,e\n3,5,f\n", *VERSIONED)
    assert db.rows("v") == [("b",), ("c",), ("f",)]
    assert "1 key has rows that differ" in done.stderr and "in.csv:3 over in.csv:2" in done.stderr


def test_ordering_by_two_columns_and_by_text(db):
    options = ("--key", "id", "--order-by", "a,b", "--type", "b=text")
    db.load("id,a,b\n1,2,x\n1,2,z\n1,1,zz\n", *options)
    assert db.load("id,a,b\n1,2,y\n", *options) == counts(read=1, unchanged=1)
    assert db.rows() == [(1, 2, "z")]


def test_an_ordering_value_must_be_a_number_or_a_time(db):
    assert 'in.csv:3: --order-by column "at" has "soon"' in db.refuse("id,at\n1,5\n2,soon\n",
                                                                      *VERSIONED)
    assert "mixes numbers and times" in db.refuse("id,at\n1,5\n2,2026-06-02\n", *VERSIONED)


def test_day_and_month_are_never_guessed(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, at text, v text)")
    text = "id,at,v\n1,01/02/2026,feb\n1,02/01/2026,jan\n"
    assert "in.csv:2" in (message := db.refuse(text, *VERSIONED)) and "--date-order" in message
    db.load(text, *VERSIONED, "--date-order", "dmy")
    db.load("id,at,v\n1,13/01/2026,late\n", *VERSIONED, "--date-order", "dmy")
    assert db.rows("v") == [("feb",)]


def test_a_deleted_row_stays_deleted(db):
    first = "id,at,gone\n1,1,0\n2,1,false\n3,9,\n"
    options = (*VERSIONED, "--delete-when", "gone")
    db.load(first, *options)
    assert db.load("id,at,gone\n1,2,true\n3,2,yes\n4,2,1\n", *options) == counts(
        read=3, deleted=1, unchanged=2)
    assert db.load(first, *options) == counts(read=3, unchanged=3)
    assert db.load("id,at\n1,2\n4,1\n", *VERSIONED) == counts(read=2, unchanged=2)
    assert db.load("id,at\n1,3\n", *VERSIONED) == counts(read=1, inserted=1)
    assert db.rows() == [(1, 3), (2, 1), (3, 9)]
    db.sql("DROP TABLE t")
    assert db.load("id,at\n4,1\n", *VERSIONED) == counts(read=1, inserted=1)


def test_delete_when_takes_a_value(db):
    db.load("id\n1\n2\n", "--key", "id")
    assert "--delete-when 'op=VALUE'" in db.refuse("id,op\n1,D\n", "--delete-when", "op")
    db.load("id,op\n1,D\n2,U\n", "--delete-when", "op=D")
    assert db.rows() == [(2,)]


def test_insert_mode_only_adds(db):
    db.load("id,v\n1,a\n", "--key", "id")
    assert db.load("id,v\n1,x\n2,b\n", "--mode", "insert") == counts(read=2, inserted=1,
                                                                     unchanged=1)
    assert db.rows() == [(1, "a"), (2, "b")]


def test_replace_keeps_children_and_frees_unique_values(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, mail text UNIQUE)",
           "CREATE TABLE child (parent int REFERENCES t ON DELETE CASCADE)",
           "INSERT INTO t VALUES (2, 'a'), (8, 'b'), (9, 'c')", "INSERT INTO child VALUES (2), (8)")
    assert db.load("id,mail\n1,b\n2,a\n8,c\n", "--mode", "replace") == counts(
        read=3, inserted=1, updated=1, unchanged=1, deleted=1)
    assert db.rows() == [(1, "b"), (2, "a"), (8, "c")]
    assert db.rows(table="child") == [(2,), (8,)]


def test_rows_that_refer_to_each_other_change_together(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t)",
           "INSERT INTO t VALUES (1, NULL), (2, 1)")
    db.load("id,boss\n2,3\n3,\n", "--mode", "replace")
    assert db.rows() == [(2, 3), (3, None)]


def test_a_load_cannot_orphan_rows(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE child (parent int REFERENCES t)",
           "INSERT INTO t VALUES (1), (2)", "INSERT INTO child VALUES (2)")
    for extra in ([], ["--dry-run"]):
        assert "foreign key" in db.refuse("id\n1\n", "--mode", "replace", *extra)
    assert db.rows() == [(1,), (2,)]


def test_replace_without_a_key_compares_multisets(db):
    db.load("a,b\n1,x\n1,x\n1,x\n2,\n", "--mode", "replace")
    assert db.load('a,b\n1,x\n2,\n2,\n2,""\n1,x\n', "--mode", "replace") == counts(
        read=5, inserted=2, unchanged=3, deleted=1)
    assert db.rows() == [(1, "x"), (1, "x"), (2, None), (2, None), (2, "")]


def test_replace_is_guarded(db):
    rows = [f"{n}\n" for n in range(10)]
    db.load("id\n" + "".join(rows), "--key", "id")
    guarded = ("--mode", "replace", "--max-delete", "10%")
    assert "would delete 2 of 10 rows" in db.refuse("id\n" + "".join(rows[:8]), *guarded)
    assert db.load("id\n" + "".join(rows[:9]), *guarded)["deleted"] == 1
    for empty in ("", "id\n", "[]"):
        assert "--allow-empty" in db.refuse(empty, "--mode", "replace")
    assert db.load("") == counts()
    assert db.load("", "--mode", "replace", "--allow-empty") == counts(deleted=9)


@pytest.mark.parametrize("key", [[], ["--key", "id"], ["--key", "day,id"], ["--key-hash"]])
def test_partition_replaces_only_the_partitions_in_the_input(db, key):
    options = ("--mode", "partition", "--partition", "day", *key)
    db.load("day,id\nmon,1\nmon,2\ntue,3\nwed,4\n", *options)
    assert db.load("day,id\nmon,2\nmon,5\nwed,4\n", *options) == counts(
        read=3, inserted=1, unchanged=2, deleted=1)
    assert db.rows("day, id") == [("mon", 2), ("mon", 5), ("tue", 3), ("wed", 4)]


def test_a_keyed_row_moves_between_partitions(db):
    options = ("--mode", "partition", "--partition", "day", "--key", "id")
    db.load("day,id\nmon,1\nmon,2\n", *options)
    assert db.load("day,id\ntue,1\n", *options) == counts(read=1, updated=1)
    assert db.rows() == [("mon", 2), ("tue", 1)]


@pytest.mark.parametrize("key", [[], ["--key", "id"], ["--key-hash"]])
def test_set_names_a_partition_even_for_an_empty_input(db, key):
    def load(text, day, *more):
        return db.load(text, "--mode", "partition", "--partition", "day", "--set", f"day={day}",
                       *key, *more)
    load("id\n1\n2\n", "2026-06-01")
    assert load("id\n1\n2\n", "2026-06-02") == counts(read=2, inserted=2)
    assert load("", "2026-06-01", "--allow-empty") == counts(deleted=2)
    assert db.rows("id, CAST(day AS text)") == [(1, "2026-06-02"), (2, "2026-06-02")]


def test_key_hash_keeps_identical_rows(db):
    text = 'a,b\nx,\nx,""\nab,c\na,bc\n' + "x,y\n" * 12
    assert db.load(text, "--key-hash") == counts(read=16, inserted=16)
    assert db.load(text) == counts(read=16, unchanged=16)
    assert db.load("B,a,new\nc,ab,\n", "--add-columns") == counts(read=1, unchanged=1)
    assert db.load(text, "--mode", "replace", "--distinct") == counts(
        read=16, unchanged=5, deleted=11, duplicates=11)


def test_the_hash_is_a_stored_format(sqlite):
    sqlite.load("b,A\n2,1\n2,1\n", "--key-hash")
    digest = hashlib.sha256(b"\1a\0011\1b\0012").hexdigest()[:32]
    assert sqlite.rows("_idem_key") == [(digest,), (digest + "-0000000002",)]


def test_a_key_column_is_not_added_under_existing_rows(db):
    db.sql("CREATE TABLE t (a text)", "INSERT INTO t VALUES ('x')")
    assert "loaded twice" in db.refuse("a\nx\n", "--key-hash", "--add-columns")


def test_without_a_key_unique_columns_are_suggested(sqlite, tmp_path):
    assert "the input: --key 'the id'. Or" in sqlite.refuse("a,the id,c\nx,1,\nx,2,z\n")
    assert "the input: --key a,b. Or" in sqlite.refuse("a,b\nx,1\nx,2\ny,1\n")
    assert "no column or pair is unique" in sqlite.refuse("a\nx\nx\n")
    assert not (tmp_path / "target.db").exists()


@pytest.mark.parametrize("empty", ["", '""'])
def test_an_empty_key_is_an_error_with_its_line(sqlite, empty):
    message = sqlite.refuse(f'id,v\n1,"two\nlines"\n\n{empty},x\n', "--key", "id")
    assert 'in.csv:5: key column "id" is empty' in message


def test_a_table_with_no_unique_index(db):
    db.sql("CREATE TABLE t (id int, v text)",
           "INSERT INTO t VALUES (1, 'a'), (1, 'b'), (2, 'c'), (NULL, 'n')")
    text = "id,v\n1,z\n2,c\n3,d\n"
    assert db.load(text, "--key", "id") == counts(read=3, inserted=1, updated=1, unchanged=1)
    assert db.rows() == [(None, "n"), (1, "z"), (1, "z"), (2, "c"), (3, "d")]
    assert db.load(text, "--key", "id", "--mode", "replace") == counts(read=3, unchanged=3,
                                                                       deleted=2)
    assert db.rows() == [(1, "z"), (2, "c"), (3, "d")]


def test_keys_are_equal_as_the_column_has_it(db):
    db.sql("CREATE TABLE t (id numeric PRIMARY KEY, v text)")
    assert db.load("id,v\n1.0,a\n1,b\n1.5,c\n")["duplicates"] == 1
    assert db.load("id,v\n1.50,c\n1.00,b\n") == counts(read=2, unchanged=2)


def test_a_late_row_changes_the_type_of_a_new_key(db):
    assert db.load("id,v\n10,a\n9,b\n1.1,c\n1.10,d\n9,e\n09,f\n", "--key", "id")["inserted"] == 5
    assert db.rows() == [("09", "f"), ("1.1", "c"), ("1.10", "d"), ("10", "a"), ("9", "e")]


@pytest.mark.parametrize("schema", [
    ["CREATE TABLE t (id text COLLATE NOCASE PRIMARY KEY, v) WITHOUT ROWID"],
    ["CREATE TABLE t (id text COLLATE NOCASE, v, rowid)", "CREATE INDEX both ON t (id, v)"],
])
def test_sqlite_keys_that_ignore_case(sqlite, schema):
    sqlite.sql(*schema, "INSERT INTO t (id, v) VALUES ('a', 1), ('B', 2), ('c', 3)")
    assert sqlite.load("id,v\nA,9\nb,2\nC,3\nc,3\n", "--key", "id", "--mode", "replace") == counts(
        read=4, updated=2, unchanged=1, duplicates=1)
    assert sqlite.rows("id, v") == [("A", 9), ("b", 2), ("c", 3)]


def test_a_sqlite_file_in_utf16(sqlite):
    sqlite.sql("PRAGMA encoding = 'UTF-16le'", "CREATE TABLE t (id text)")
    sqlite.load("id\nz\nā\né\n", "--key", "id")
    assert sqlite.load("id\nz\nā\né\n", "--key", "id") == counts(read=3, unchanged=3)


def test_postgres_keys_with_two_spellings(postgres):
    postgres.sql("CREATE TABLE t (id uuid, at timestamptz, v json, UNIQUE (id, at))")
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    text = f"id,at,v\n{uuid},2026-06-02T09:00:00Z,1\n{uuid.upper()},2026-06-02 11:00:00+02,2\n"
    assert postgres.load(text, "--key", "at,id") == counts(read=2, inserted=1, duplicates=1)
    assert postgres.load(text, "--key", "at,id") == counts(read=2, unchanged=1, duplicates=1)
    text += f"{uuid.replace('-', '')},2026-06-02T09:00:00Z,3\n"
    assert "in two ways" in postgres.refuse(text, "--key", "at,id")


def test_a_partitioned_table_in_another_schema(postgres):
    postgres.sql("CREATE SCHEMA s", "CREATE TABLE s.p (day int, v text) PARTITION BY LIST (day)",
                 "CREATE TABLE s.p1 PARTITION OF s.p FOR VALUES IN (1)",
                 "CREATE TABLE s.p2 PARTITION OF s.p FOR VALUES IN (2)")
    options = ("--table", "s.p", "--mode", "partition", "--partition", "day")
    postgres.load("day,v\n1,a\n2,b\n", *options)
    postgres.load("day,v\n1,c\n", *options)
    assert postgres.rows(table="s.p") == [(1, "c"), (2, "b")]


@pytest.mark.parametrize("options, message", [
    (["--key", "nope"], 'no column "nope"; it has "id"'),
    (["--key", "id", "--key-hash"], "not both"),
    (["--key-hash", "--order-by", "id"], "--order-by needs a key of columns"),
    (["--mode", "partition"], "needs --partition"),
    (["--key", "id", "--cursor", "id"], "files are always read whole"),
    (["--key", "id", "--set", "ID=1"], "would hide the column"),
    (["--key", "id", "--type", "id=int); DROP TABLE x; --"], "is not a type"),
])
def test_wrong_use(sqlite, options, message):
    assert message in sqlite.refuse("id\n1\n", *options)


def plant_tree(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE)",
           "INSERT INTO t VALUES (2, NULL), (3, 2), (1, 3), (4, NULL)")


@pytest.mark.parametrize("text, options", [
    ("id,parent\n1,3\n3,4\n4,\n", ["--mode", "replace"]),
    ("id,parent,gone\n2,,yes\n3,4,no\n", ["--delete-when", "gone"])])
def test_a_cascade_spares_rows_that_leave_their_parent(db, text, options):
    plant_tree(db)
    assert db.load(text, *options)["deleted"] == 1
    assert db.rows() == [(1, 3), (3, 4), (4, None)]


def test_a_cascade_cannot_take_rows_unseen(db):
    plant_tree(db)
    assert "would lack 2 of the input's rows" in db.refuse(
        "id,parent\n1,3\n3,2\n4,\n", "--mode", "replace")
    assert "delete 3 of 4" in db.refuse(
        "id,parent\n4,\n", "--mode", "replace", "--max-delete", "50%")
    assert len(db.rows()) == 4


BY_DAY = ("--key", "id", "--mode", "partition", "--partition", "day")


def test_a_table_keyed_by_partition_keeps_its_other_days(db):
    db.sql("CREATE TABLE t (day int, id int, PRIMARY KEY (day, id))", "INSERT INTO t VALUES (1, 7)")
    assert db.load("day,id\n2,7\n3,7\n", *BY_DAY) == counts(read=2, inserted=2)


def test_a_key_in_several_partitions_is_not_taken_for_copies(db):
    db.sql("CREATE TABLE t (day int, id int)", "INSERT INTO t VALUES (1, 7), (2, 7)")
    assert "add day to --key" in db.refuse("day,id\n3,7\n", *BY_DAY)


@pytest.mark.parametrize("older, newer", [
    ("2026-03-08 02:30:00", "2026-03-08 03:15:00"), ("2026-06-02", "2026-06-02T01:00:00Z"),
    ("2026-06-02T09:00:00.5", "2026-06-02T05:00:00.75-04:00")])
def test_the_order_of_times_in_text_does_not_depend_on_the_zone(db, older, newer):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, at text)")
    for at in (older, newer, older):
        db.load(f"id,at\n1,{at}\n", "--order-by", "at", env={"PGTZ": "America/New_York"})
    assert db.rows() == [(1, newer)]


def test_a_swap_of_unique_values_is_explained(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, seat text UNIQUE)")
    assert "under a different key" in db.refuse("id,seat\n1,a\n2,a\n")
    db.load("id,seat\n1,a\n2,b\n")
    message = db.refuse("id,seat\n1,b\n2,a\n")
    assert "swap" in message and "load them with unused values" in message
    db.load("id,seat\n1,x\n2,y\n")
    assert db.load("id,seat\n1,b\n2,a\n") == counts(read=2, updated=2)


def test_a_deferrable_constraint_allows_a_swap(postgres):
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, seat text UNIQUE DEFERRABLE)")
    postgres.load("id,seat\n1,a\n2,b\n")
    assert postgres.load("id,seat\n1,b\n2,a\n") == counts(read=2, updated=2)
