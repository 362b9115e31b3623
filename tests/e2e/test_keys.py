"""`idem keys`, on records that a scripted owner has made."""
import contextlib
import gzip
import json
import os
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.owners import Owner, act
from support.programs import run
from support.upstream import answer


class Keys:
    def __init__(self, idem, store):
        self.idem, self.store = idem, store

    def __call__(self, *words, **options):
        return self.idem("keys", *words, "--store", self.store, **options)

    def json(self, *words):
        return json.loads(self(*words, "--json").stdout)

    def listed(self, *words):
        return sorted(record["key"] for record in self.json("list", *words))

    def act(self, *lines):
        return act(self.store, *lines, mode="resident")


@pytest.fixture
def keys(idem):
    return Keys(idem, "keys.db")


def test_an_operators_day_on_each_store(idem, store):
    keys = Keys(idem, store)
    keys.act("done key=paid body=receipt", "running key=busy", "unknown key=lost",
             "unknown key=charged cause=shutdown", "unknown key=twice", "retry key=twice body=two")
    assert keys.listed() == ["busy", "charged", "lost", "paid", "twice"]
    assert keys.listed("--state", "unknown") == ["charged", "lost"]
    assert keys.listed("--state", "running") == ["busy"]
    assert keys.listed("--suspect") == ["twice"]
    stats = keys.json("stats")
    assert stats["namespaces"] == {"proxy": {"running": 1, "done": 2, "unknown": 2, "suspect": 1}}
    assert stats["causes"] == {"connection_lost": 1, "shutdown": 1}

    keys("resolve", "lost", "--not-executed")
    keys("resolve", "charged", "--executed", "--status", 202, "--body-file", "-", input="found")
    keys("resolve", "twice", "--compensated")
    keys("forget", "paid")
    assert keys.act("done key=lost", "done key=charged", "done key=twice", "done key=paid") == [
        "written", "replayed 202 found", "replayed 201 two", "written"]
    assert keys.listed("--suspect") == keys.listed("--state", "unknown") == []


def test_an_unknown_record_shows_what_is_needed_to_settle_it(keys):
    keys.act("unknown key=k notes=order=1812")
    record = keys.json("show", "k")
    assert (record["method"], record["path"]) == ("POST", "/pay")
    assert (record["state"], record["cause"]) == ("unknown", "connection_lost")
    assert (record["notes"], record["expires_at"]) == ({"order": "1812"}, None)
    text = keys("show", "k").stdout
    for fact in ("POST /pay", "connection_lost", "order=1812", record["claimed_at"], record["id"]):
        assert fact in text
    assert re.search(rf"{record['id']} .* unknown +connection_lost +proxy +k +POST /pay",
                     keys("list").stdout)
    assert re.search(r"1  connection_lost", keys("stats").stdout)
    keys("show", "k", "--body", status=1)


def test_a_lapsed_lease_is_listed_as_unknown(keys, wait_until):
    keys.act("running lease=1")
    wait_until(lambda: keys.listed("--cause", "lease_lapsed") == ["k"])
    keys("resolve", "k", "--executed")
    assert keys.act("done") == ["replayed 200 "]


def test_records_are_listed_oldest_first(keys):
    keys.act(*(f"{'done' if n % 2 else 'unknown'} key=k{n}" for n in range(30)))
    times = [record["claimed_at"] for record in keys.json("list")]
    assert len(times) == 30 and times == sorted(times)


def test_a_long_scan_beside_a_writer_counts_each_record_once(keys, build):
    run(build / "bench_store_load", keys.store, 0, 45000, 15000)
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(keys.act, *(f"done space=other key={n}" for n in range(300)))
        assert keys.json("stats")["namespaces"]["proxy"]["done"] == 45000
    assert writer.result() == ["written"] * 300


def test_keys_are_found_in_any_namespace_and_when_they_come_from_content(keys):
    keys.act("done space=billing key=a body=one", "done key=b content=hashed body=two")
    assert keys("show", "a", "--body").stdout == "one"
    assert keys("show", "b", "--body", "--namespace", "proxy").stdout == "two"
    assert "no record" in keys("show", "a", "--namespace", "proxy", status=1).stderr
    assert keys.listed("--namespace", "billing") == ["a"]


def test_a_shared_key_needs_the_records_id(keys):
    keys.act("unknown caller=ann", "done caller=bob body=bobs")
    ids = {record["state"]: record["id"] for record in keys.json("list")}
    for words in (["show"], ["forget"], ["resolve", "--not-executed"]):
        message = keys(*words, "k", status=2).stderr
        assert "--id" in message and all(each in message for each in ids.values())
    assert "--id" in keys("show", ids["done"], status=1).stderr
    assert keys.json("show", "--id", ids["done"])["body"] == "bobs"
    keys("resolve", "k", "--id", ids["unknown"], "--not-executed")
    assert keys.act("done caller=ann", "done caller=bob") == ["written", "replayed 201 bobs"]


def test_forget_does_not_guess_between_namespaces(keys):
    keys.act("done", "done space=billing")
    keys("forget", "k", status=2)
    keys("forget", "k", "--namespace", "billing")
    assert [record["namespace"] for record in keys.json("list")] == ["proxy"]


def test_a_record_in_the_wrong_state_is_left_alone(keys):
    keys.act("running key=busy", "done key=paid", "unknown key=lost", "unknown key=twice",
             "retry key=twice")
    before = keys.json("list")
    for words, reason in [
        (["resolve", "busy", "--not-executed"], "still running"),
        (["forget", "busy"], "still running"),
        (["resolve", "paid", "--not-executed"], "already done"),
        (["resolve", "paid", "--compensated"], "not suspect"),
        (["forget", "lost"], "unknown"),
        (["forget", "twice"], "--compensated"),
        (["forget", "absent"], "no record"),
    ]:
        assert reason in keys(*words, status=1).stderr
    assert keys.json("list") == before


def test_wrong_use_changes_nothing(keys):
    keys.act("unknown")
    for words in (["k"], ["k", "--executed", "--not-executed"], ["--not-executed"],
                  ["k", "--not-executed", "--cause", "shutdown"], ["k", "j", "--executed"],
                  ["k", "--not-executed", "--status", 200], ["k", "--executed", "--status", 20],
                  ["k", "--executed", "--body-file", "absent"], ["--executed", "--since", "today"],
                  ["--executed", "--since", "1h", "--until", "2h"]):
        keys("resolve", *words, status=2)
    assert keys.listed("--state", "unknown") == ["k"]


def test_each_doubtful_attempt_is_resolved_by_itself(keys):
    keys.act("unknown", "retry-unknown")
    for _ in range(2):
        assert "several attempts" in keys("resolve", "--since", "1h", "--not-executed").stderr
    assert "earlier attempt" in keys("resolve", "k", "--not-executed").stderr
    assert keys.act("done") == ["unknown"]
    keys("resolve", "k", "--not-executed")
    assert keys.act("done") == ["written"]


def test_freeing_a_key_before_its_deadline_is_pointed_out(keys):
    keys.act("unknown deadline=3600000")
    assert "deadline" in keys("resolve", "k", "--not-executed", "--dry-run").stderr


def test_resolving_in_bulk(keys):
    keys.act(*(f"unknown key=s{n} cause=shutdown" for n in range(150)), "unknown key=other",
             "running key=busy", "unknown key=twice", "retry key=twice body=two")
    chosen = ["resolve", "--not-executed", "--cause", "shutdown"]
    assert len(keys.json(*chosen, "--dry-run")) == 150
    assert keys.json(*chosen, "--until", "1h") == keys.json(*chosen, "--since", "2999-01-01") == []
    assert keys.json("stats")["unknown"] == 151
    assert len(keys.json(*chosen, "--since", "1h")) == 150
    assert keys.listed() == ["busy", "other", "twice"]

    keys("resolve", "--compensated", "--since", "1h")
    keys("resolve", "--executed", "--since", "1h")
    assert keys.listed("--suspect") == []
    assert keys.act("done key=twice", "done key=other", "done key=busy") == [
        "replayed 201 two", "replayed 200 ", "in_progress"]


def test_a_running_process_sees_the_operators_changes(keys, spawn):
    owner = Owner(spawn, keys.store)
    owner("unknown")
    keys("resolve", "k", "--executed")
    assert owner("done") == "replayed 200 "
    keys("forget", "k")
    assert owner("done") == "written"


def test_users_text_stays_text(keys):
    key = "\x1b[2J\"'%s"
    keys.act(f"done key={key} body=\x1b[31m")
    for words in (["list"], ["show", key], ["forget", key, "--dry-run"]):
        assert "\x1b" not in keys(*words).stdout
    assert keys.listed() == [key]
    assert keys("show", key, "--body").stdout == "\x1b[31m"


def test_columns_line_up_whatever_the_keys_hold(keys):
    for key in "plain-key", "größer", "a\x1bb":
        keys.act(f"done key={key}")
    heading, *lines = keys("list").stdout.splitlines()
    assert len(lines) == 3
    assert len({line[heading.index("WORK") - 1:] for line in lines}) == 1


def test_a_mistyped_store_is_not_created(keys):
    assert "no such file" in keys("list", status=2).stderr
    assert not list(Path().glob("keys.db*"))


def test_the_default_store_is_in_the_state_folder(idem, tmp_path):
    assert f"{os.environ['XDG_STATE_HOME']}/idem/keys.db" in idem("keys", "list", status=2).stderr
    home = {"XDG_STATE_HOME": "", "HOME": str(tmp_path)}
    message = idem("keys", "list", status=2, env=home).stderr
    assert f"{tmp_path}/.local/state/idem/keys.db" in message
    act("named.db", "done key=paid")
    assert "paid" in idem("keys", "list", env={"IDEM_STORE": "named.db"}).stdout


def test_a_commands_output_is_shown_by_stream(idem):
    idem("run", "--key", "job", "--", "sh", "-c", "echo one; echo oops >&2; echo two; exit 3",
         status=3)
    record = json.loads(idem("keys", "show", "job", "--json").stdout)
    assert (record["status"], record["body"], record["stderr"]) == (3, "one\ntwo\n", "oops\n")
    assert idem("keys", "show", "job", "--body").stdout == "one\ntwo\n"


def test_locks_are_not_records(idem):
    idem("lock", "--store", "keys.db", "nightly", "--", "true")
    assert idem("keys", "list", "--store", "keys.db", "--json").stdout == "[]\n"


def test_a_damaged_record_is_never_passed_over_in_silence(keys):
    keys.act("done key=paid", "unknown key=lost")
    with contextlib.closing(sqlite3.connect(keys.store, isolation_level=None)) as connection:
        connection.execute("UPDATE unsettled SET head = substr(head, 1, 20)")
    for words in (["list"], ["stats"], ["show", "lost"]):
        assert "damaged" in keys(*words, status=2).stderr


def test_a_gateways_response_is_shown_decoded(gateway, upstream):
    upstream.script(answer(201, gzip.compress(b"receipt"), {"Content-Encoding": "gzip",
                                                            "Location": "/charges/7"}))
    proxy = gateway()
    assert proxy.post("k", headers={"Accept-Encoding": "gzip"}).status == 201
    record = json.loads(proxy.keys("show", "k", "--json").stdout)
    assert (record["status"], record["body"]) == (201, "receipt")
    assert "Location: /charges/7" in record["headers"]
    assert "Location: /charges/7" in proxy.keys("show", "k").stdout
