#!/usr/bin/python3
"""`idem check pipeline` beside the tool that one would otherwise compare two states with.

On its second run the job moves a ready state into place. The check reports when each run starts,
so "one snapshot and its comparison" is the time from the second run to the end. It includes the
column summaries and the check of declared keys. The whole check takes three snapshots.
"""
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import measure
from support import servers

FAST = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -400000;"
ORDERS = """
CREATE TABLE {table} (order_id {key}, customer text, status text, amount float8, quantity integer,
                      updated_at text);
INSERT INTO {table}
SELECT {id}, 'customer ' || (value * 7919 % 100003), 'status ' || (value % 5),
       value * 31 % 100000 / 100.0, value % 9, '2026-06-02 ' || (10000000 + value)
FROM generate_series(CAST(1 AS bigint), {rows}) value;
"""
SCATTERED = "value * 2654435761 % 4294967311"
RAISE = "UPDATE {table} SET amount = amount + 1 WHERE rowid % 100 < {share};"
SQLDIFF = ("sqldiff", ["sqldiff", "first", "second"])


def orders(rows, table="orders", key="integer PRIMARY KEY", id=SCATTERED):
    return ORDERS.format(table=table, key=key, id=id, rows=rows)


def differing_rows(first, second):
    return (f"SELECT count(*) FROM (SELECT * FROM {first} EXCEPT SELECT * FROM {second}) gone;"
            f"SELECT count(*) FROM (SELECT * FROM {second} EXCEPT SELECT * FROM {first}) come;")


def check(idem, watched, switch, differing):
    """`switch` is the shell command that makes the first state live, or the second."""
    Path("ran").unlink(missing_ok=True)
    measure.seconds("sh", "-c", switch, "first")
    start = rerun = time.perf_counter()
    words = measure.metered(idem, "check", "pipeline", *watched, "--json", "--", "sh", "-c",
                            f"if [ -e ran ]; then {switch}; else touch ran; fi", "second")
    with subprocess.Popen(words, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        if any("run 2" in line for line in process.stderr):
            rerun = time.perf_counter()
        report = json.load(process.stdout)
        process.wait()
        end = time.perf_counter()
    assert sum(entry.get("changed", 0) for entry in report["checks"]) == differing
    return {"one": end - rerun, "whole": end - start, "memory": measure.peak_memory() / 2**20}


def compare(arguments, title, peer, differing, watched=("--db", "live"), switch="ln -f $0 live"):
    contenders = {"idem": lambda: check(arguments.build / "idem", watched, switch, differing)}
    if peer:
        contenders["peer"] = lambda: measure.seconds(*peer[1])
    result = measure.interleave(contenders, arguments.rounds)
    ours, theirs = result["idem"], result.get("peer")
    beside = (peer[0], f"{theirs:.2f} s", f"{theirs / ours['one']:.1f}x") if peer else ("",) * 3
    measure.row(title, f"{ours['one']:.2f} s", *beside, f"{ours['whole']:.2f} s",
                f"{ours['memory']:.0f} MiB")


def sqlite(path, script):
    """Gives the number of rows that the script wrote."""
    return int(subprocess.check_output(
        ["sqlite3", "-bail", path], text=True,
        input=f"{FAST} BEGIN; {script}; COMMIT; SELECT total_changes();").split()[-1])


def in_sqlite(arguments, title, build, changes, peer=SQLDIFF):
    """`changes` has a script for each row of results, by the end of its title."""
    Path("first").unlink(missing_ok=True)
    sqlite("first", build)
    for words, script in changes.items():
        shutil.copy("first", "second")
        compare(arguments, f"{title}, {words}", peer, sqlite("second", script))


def raising(*shares):
    return {f"{share}% changed": RAISE.format(table="orders", share=share) for share in shares}


def keyed(arguments, rows):
    in_sqlite(arguments, f"{rows:,} integer keys", orders(rows), raising(0, 1))
    in_sqlite(arguments, f"{rows:,} text keys",
              orders(rows, key="text PRIMARY KEY", id=f"printf('%012x', {SCATTERED})"),
              raising(0, 1))


def keyless(arguments, rows):
    rows //= 4
    sqlite("first", orders(rows, key="integer"))
    changed = sqlite("second", "ATTACH 'first' AS old; CREATE TABLE orders AS SELECT * FROM"
                     " old.orders ORDER BY order_id;" + RAISE.format(table="main.orders", share=1))
    query = "ATTACH 'first' AS old;" + differing_rows("old.orders", "main.orders")
    compare(arguments, f"{rows:,} rows without a key, reordered, 1% changed",
            ("EXCEPT", ["sqlite3", "second", query]), changed)


def wide(arguments, rows):
    rows //= 80
    columns = ", ".join(f"value * {n} % 1009 AS n{n}, 'text ' || (value % {n + 2}) AS t{n}"
                        for n in range(100))
    in_sqlite(arguments, f"{rows:,} rows of 201 columns",
              f"CREATE TABLE orders AS SELECT value AS amount, {columns}"
              f" FROM generate_series(1, {rows})", raising(1))


def tables(arguments, rows):
    names = [f"orders_{number}" for number in range(rows // 1000)]
    in_sqlite(arguments, f"{len(names):,} tables of 100 rows",
              "".join(orders(100, name, id="value") for name in names),
              {"1% changed": "".join(RAISE.format(table=name, share=1) for name in names)})


def files(arguments, rows):
    for count in (1, rows // 400):
        for state in ("first", "second"):
            shutil.rmtree(state, ignore_errors=True)
            Path(state).mkdir()
            for number in range(count):
                with open(f"{state}/{number}.csv", "w") as file:
                    file.writelines(f"{line},customer {line % 9973},{state * (line % 100 == 0)}\n"
                                    for line in range(number, rows // 2, count))
        compare(arguments, f"{rows // 2:,} lines in {count:,} file{'s' * (count > 1)}, 1% changed",
                ("diff -r", ["sh", "-c", "diff -r first second; [ $? = 1 ]"]), rows // 200,
                ("--file", "live"), "ln -sfn $0 live")


def postgres(arguments, rows):
    """The job changes the rows itself, which counts in idem's time and not in the peer's."""
    with servers.Postgres(shared_buffers="256MB", work_mem="64MB") as server:
        psql = [servers.find_program("psql"), "-qX", "-v", "ON_ERROR_STOP=1"]
        for count, size in ((1, rows // 2), (rows // 4000, 100)):
            names = [f"orders_{number}" for number in range(count)]
            for state, sign in (("first", "-"), ("second", "+")):
                Path(state).write_text("".join(
                    f"UPDATE {name} SET quantity = {sign}100 WHERE order_id <= {size // 100};"
                    for name in names))
            Path("peer").write_text("".join(
                differing_rows(f"old.{name}", name) for name in names))
            with server.database() as url:
                servers.sql(url, "CREATE SCHEMA old;" + "".join(
                    orders(size, name, "bigint PRIMARY KEY", "value")
                    + f"CREATE TABLE old.{name} AS TABLE {name};" for name in names))
                servers.sql(url, "VACUUM ANALYZE")
                compare(arguments, f"PostgreSQL: {count:,} table{'s' * (count > 1)} of {size:,}"
                        " rows, 1% changed", ("EXCEPT", [*psql, "-f", "peer", url]),
                        count * size // 100, ("--db", url, *(f"--table={name}" for name in names)),
                        f"{' '.join(psql)} -1 -f $0 {url}")


def huge(arguments, rows):
    for size in (rows, 10 * rows):
        in_sqlite(arguments, f"{size:,} integer keys", orders(size), raising(0, 1, 100), None)


PARTS = {part.__name__: part for part in (keyed, keyless, wide, tables, files, postgres, huge)}


def main():
    parser = measure.parser(__doc__)
    parser.add_argument("--parts", default="keyed,keyless,wide,tables,files,postgres",
                        help=f"of {', '.join(PARTS)}; huge is 20 million rows, and needs 12 GB")
    arguments = parser.parse_args()
    measure.heading("shape", "snapshot and comparison", "peer", "its time", "ratio", "whole check",
                    "peak memory")
    for part in arguments.parts.split(","):
        with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/var/tmp")) as folder:
            os.chdir(folder)
            PARTS[part](arguments, 20_000 if arguments.quick else 2_000_000)


if __name__ == "__main__":
    main()
