"""What a hurried person types, and whether the answer says what to do next."""
import bz2
import lzma
from pathlib import Path

import pytest

INTO = "--into target.db --table t"


@pytest.mark.parametrize("words, advice", [
    (f"old.db {INTO}", "name it with --from"),
    (f"postgres://u:sesame@127.0.0.1/x {INTO}", "name it with --from"),
    (f"https://u:sesame@127.0.0.1/x.csv {INTO}", "download it first"),
    (f"{INTO} --key id", "name the files"),
    (f"*.csv {INTO}", "without quotes"),
    (f"a.csv {INTO} --key id, name", "has no spaces"),
    (f"a.csv.xz {INTO}", "unpack it"),
    (f"a.csv.bz2 {INTO}", "unpack it"),
    ("old.db --into a.csv --table t", "--into names the database"),
    ("a.csv --into out.csv --table t --key id", "such as shop.db"),
    ("a.csv --into no/folder.db --table t --key id", "its folder exists"),
    ("a.csv --into old.db --table _idem_state", "another --table"),
    (f"--from a.csv {INTO}", "files to load take no option"),
    (f"a.csv --from old.db {INTO} --key id", "needs --query"),
    (f"--from old.db --query t {INTO}", "SELECT * FROM"),
    (f"--from old.db --query SELECT*FROM(t) --cursor at {INTO}", 'it has "id", "nom", "must"'),
    (f"a.csv {INTO} --key id --skip 9", "a lower number"),
    (f"a.csv {INTO} --key id --skip 1", "with --columns"),
    (f"wrapped.json {INTO} --key id", "as with jq"),
    ("a.csv --into old.db --table t", 'one of "id", "nom", "must"'),
    ("a.csv --into old.db --table t --add-columns", "pass --set"),
])
def test_the_message_says_what_to_do(idem, sqlite, words, advice):
    text = b"id,name\n1,a\n"
    Path("a.csv").write_bytes(text)
    Path("a.csv.xz").write_bytes(lzma.compress(text, preset=0))
    Path("a.csv.bz2").write_bytes(bz2.compress(text))
    Path("wrapped.json").write_text('{"data": [{"id": 1}]}')
    type(sqlite)("old.db").sql("CREATE TABLE t (id int PRIMARY KEY, nom, must NOT NULL)")
    before = sorted(Path().iterdir())
    message = idem("load", *words.split(), status=2).stderr
    assert advice in message and "sesame" not in message
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize("url", ["postgress://u:sesame@127.0.0.1/x", "postgres:/x",
                                 "u:sesame@127.0.0.1/x"])
def test_a_mistyped_url_is_told_only_of_databases(idem, url):
    for into, source in (url, "a.db"), ("a.db", url):
        message = idem("load", "--into", into, "--table", "t", "--from", source,
                       "--query", "SELECT 1", status=2).stderr
        assert "SQLite file, or a URL that starts with postgres://" in message
        assert "redis" not in message and "sesame" not in message


def test_a_source_in_the_environment_does_not_hinder_loading_files(sqlite):
    assert sqlite.load("id\n1\n", "--key", "id", env={"IDEM_FROM": "old.db"})["inserted"] == 1


def test_a_store_of_keys_is_no_target(idem):
    once = "run", "--store", "keys.db", "--key", "k", "--", "sh", "-c", "echo ran >> ran"
    idem(*once)
    refusal = idem("load", *"--into keys.db --table settled --key id --mode replace".split(),
                   input="id\n99\n", status=2)
    assert "store of keys" in refusal.stderr
    idem(*once)
    assert Path("ran").read_text() == "ran\n"
