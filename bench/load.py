#!/usr/bin/env python3
"""idem load beside the sqlite3 shell, psql, and DuckDB if `duckdb` is on PATH.

Each peer keeps the newest row of each key, and writes only what changed. DuckDB does so in a file
of its own format, with no primary key.
"""
import contextlib
import copy
import csv
import functools
import itertools
import json
import os
import random
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import measure
from support import servers

ORDERS = {"order_id": "bigint", "customer": "text", "status": "text", "quantity": "bigint",
          "amount": "double precision", "updated_at": "text"}
STATUSES = ("new", "paid", "packed", "shipped", "returned")


def orders(count, seed=1, text_keys=False, year=2026):
    """Random keys, of which one in ten is a repeat."""
    bits = random.Random(seed).getrandbits
    for line in range(count):
        number = bits(40) % (line + 1) if line % 10 == 9 else line
        key = (number - (number % 10 == 9) + seed * 10**8) * 2654435761 % 2**40
        x = bits(64)
        yield (f"{key * 0x9E3779B97F4A7C15F39CC061 % 2**96:024x}" if text_keys else key,
               f"user{x % 900000}@example.com", STATUSES[x % 5], x % 19 + 1, x % 99991 / 100,
               f"{year}-{x % 11 + 1:02}-{x % 27 + 1:02}T{x % 23:02}:{x % 59:02}:{x % 53:02}Z")


class Job:
    """One input, and the SQL with which the peers load it."""

    def __init__(self, path, rows, columns=ORDERS, key="order_id", mode="upsert"):
        self.path, self.columns, self.key, self.mode = path, columns, key, mode
        self.source = [path]
        self.read = [f".import --csv --skip 1 --schema temp {path} staged"]
        self.select = "SELECT * FROM staged WHERE true"
        if rows is not None:
            with open(path, "w") as file:
                csv.writer(file, lineterminator="\n").writerows(itertools.chain([columns], rows))

    def definitions(self, **spellings):
        return ", ".join(f"{name} {spellings.get(kind, kind)}" for name,
                         kind in self.columns.items())

    def writes(self, select):
        others = [name for name in self.columns if name not in self.key.split(",")]
        old, new = (", ".join(f"{table}.{name}" for name in others) for table in ("t", "excluded"))
        action = "NOTHING" if self.mode == "insert" else (
            f"UPDATE SET ({', '.join(others)}) = ({new}) "
            f"WHERE excluded.updated_at >= t.updated_at AND ({old}) IS DISTINCT FROM ({new})")
        lacking = (f"DELETE FROM t WHERE {self.key} IN "
                   f"(SELECT {self.key} FROM t EXCEPT SELECT {self.key} FROM staged)")
        deletion = {"replace": f"{lacking};",
                    "partition": f"{lacking} AND status IN (SELECT status FROM staged);"}
        return (f"{deletion.get(self.mode, '')} "
                f"INSERT INTO t {select} ON CONFLICT ({self.key}) DO {action};")

    def idem(self, build, into):
        return [build / "idem", "load", *self.source, "--into", into, "--table", "t",
                "--key", self.key, "--order-by", "updated_at", "--mode", self.mode,
                *(["--partition", "status"] if self.mode == "partition" else [])]

    def create(self, **spellings):
        return (f"CREATE TABLE IF NOT EXISTS t "
                f"({self.definitions(**spellings)}, PRIMARY KEY ({self.key}));")

    def shell(self, into):
        return ["sqlite3", "-bail", into, self.create(bigint="integer"),
                f"CREATE TEMP TABLE staged ({self.definitions(bigint='integer')});", *self.read,
                f"BEGIN; {self.writes(self.select)} COMMIT;"]

    def newest(self, table):
        return (f"SELECT DISTINCT ON ({self.key}) * FROM {table} "
                f"ORDER BY {self.key}, updated_at DESC")

    def psql(self, url):
        commands = (self.create(), f"CREATE TEMP TABLE staged ({self.definitions()})",
                    f"\\copy staged FROM '{self.path}' CSV HEADER",
                    self.writes(self.newest("staged")))
        commands = [each.replace("updated_at text", "updated_at timestamptz") for each in commands]
        return ["psql", "-X1q", "-v", "ON_ERROR_STOP=1", url,
                *(f"--command={each}" for each in commands)]

    def duckdb(self, into):
        return ["duckdb", "-bail", into,
                f"CREATE TABLE t AS FROM '{self.path}' LIMIT 0; "
                f"MERGE INTO t USING ({self.newest(repr(str(self.path)))}) s USING ({self.key}) "
                "WHEN MATCHED AND s.updated_at > t.updated_at THEN UPDATE "
                "WHEN NOT MATCHED THEN INSERT"]


def run(words):
    """Seconds, and the peak of memory in MB."""
    start = time.perf_counter()
    done = subprocess.run(measure.metered(*words), stdin=subprocess.DEVNULL,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert done.returncode == 0, done.stderr.decode()
    return time.perf_counter() - start, measure.peak_memory() / 1e6


def twice(words):
    (first, memory), (rerun, again) = run(words), run(words)
    return {"first load": first, "unchanged rerun": rerun, "memory": max(memory, again)}


def fresh(path):
    Path(path).unlink(missing_ok=True)
    return path


SUMMARY = "SELECT count(*), count(DISTINCT updated_at), max(updated_at) FROM t"


def summary(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(SUMMARY).fetchall()


def report(shape, peer, ours, theirs):
    for step in theirs:
        if step != "memory":
            measure.row(f"{shape}, {step}", peer, f"{ours[step]:.3f}", f"{theirs[step]:.3f}",
                        f"{theirs[step] / ours[step]:.1f}x")


def story(words, job, later):
    """Loads `job` twice, and then each job of the dict `later`. `words` gives a job's command."""
    return {**twice(words(job)), **{step: run(words(each))[0] for step, each in later.items()}}


def beside_shell(build, rounds, shape, job, later={}, schema=None):
    def load(path, words):
        fresh(path)
        if schema:
            measure.seconds("sqlite3", path, schema)
        return story(lambda each: words(each, path), job, later)

    times = measure.interleave(
        {"idem": lambda: load("idem.db", lambda each, path: each.idem(build, path)),
         "shell": lambda: load("shell.db", Job.shell)}, rounds)
    assert summary("idem.db") == summary("shell.db")
    report(shape, "sqlite3", times["idem"], times["shell"])
    return times["idem"]


def small_loads(rounds, shape, peer, ours, theirs):
    """Adds 1,000 new rows at a time. `ours` and `theirs` give a job's command."""
    os.sync()
    jobs = (Job("small.csv", orders(1000, seed)) for seed in range(2, 2 + 3 * rounds))
    samples = [{"idem": twice(ours(job)), "peer": twice(theirs(job))} for job in jobs]
    report(f"1,000 rows into {shape}", peer, *measure.median(samples).values())


def small_sqlite_loads(build, rounds, shape):
    shutil.copy("idem.db", "shell.db")
    small_loads(rounds, shape, "sqlite3", lambda job: job.idem(build, "idem.db"),
                lambda job: job.shell("shell.db"))


@contextlib.contextmanager
def beside_psql(build, server, shape, job, later={}):
    """Gives the URLs of idem's database and of psql's, both loaded."""
    with server.database() as ours, server.database() as theirs:
        times = (story(lambda each: each.idem(build, ours), job, later),
                 story(lambda each: each.psql(theirs), job, later))
        assert servers.sql(ours, SUMMARY) == servers.sql(theirs, SUMMARY)
        report(f"{shape} into PostgreSQL", "psql", *times)
        yield ours, theirs


def changes(count):
    """What may follow a load of orders(count)."""
    rows = list({row[0]: row for row in orders(count, year=2027)}.values())
    return {
        "all changed": Job("changed.csv", rows),
        "replaced, less a tenth": Job("fewer.csv", rows[count // 10:], mode="replace"),
        "a fifth as a partition":
            Job("part.csv", (row for row in rows[count // 5:] if row[2] == "paid"),
                mode="partition"),
        "--mode insert": Job("changed.csv", None, mode="insert"),
    }


def postgres_shapes(build, rounds, job, count):
    with servers.Postgres(fsync="on", shared_buffers="256MB", max_wal_size="4GB") as server:
        with beside_psql(build, server, f"{count:,} rows", job) as (ours, theirs):
            small_loads(rounds, f"{count:,} in PostgreSQL", "psql",
                        lambda each: each.idem(build, ours), lambda each: each.psql(theirs))
        count //= 8
        with beside_psql(build, server, f"{count:,} rows", Job("other.csv", orders(count)),
                         changes(count)) as (source, _):
            job = Job(None, None)
            job.source = ["--from", source, "--query", "SELECT * FROM t"]
            job.read = [f".import --csv --schema temp '|psql -X {source} "
                        '-c "COPY t TO STDOUT CSV"\' staged']
            count = servers.sql(source, SUMMARY)[0][0]
            beside_shell(build, 1, f"{count:,} rows from PostgreSQL", job)


def file_shapes(build, count):
    compare = functools.partial(beside_shell, build, 1)
    job = Job("other.csv", orders(count, text_keys=True), {**ORDERS, "order_id": "text"})
    compare(f"{count:,} text keys", job)
    compare(f"{count:,} sorted rows", Job("other.csv", sorted(orders(count))))

    wide = {**ORDERS, **{f"c{n}": ("bigint", "text")[n % 2] for n in range(194)}}
    rows = (row + (row[3], row[2]) * 97 for row in orders(count // 20))
    compare(f"{count // 20:,} rows of 200 columns", Job("other.csv", rows, wide))
    rows = (row + (f'Dear {row[1]},\nyour "order" is {row[2]}, and all is well.\n' * 30,)
            for row in orders(count // 20))
    compare(f"{count // 20:,} rows with 2 KB of quoted lines",
            Job("other.csv", rows, {**ORDERS, "letter": "text"}))

    job = Job("other.csv", orders(count), key="status,order_id")
    compare(f"{count:,} composite keys", job)
    job = Job("other.csv", None)
    measure.seconds("gzip", "-f1", "other.csv")
    job.source = ["other.csv.gz"]
    job.read = [job.read[0].replace("other.csv", "'|gzip -dc other.csv.gz'")]
    compare(f"{count:,} rows, gzipped", job)

    Path("other.jsonl").write_text("".join(json.dumps(dict(zip(ORDERS, row))) + "\n"
                                           for row in orders(count)))
    job = Job("other.jsonl", None)
    job.read = ["CREATE TEMP TABLE lines (line);", ".mode ascii", '.separator "\\t" "\\n"',
                ".import --schema temp other.jsonl lines"]
    members = ", ".join(f"line ->> '{name}'" for name in ORDERS)
    job.select = f"SELECT {members} FROM lines WHERE true"
    compare(f"{count:,} rows of JSON Lines", job)


def table_shapes(build, count):
    compare = functools.partial(beside_shell, build, 1)
    job = Job(None, None)
    with contextlib.closing(sqlite3.connect("source.db")) as db, db:
        db.execute(f"CREATE TABLE src ({job.definitions()})")
        db.executemany("INSERT INTO src VALUES (?, ?, ?, ?, ?, ?)", orders(count))
    job.source = ["--from", "source.db", "--query", "SELECT * FROM src"]
    job.read = ["ATTACH 'source.db' AS source;"]
    job.select = "SELECT * FROM src WHERE true"
    compare(f"{count:,} rows of a query", job)

    count //= 2
    job = Job("other.csv", orders(count))
    compare(f"{count:,} rows", job, changes(count))
    compare(f"{count:,} rows with two more indexes", job,
            schema=job.create(bigint="integer")
            + "CREATE INDEX a ON t (customer); CREATE INDEX b ON t (updated_at)")


def main():
    parser = measure.parser(__doc__)
    parser.add_argument("--parts", default="sqlite,postgres,files,tables",
                        help="of sqlite, postgres, files, tables and huge "
                        "(20 million rows, 8 GB of disk)")
    arguments = parser.parse_args()
    build, rounds, parts = arguments.build, arguments.rounds, arguments.parts.split(",")
    count = 10_000 if arguments.quick else 2_000_000
    notes = []
    # In the build folder, because /tmp may be memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(dir=build) as folder:
        os.chdir(folder)
        measure.heading("load", "peer", "idem, s", "peer, s", "speed-up")
        job = Job("orders.csv", orders(count) if set(parts) - {"files", "tables"} else None)
        if "sqlite" in parts:
            ours = beside_shell(build, rounds, f"{count:,} rows", job)
            notes.append(f"{count:,} rows are {os.path.getsize(job.path) / 1e6:.0f} MB; "
                         f"idem took {ours['memory']:.0f} MB of memory.")
            small_sqlite_loads(build, rounds, f"{count:,}")
            sorting = copy.copy(job)
            sorting.select += f" ORDER BY {job.key}"
            report(f"{count:,} rows", "sqlite3 with ORDER BY", ours, measure.median(
                [twice(sorting.shell(fresh("shell.db"))) for _ in range(rounds)]))
            if shutil.which("duckdb"):
                theirs = measure.median([run(job.duckdb(fresh("duck.db")))[0]
                                         for _ in range(rounds)])
                report(f"{count:,} rows", "DuckDB", ours, {"first load": theirs})
        if "postgres" in parts:
            postgres_shapes(build, rounds, job, count)
        if "files" in parts:
            file_shapes(build, count // 4)
        if "tables" in parts:
            table_shapes(build, count // 4)
        if "huge" in parts:
            base = twice(job.idem(build, fresh("idem.db")))
            huge = twice(Job("huge.csv", orders(10 * count)).idem(build, fresh("idem.db")))
            small_sqlite_loads(build, rounds, f"{10 * count:,}")
            notes += [f"{10 * count:,} rows, {step}: {huge[step]:.1f} s, "
                      f"{huge[step] / base[step]:.1f} times as long as {count:,}, "
                      f"in {huge['memory']:.0f} MB."
                      for step in ("first load", "unchanged rerun")]
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
