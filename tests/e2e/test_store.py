"""The contract of every store, and what can go wrong with a file."""
import contextlib
import fcntl
import gzip
import os
import resource
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.owners import CLIENT, Owner, act
from support.programs import ROOT, run

MODES = ["resident", "brief"]


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def files_here():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def refusal(path, mode="brief"):
    """Why the store does not open. Trying must change no file."""
    before = files_here()
    message = run(CLIENT, path, mode, status=2).stderr
    assert files_here() == before
    return message


def test_contract(store, build):
    run(build / "store_contract", store)


@pytest.mark.parametrize("residents", [1, 2])
def test_contract_with_the_index_in_memory(build, residents):
    run(build / "store_contract", "keys.db", *["resident"] * residents)


def test_racing_processes_make_one_store_and_grant_each_key_once():
    lines = [f"done key=k{number}" for number in range(40)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda mode: act("keys.db", *lines, mode=mode), MODES * 3))
    for outcomes in zip(*answers):
        assert outcomes.count("written") == 1
        assert set(outcomes) <= {"written", "in_progress", "replayed 201 "}


def test_a_command_finds_every_key_of_a_gateway():
    lines = [f"done key=k{number} body={number}" for number in range(50)]
    act("keys.db", *lines, mode="resident")
    assert act("keys.db", *lines) == [f"replayed 201 {number}" for number in range(50)]


def test_a_command_in_another_namespace_does_not_read_the_gateways_tags():
    act("keys.db", "done key=a", "done key=b", mode="resident")
    # Whoever reads them all notices that one is missing.
    sql("keys.db", "DELETE FROM settled WHERE id = (SELECT max(id) FROM settled)")
    assert act("keys.db", "done space=run", "done space=run") == ["written", "replayed 201 "]
    assert "damaged" in act("keys.db", "done key=b")[0]
    assert "damaged" in run(CLIENT, "keys.db", "resident", status=2).stderr


def test_the_check_of_a_restored_store_notices_a_missing_row(idem):
    act("keys.db", "done key=a", "done key=b")
    sql("keys.db", "DELETE FROM settled WHERE id = (SELECT max(id) FROM settled)")
    assert "damaged" in idem("keys", "stats", "--store", "keys.db", status=2).stderr


def test_files_are_private(spawn):
    Owner(spawn, "keys.db", umask=0)("done")
    modes = {path.name: path.stat().st_mode & 0o777 for path in Path().glob("keys.db*")}
    assert modes == {f"keys.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm", "-lock")}


@pytest.mark.parametrize("name", [":memory:", "file:keys.db?mode=memory", "it's here.db"])
def test_every_name_is_a_file(name):
    act(name, "done")
    assert act(name, "done") == ["replayed 201 "]
    assert Path(name).exists()


def test_a_symbolic_link_leads_to_the_same_log(spawn):
    first = Owner(spawn, "keys.db")
    os.symlink("keys.db", "link.db")
    assert first("running") == "granted"
    assert act("link.db", "done") == ["in_progress"]
    assert not list(Path().glob("link.db-*"))


def test_paths_that_could_lose_keys_are_refused():
    act("keys.db", "done")
    os.link("keys.db", "hard.db")
    os.symlink("unmounted/keys.db", "dangling.db")
    assert "hard links" in refusal("hard.db")
    assert "link to a missing file" in refusal("dangling.db")
    assert "folder" in refusal("unmounted/keys.db")
    assert "not a file" in refusal(".")
    assert refusal("")


def test_an_emptied_store_is_not_a_new_one():
    act("keys.db", "done")
    os.truncate("keys.db", 0)
    assert "empty" in refusal("keys.db")


def test_a_log_without_its_store_is_not_a_new_one(spawn):
    owner = Owner(spawn, "keys.db")
    owner("done")
    owner.process.stop(signal.SIGKILL)
    os.remove("keys.db")
    assert "its log" in refusal("keys.db")


def test_foreign_and_newer_files_are_left_alone():
    Path("notes.txt").write_text("not a database\n")
    sql("shop.db", "PRAGMA journal_mode = WAL")
    sql("shop.db", "CREATE TABLE orders (id)")
    act("newer.db", "done")
    sql("newer.db", "PRAGMA user_version = 2")
    assert "not an idem store" in refusal("notes.txt")
    assert "not an idem store" in refusal("shop.db")
    assert "format 2" in refusal("newer.db")


@pytest.mark.parametrize("mode", MODES)
def test_no_lost_page_lets_a_key_run_again(mode):
    lines = [f"done key=k{number} size=900" for number in range(12)]
    act("whole.db", *lines, "unknown key=u", mode=mode)
    whole = Path("whole.db").read_bytes()
    for start in range(0, len(whole), 4096):
        zeroed = whole[:start] + bytes(4096) + whole[start + 4096:]
        for number, damaged in enumerate([zeroed, whole[:start]]):
            path = Path(f"{start}-{number}.db")
            path.write_bytes(damaged)
            answers = act(path, *lines, "done key=u", mode=mode, status=None)
            assert "written" not in answers


def test_a_changed_slot_is_noticed():
    act("keys.db", "done")
    sql("keys.db", "UPDATE settled SET slot = zeroblob(32)")
    assert "damaged" in act("keys.db", "done")[0]


def replace_with_a_copy():
    shutil.copy("keys.db", "copy.db")
    os.rename("copy.db", "keys.db")


@pytest.mark.parametrize("accident", [
    lambda: os.remove("keys.db"), lambda: os.remove("keys.db-wal"),
    lambda: os.remove("keys.db-shm"), lambda: os.truncate("keys.db", 0), replace_with_a_copy,
], ids=["deleted", "log deleted", "index deleted", "emptied", "replaced"])
def test_a_store_that_goes_while_open_fails_everything(spawn, accident):
    owner = Owner(spawn, "keys.db")
    assert owner("done key=old") == "written"
    accident()
    for line in ("done key=new", "done key=old", "measure"):
        assert "deleted, emptied or replaced" in owner(line)
    owner.close()


def test_a_restore_under_a_running_process_is_noticed(spawn):
    owner = Owner(spawn, "keys.db")
    sql("keys.db", "VACUUM INTO 'backup.db'")
    owner("done")
    with contextlib.closing(sqlite3.connect("backup.db")) as backup:
        with contextlib.closing(sqlite3.connect("keys.db")) as live:
            backup.backup(live)
    assert "overwritten while in use" in owner("done")


def test_a_backup_of_a_live_store_can_be_restored(spawn):
    owner = Owner(spawn, "keys.db")
    owner("done key=before body=kept")
    sql("keys.db", "VACUUM INTO 'backup.db'")
    assert owner("done key=after") == "written"
    assert act("backup.db", "done key=before", "done key=after", mode="resident") == [
        "replayed 201 kept", "written"]


def test_a_full_disk_refuses_new_keys_and_still_replays(spawn):
    owner = Owner(spawn, "keys.db", restore_signals=False)
    assert owner("done key=old body=kept") == "written"
    unlimited = resource.prlimit(owner.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(owner.process.pid, resource.RLIMIT_FSIZE,
                     (os.path.getsize("keys.db-wal"), unlimited[1]))
    for _ in range(2):
        answer = owner("done key=new")
        assert answer.startswith("failed store keys.db") and "File too large" in answer
    assert owner("done key=old") == "replayed 201 kept"

    resource.prlimit(owner.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert act("keys.db", "done key=other body=theirs") == ["written"]
    assert owner("done key=other") == "replayed 201 theirs"
    assert owner("done key=new") == "written"
    assert owner("done key=new") == "replayed 201 "


def test_a_disk_that_fills_within_a_large_commit_leaves_none_of_it(spawn, idem):
    owner = Owner(spawn, "keys.db", restore_signals=False)
    unlimited = resource.prlimit(owner.process.pid, resource.RLIMIT_FSIZE)
    rooms = range(60_000, 300_000, 47_000)
    for room in rooms:
        assert owner(f"done key=before{room} size=300000") == "written"
        sql("keys.db", "PRAGMA wal_checkpoint(TRUNCATE)")
        resource.prlimit(owner.process.pid, resource.RLIMIT_FSIZE, (room, unlimited[1]))
        assert "File too large" in owner(f"done key=cut{room} size=300000")
        resource.prlimit(owner.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert act("keys.db", f"done key=after{room}") == ["written"]
    owner.process.kill()
    done = idem("keys", "list", "--state", "done", "--store", "keys.db").stdout
    assert [done.count(key) for key in ("before", "cut", "after")] == [len(rooms), 0, len(rooms)]
    assert sql("keys.db", "PRAGMA integrity_check") == [("ok",)]


def test_a_replay_needs_no_lock(spawn):
    owner = Owner(spawn, "keys.db")
    owner("done body=kept")
    with open("keys.db-lock", "r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert owner("done") == "replayed 201 kept"
        assert "kept it locked" in owner("done key=new")
    assert owner("done key=new") == "written"


def test_a_size_limit_refuses_new_keys_and_evicts_none(spawn, idem):
    owner = Owner(spawn, "keys.db", "resident", "200KiB")
    assert owner("done key=small body=kept") == "written"
    assert owner("done key=large size=300000") == "written"
    assert owner("done key=new").startswith("full store keys.db: it has reached its limit")
    assert owner("done key=small") == "replayed 201 kept"
    idem("keys", "forget", "large", "--store", "keys.db")
    assert owner("done key=new") == "written"


@pytest.mark.parametrize("mode", MODES)
def test_the_file_stops_growing(mode):
    """A gateway purges by itself. Commands must do it as they go."""
    sizes = []
    for turn in range(6):
        lines = [f"done key={turn}-{number} size=20000 ttl=1" for number in range(20)]
        act("keys.db", *lines, *["purge"] * (mode == "resident"), mode=mode)
        sizes.append(os.path.getsize("keys.db"))
    assert sizes[-1] < 3 * 20 * 20000


@pytest.mark.parametrize("mode", MODES)
def test_format_1_still_opens(mode):
    fixture = ROOT / "tests/formats/1/keys.db.gz"
    Path("keys.db").write_bytes(gzip.decompress(fixture.read_bytes()))
    lines = ["done key=paid", "done key=lost", "done space=run key=job", "done key=new"]
    assert act("keys.db", *lines, mode=mode) == [
        "replayed 201 receipt", "unknown", "replayed 201 output", "written"]


def test_a_file_on_a_network_file_system_is_refused(idem, build, tmp_path):
    nfs = {"LD_PRELOAD": str(build / "libnetwork_disk.so"),
           "ASAN_OPTIONS": "verify_asan_link_order=0"}
    refused = idem("lock", "a", "--store", "keys.db", "--", "touch", "ran", env=nfs, status=125)
    assert "network file system" in refused.stderr and not list(tmp_path.iterdir())
