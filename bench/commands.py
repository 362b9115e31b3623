#!/usr/bin/env python3
"""idem run, lock, keys and wire, each beside what one would write instead, with fsync on.

The peers of run and lock are shell scripts around a store's own client. They make the same durable
writes, but renew no lease, compare no command line and leave the command running if killed.
"""
import functools
import itertools
import json
import shlex
import subprocess

from measure import heading, interleave, parser, row, seconds
from peers import PAYMENT, Peers, Target, free_port
from support.servers import Postgres, Redis, find_program

RUN = """key=$1; shift
found=$({claim})
[ "$found" = "{claimed}" ] || {{ echo "$found"; exit; }}
"$@" | {record}
{finish}
"""
RECORD_ALL = "tee output"
RECORD_FIRST_MIB = "{ head -c 1048576 | tee output; cat; }"
LOCK = """IDEM_FENCE=$({acquire}); export IDEM_FENCE
[ -n "$IDEM_FENCE" ] || exit 75
"$@"
{release}
"""
new_keys = (f"key-{number}" for number in itertools.count())


class Sql:
    """The peers' commands for a SQL store. `client` takes one argument of SQL."""

    def __init__(self, name, location, client, now, finish):
        self.name, self.location, self.client, self.finish = name, location, client, finish
        self.claim = self.ask(
            "INSERT INTO runs (key) VALUES ('$key') ON CONFLICT DO NOTHING RETURNING 'claimed';"
            "SELECT output FROM runs WHERE key = '$key' AND output IS NOT NULL")
        self.claimed = "claimed"
        self.acquire = self.ask(f"UPDATE locks SET fence = fence + 1, until = {now} + 10 "
                                f"WHERE name = 'job' AND until < {now} RETURNING fence")
        self.release = self.ask("UPDATE locks SET until = 0 WHERE fence = $IDEM_FENCE")
        self.list = self.ask("SELECT id, claimed, state, status, space, key, work FROM records "
                             "ORDER BY claimed")
        self.stats = self.ask("SELECT space, state, count(*) FROM records GROUP BY space, state")
        self.show = self.ask("SELECT * FROM records WHERE key = 'filled-7'")
        self.create = self.ask(
            "CREATE TABLE runs (key text PRIMARY KEY, output text);"
            "CREATE TABLE locks (name text PRIMARY KEY, fence bigint, until numeric);"
            "INSERT INTO locks VALUES ('job', 0, 0);"
            "CREATE TABLE records (id bigint, claimed text, state text, status int, space text,"
            " key text PRIMARY KEY, work text, body text)")

    def ask(self, sql):
        return f'{self.client} "{sql}"'

    def fill(self, count):
        return self.ask(
            f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) "
            "INSERT INTO records SELECT 1000000000000000 + i, '2026-06-02T09:30' || (10000000 + i),"
            f" 'done', 201, 'proxy', 'filled-' || i, 'POST /v1/payments', '{'x' * len(PAYMENT)}' "
            "FROM n")


def sqlite():
    store = Sql("file", "idem.db", "sqlite3 peer.db", "unixepoch()",
                """sqlite3 peer.db "UPDATE runs SET output = readfile('output') """
                """WHERE key = '$key'" """)
    store.create = store.ask("PRAGMA journal_mode = WAL") + ";" + store.create
    return store


def postgres(url):
    psql = f"{find_program('psql')} -XAtq -v ON_ERROR_STOP=1 {shlex.quote(url)}"
    return Sql("PostgreSQL", url, psql + " -c", "extract(epoch FROM now())",
               f"{psql} <<END\n\\set output \\`cat output\\`\n"
               "UPDATE runs SET output = :'output' WHERE key = '$key'\nEND")


class RedisCli:
    """The same for Redis."""
    name, claimed, create = "Redis", "", "true"

    def __init__(self, server):
        self.location = server.url
        self.client = cli = f"redis-cli -p {server.port} -n 1"
        self.claim = f'{cli} SET "run:$key" running NX GET'
        self.finish = f'{cli} -x SET "run:$key" <output'
        self.acquire = self.script("return redis.call('SET', 'lock', $$, 'NX', 'PX', 10000) "
                                   "and redis.call('INCR', 'fence')")
        self.release = self.script("return redis.call('GET', 'lock') == '$$' "
                                   "and redis.call('DEL', 'lock')")
        heads = self.script(
            "local heads = redis.call('KEYS', 'record:*') "
            "for i, key in ipairs(heads) do heads[i] = redis.call('HGET', key, 'head') end "
            "return heads")
        self.list = f"{heads} | LC_ALL=C sort"
        self.stats = heads + " | awk '{n[$5 $3]++} END {for (k in n) print k, n[k]}'"
        self.show = f"{cli} HGETALL record:7"

    def script(self, lua):
        return f'{self.client} EVAL "{lua}" 0'

    def fill(self, count):
        return self.script(
            f"for i = 1, {count} do redis.call('HSET', 'record:' .. i, 'head', '2026-06-02T09:30' "
            ".. (10000000 + i) .. ' e316979b8f7ab080 done 201 proxy filled-' .. i .. "
            f"' POST /v1/payments', 'body', '{'x' * len(PAYMENT)}') end")


class Bench:
    def __init__(self, peers, arguments):
        self.peers, self.quick = peers, arguments.quick
        self.idem = arguments.build / "idem"
        self.rounds = 1 if self.quick else arguments.rounds

    def time(self, *words):
        return seconds(*words, cwd=self.peers.folder)

    def shell(self, script, *words):
        return self.time("sh", "-ec", script, "sh", *words)

    def compare(self, name, ours, theirs, repeats=1):
        times = interleave({"idem": ours, "peer": theirs}, self.rounds * repeats)
        row(name, f"{1000 * times['idem']:.1f}", f"{1000 * times['peer']:.1f}",
            f"{times['peer'] / times['idem']:.2f}x")

    def start_up(self):
        self.compare("--version, against flock running true",
                     lambda: self.time(self.idem, "--version"),
                     lambda: self.time("flock", "lock", "true"), 10)

    def run(self, store):
        def ours(key):
            return self.idem, "run", "--quiet", "--store", store.location, "--key", key, "--"

        def theirs(key, record=RECORD_ALL):
            script = RUN.format(claim=store.claim, claimed=store.claimed, record=record,
                                finish=store.finish)
            return "sh", "-ec", script, "sh", key

        same = "sh", "-c", "echo >>ran; wc -l <ran"
        for words in ours("again"), theirs("again"):
            for _ in range(2):
                printed = subprocess.check_output([*words, *same], cwd=self.peers.folder)
                assert printed.startswith(b"1\n"), f"{words} did not replay"
            (self.peers.folder / "ran").unlink()
        self.compare(f"run, a new key, {store.name}",
                     lambda: self.time(*ours(next(new_keys)), "echo", "sent"),
                     lambda: self.time(*theirs(next(new_keys)), "echo", "sent"), 10)
        self.compare(f"run, a replay, {store.name}", lambda: self.time(*ours("again"), *same),
                     lambda: self.time(*theirs("again"), *same), 10)

        large = self.peers.folder / "large"
        large.write_text(("x" * 99 + "\n") * (20_000 if self.quick else 1_000_000))
        piped = functools.partial(self.shell, '"$@" cat large | cat')
        self.compare(f"run, {large.stat().st_size // 10**6} MB of output into a pipe, {store.name}",
                     lambda: piped(*ours(next(new_keys))),
                     lambda: piped(*theirs(next(new_keys), RECORD_FIRST_MIB)), 2)

    def lock(self, store):
        script = LOCK.format(acquire=store.acquire, release=store.release)
        self.compare(f"lock, {store.name}",
                     lambda: self.time(self.idem, "lock", "job", "--store", store.location, "--",
                                       "/bin/true"),
                     lambda: self.shell(script, "/bin/true"), 10)

    def keys(self, store):
        """On records that a gateway has made."""
        gateway = self.peers.idem(store=store.location)
        gateway.load("new", 1 if self.quick else 4, prefix="filled")
        gateway.processes[0].terminate()
        gateway.processes[0].wait()
        keys = self.idem, "keys"
        where = "--store", store.location
        count = json.loads(subprocess.check_output([*keys, "stats", "--json", *where],
                                                   cwd=self.peers.folder))["done"]
        self.shell(store.fill(count))
        for words, peer in ((["list"], store.list), (["stats"], store.stats),
                            (["show", "filled-7"], store.show)):
            self.compare(f"keys {words[0]}, {count:,} records, {store.name}",
                         functools.partial(self.time, *keys, *words, *where),
                         functools.partial(self.shell, peer))

    def wire(self):
        """Both write a line for each request."""
        port = free_port()
        wire = Target(f"http://127.0.0.1:{port}",
                      self.peers.start(port, self.idem, "wire", "--listen", f"127.0.0.1:{port}",
                                       "--upstream", self.peers.upstream.url))
        nginx = self.peers.plain_proxy(extra="access_log access.log;")
        for name, mode in ("with keys", "new"), ("without keys", "unkeyed"):
            ours, theirs = (lambda target=target: 1000 / target.load(mode, 1)["rate"]
                            for target in (wire, nginx))
            self.compare(f"wire, 1,000 requests {name}, against nginx", ours, theirs)


def main():
    parts = "start_up", "run", "lock", "keys", "wire"
    options = parser(__doc__)
    options.add_argument("--only", choices=parts, action="append")
    arguments = options.parse_args()
    chosen = arguments.only or parts

    heading("Command", "idem, ms", "peer, ms", "speed-up")
    with Peers(arguments.build) as peers, Postgres(fsync="on") as database, Redis() as redis:
        bench = Bench(peers, arguments)
        stores = sqlite(), postgres(database.url), RedisCli(redis)
        for store in stores:
            bench.shell(store.create)
        for part in chosen:
            if part in ("start_up", "wire"):
                getattr(bench, part)()
            else:
                for store in stores:
                    getattr(bench, part)(store)


if __name__ == "__main__":
    main()
