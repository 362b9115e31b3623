#!/usr/bin/env python3
"""Keys through the gateway on Redis and PostgreSQL, beside nginx + Lua + Redis and pgbench."""
import functools
import os
import re
import subprocess
from pathlib import Path

import measure
from peers import PAYMENT, Peers, Target, free_port
from support.servers import Postgres, Redis, find_program, sql

CONNECTIONS = 64
SERVERS = {"Redis": Redis, "PostgreSQL": lambda: Postgres(shared_buffers="512MB")}
# The load's mode and number of keys.
LOADS = {"new keys": ("new", 9 * 10**18), "replays": ("replay", 5000),
         "a storm on one key": ("replay", 1)}
RESPONSE = PAYMENT.replace(":", "=")
CLAIM = "INSERT INTO peer VALUES (:key, 'running', NULL) ON CONFLICT DO NOTHING;"
THEN = {"new": f"UPDATE peer SET state = 'done', response = '{RESPONSE}' WHERE key = :key;",
        "replay": "SELECT state, response FROM peer WHERE key = :key;"}


def server_seconds(server):
    """CPU time of a server and its workers, those that have ended included."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if str(server.process.pid) in (path.parent.name, fields[1]):
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def with_server_cpu(server, load):
    def measured():
        before = server_seconds(server)
        result = load()
        return {"rate": result["rate"],
                "cpu": (server_seconds(server) - before) / result["requests"] * 1e6}
    return measured


def pgbench(peers, url, mode, seconds, keys):
    """Prepared statements, and no HTTP at all."""
    script = peers.folder / "peer.sql"
    script.write_text(f"\\set key random(1, {keys})\n{CLAIM}\n{THEN[mode]}\n")
    printed = subprocess.check_output(
        [find_program("pgbench"), "--no-vacuum", "--protocol=prepared", f"--client={CONNECTIONS}",
         f"--time={seconds}", f"--file={script}", url], text=True)
    return {"rate": float(re.search(r"tps = ([\d.]+)", printed)[1]),
            "requests": int(re.search(r"actually processed: (\d+)", printed)[1])}


def distant(peers, server):
    port = free_port()
    peers.start(port, peers.build / "bench_delay", port, server.port)
    return server.url.replace(f":{server.port}", f":{port}")


def through(target):
    target.store_keys("stored", LOADS["replays"][1])
    return lambda mode, seconds, keys: target.load(
        mode, seconds, CONNECTIONS, prefix="stored" if mode == "replay" else None, keys=keys)


def peer_of(peers, server, url):
    """The store's name, its peer's name, and a function that loads the peer."""
    if isinstance(server, Redis):
        return "Redis", "nginx + Lua", through(peers.lua_proxy(redis=Target(url)))
    sql(url, "CREATE TABLE peer (key bigint PRIMARY KEY, state text, response text);"
             "INSERT INTO peer SELECT generate_series(1, %s), 'done', %s",
        (LOADS["replays"][1], RESPONSE))
    return "PostgreSQL", "pgbench", functools.partial(pgbench, peers, url)


def compare(peers, server, delayed, rounds):
    url = distant(peers, server) if delayed else server.url
    idem = through(peers.idem(store=url))
    store, peer, load_peer = peer_of(peers, server, url)
    for label, (mode, keys) in list(LOADS.items())[:1 if delayed else None]:
        seconds = 2 if mode == "new" and rounds > 1 else 1
        results = measure.interleave(
            {name: with_server_cpu(server, functools.partial(load, mode, seconds, keys))
             for name, load in (("idem", idem), (peer, load_peer))}, rounds)
        ours, theirs = results["idem"], results[peer]
        measure.row(store, label, "1 ms" if delayed else "none", f"{ours['rate']:,.0f}", peer,
                    f"{theirs['rate']:,.0f}", f"{ours['rate'] / theirs['rate']:.1f}x",
                    f"{ours['cpu']:.0f}", f"{theirs['cpu']:.0f}")


def main():
    parser = measure.parser(__doc__)
    parser.add_argument("--stores", nargs="+", choices=SERVERS, default=SERVERS)
    arguments = parser.parse_args()
    rounds = 1 if arguments.quick else arguments.rounds
    measure.heading("store", "load", "added round trip", "idem keys/s", "peer", "peer keys/s",
                    "ratio", "server µs a key, idem", "server µs a key, peer")
    for name in arguments.stores:
        for delayed in False, True:
            with SERVERS[name]() as server, Peers(arguments.build) as peers:
                compare(peers, server, delayed, rounds)


if __name__ == "__main__":
    main()
