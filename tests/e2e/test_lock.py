"""idem lock, and the same locks in the library."""
import fcntl
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.programs import IDEM, ROOT, run, wait_until
from support.relay import Relay
from support.servers import Redis, sql

# It starts a process of its own, reports, and holds on until its stdin closes.
HOLD = 'sleep 600 & echo "holding $IDEM_FENCE $$ $!." >&2; cat; kill -9 $!'


def flags(stores):
    stores = [stores] if isinstance(stores, str) else stores
    return [word for store in stores for word in ("--store", getattr(store, "url", store))]


def lock(stores, *command, options=(), name="job", **settings):
    return run(IDEM, "lock", name, *flags(stores), *options, "--", *command, **settings)


def next_fence(stores):
    return int(lock(stores, "printenv", "IDEM_FENCE", options=["--wait", "80s"]).stdout)


def is_busy(stores):
    return lock(stores, "true", options=["--wait", "0"], status=None).returncode == 75


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def is_gone(pid):
    return state_of(pid) == "Z"


class Voter(Redis):
    """Redlock gives a server a second, which a sync on a busy disk can take."""

    def __init__(self):
        super().__init__(appendfsync="no")

    @property
    def url(self):
        return super().url + "?durability=relaxed"


@pytest.fixture
def hold(spawn):
    """Starts a holder. With a short lease, a busy machine may take several tries."""
    def start(stores, lease="10m", before=""):
        def attempt():
            holder = spawn(IDEM, "lock", "job", *flags(stores), "--lease", lease, "--", "sh", "-c",
                           before + HOLD, stdin=subprocess.PIPE)
            match = holder.wait_for(r"holding (\d+) (\d+) (\d+)\.|lost the lock")
            if match[1]:
                holder.fence, *holder.pids = map(int, match.groups())
                return holder
        return wait_until(attempt)
    return start


def let_go(holder):
    holder.stdin.close()
    assert holder.finish() == 0


def assert_stopped(holder, reason):
    assert holder.finish() == 125
    assert 'lost the lock "job"' in holder.log() and reason in holder.log()
    wait_until(lambda: all(map(is_gone, holder.pids)))


@pytest.fixture
def five(servers):
    return [servers(Voter) for _ in range(5)]


def test_a_held_lock_is_busy_until_it_is_released(store, hold, spawn):
    holder = hold(store)
    busy = lock(store, "touch", "ran", options=["--wait", "30ms"], status=75)
    assert "is busy" in busy.stderr and not Path("ran").exists()
    lock(store, "true", name="other")
    waiter = spawn(IDEM, "lock", "job", "--store", store, "--", "printenv", "IDEM_FENCE")
    let_go(holder)
    assert waiter.finish() == 0
    assert (holder.fence, waiter.output()) == (1, "2\n")


def test_rivals_take_turns(store):
    turn = "mkdir inside && echo $IDEM_FENCE >> fences && rmdir inside"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: lock(store, "sh", "-c", turn, options=["--wait", "80s"]), range(8)))
    assert Path("fences").read_text().split() == [str(fence) for fence in range(1, 9)]


def test_the_library(store, build):
    run(build / "lock_suite", store)


def test_the_library_with_redlock(five, build):
    five[0].kill()
    run(build / "lock_suite", *(server.url for server in five))


def test_each_allocation_may_fail(store, build):
    assert int(run(build / "lock_allocations", store).stdout) >= 10


def test_each_allocation_of_redlock_may_fail(servers, build):
    urls = [servers(Voter).url for _ in range(3)]
    assert int(run(build / "lock_allocations", *urls).stdout) >= 10


def test_a_lease_is_renewed(redis_server, postgres_url, hold):
    holders = hold(redis_server.url, "6s"), hold(postgres_url, "6s")
    marks = (lambda: redis_server.call("PEXPIRETIME", "job"),
             lambda: sql(postgres_url, "SELECT written_at FROM idem_store_rows")[0][0])
    for mark, first in [(mark, mark()) for mark in marks]:
        wait_until(lambda: mark() > first)
    for holder in holders:
        holder.discard()


def test_a_paused_holder_is_stopped_before_the_next_one_starts(store, hold):
    holder = hold(store, "1s", before="trap '' TERM; ")
    if "://" in store:
        holder.send_signal(signal.SIGSTOP)
    else:
        # A process that is stopped in the middle of a write would keep the file locked.
        with open(f"{store}-lock", "r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            holder.send_signal(signal.SIGSTOP)
            wait_until(lambda: all(state_of(task.name) in "TZ"
                                   for task in Path(f"/proc/{holder.pid}/task").glob("*")))
    assert next_fence(store) > holder.fence
    wait_until(lambda: all(map(is_gone, holder.pids)))
    holder.send_signal(signal.SIGCONT)
    assert_stopped(holder, "the command was stopped")


def test_the_command_dies_with_idem_and_the_lease_lapses(hold):
    holder = hold("locks.db", "1s")
    holder.stop(signal.SIGKILL)
    wait_until(lambda: all(map(is_gone, holder.pids)))
    assert next_fence("locks.db") > holder.fence


def test_a_holder_that_is_cut_off_stops_its_command(redis_server, servers, hold):
    relay = servers(Relay, redis_server)
    holder = hold(relay.url, "1s")
    relay.asking = False
    assert_stopped(holder, "not renewed in time")


def test_a_stolen_lock_is_noticed_and_left_alone(redis_server, hold):
    holder = hold(redis_server.url)
    redis_server.call("SET", "job", "thief")
    holder.stdin.close()
    assert_stopped(holder, "another holder has it")
    assert redis_server.call("GET", "job") == b"thief"


def test_a_failed_release_keeps_the_commands_status(redis_server, hold):
    holder = hold(redis_server.url)
    redis_server.kill()
    let_go(holder)
    assert "cannot release" in holder.log()


def test_status_input_and_signals_pass_through(spawn):
    assert lock("locks.db", "sh", "-c", "cat; exit 7", input="hello", status=7).stdout == "hello"
    assert "no-such-program" in lock("locks.db", "no-such-program", status=127).stderr
    # A shell runs its trap only between commands, so none of them may block.
    holder = spawn(IDEM, "lock", "job", "--store", "locks.db", "--lease", "10m", "--", "sh", "-c",
                   "trap 'exit 9' TERM; echo ready >&2; while :; do sleep 0.01; done")
    holder.wait_for("ready")
    assert holder.stop() == 9
    assert not is_busy("locks.db")


@pytest.mark.parametrize("words, message", [
    ("job -- true", "name the store"),
    ("job --store a.db true", "then --"),
    ("--store a.db -- true", "lock's name"),
    ("job --store a.db --store b.db -- true", "Redlock"),
    ("job --store mysql://me:hunter2@db/app -- true", "mysql://me@db/app is not a location"),
    ("job --store a.db --lease 5ms -- true", "from 100ms"),
    ("idem:format --store a.db -- true", "idem's own")])
def test_wrong_use(idem, words, message):
    assert message in idem("lock", *words.split(), status=125).stderr


def test_redlock_needs_a_majority(five, hold):
    for server in five[:2]:
        server.call("SET", "job", "rival")
    let_go(hold(five))
    five[2].call("SET", "job", "rival")
    assert is_busy(five)
    assert [server.call("GET", "job") for server in five] == [b"rival"] * 3 + [None] * 2
    for server in five[:3]:
        server.kill()
    message = lock(five, "true", options=["--wait", "0"], status=125).stderr
    assert "cannot reach" in message and "only 2 of 5 servers answered" in message


def test_redlock_stores_the_highest_count_on_a_majority(five):
    five[0].call("SET", "idem:fence:{job}:job", 41)
    assert next_fence(five) == 42
    five[0].kill()
    assert next_fence(five) == 43


def test_redlock_passes_over_a_silent_server(five):
    five[0].pause()
    stores = " ".join(server.url for server in five)
    lock([], "true", options=["--lease", "10m"], env={"IDEM_STORE": stores})


def test_redlock_refuses_one_server_under_two_names(five):
    stores = [five[0].url, five[0].url.replace("?", "/1?"), five[1].url]
    assert "are one server" in lock(stores, "true", status=125).stderr
    assert five[1].call("GET", "job") is None


def test_fences_rise_while_servers_fail_and_holders_pause(five, hold):
    """The majorities overlap so little that the highest of their own counts would repeat."""
    fences = []
    for down, paused in [((3, 4), False), ((3, 4), True), ((1, 2), False), ((0, 4), True),
                         ((0, 3), False)]:
        for number in down:
            five[number].kill()
        if paused:
            holder = hold(five, "1s")
            holder.send_signal(signal.SIGSTOP)
            fences.append(holder.fence)
        fences.append(next_fence(five))
        if paused:
            holder.send_signal(signal.SIGCONT)
            assert_stopped(holder, "the command was stopped")
        for number in down:
            five[number].start()
    assert fences == sorted(set(fences))
    assert {server.call("PTTL", "idem:fence:{job}:job") for server in five} == {-1}


@pytest.mark.parametrize("count", [1, 3])
def test_node_redlock_and_idem_exclude_each_other(servers, hold, spawn, count):
    urls = [servers(Voter).url for _ in range(count)]
    node = "node", ROOT / "tests/clients/redlock.js", "job", *urls
    holder = hold(urls)
    run(*node, status=75)
    let_go(holder)
    rival = spawn(*node, stdin=subprocess.PIPE)
    rival.wait_for("held")
    assert is_busy(urls)
    let_go(rival)
    assert next_fence(urls) > holder.fence
