"""A database of either kind for `idem load` to write to, and for a test to read."""
import contextlib
import json
import sqlite3
from pathlib import Path

import psycopg2

from support import programs, servers

COUNTS = ("read", "inserted", "updated", "unchanged", "deleted", "duplicates")


def counts(**given):
    return {name: given.get(name, 0) for name in COUNTS}


class Database:
    def __init__(self, location):
        self.location = str(location)
        self.is_postgres = self.location.startswith("postgres")

    def sql(self, *statements):
        """Runs and commits each, and returns the rows of the last."""
        if self.is_postgres:
            return [servers.sql(self.location, statement) for statement in statements][-1]
        with contextlib.closing(sqlite3.connect(self.location, isolation_level=None)) as db:
            return [db.execute(statement).fetchall() for statement in statements][-1]

    def rows(self, columns="*", table="t"):
        return sorted(self.sql(f"SELECT {columns} FROM {table}"),
                      key=lambda row: [(cell is not None, cell) for cell in row])

    def types(self, table="t"):
        """The columns' declared types by name, in order."""
        if self.is_postgres:
            return dict(self.sql(
                "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
                f"WHERE attrelid = to_regclass('{table}') AND attnum > 0 ORDER BY attnum"))
        return dict(self.sql(f"SELECT name, type FROM pragma_table_info('{table}')"))

    def words(self, source, *options):
        """The command that loads table t. `source` is a file's content, its path, or None."""
        if isinstance(source, (str, bytes)):
            content = source.encode() if isinstance(source, str) else source
            source = Path("in.csv")
            source.write_bytes(content)
        files = [source] if source else []
        table = [] if "--table" in options else ["--table", "t"]
        return [programs.IDEM, "load", *files, "--into", self.location, *table, "--json", *options]

    def run(self, source, *options, **settings):
        return programs.run(*self.words(source, *options), **settings)

    def load(self, source, *options, **settings):
        return json.loads(self.run(source, *options, **settings).stdout)

    def refuse(self, source, *options, **settings):
        """The message of a load that must fail."""
        done = self.run(source, *options, status=2, **settings)
        assert not done.stdout
        return done.stderr


def of_kind(request, kind, name="target.db"):
    return Database(request.getfixturevalue("postgres_url") if kind == "postgres" else name)


@contextlib.contextmanager
def holding_lock(postgres, number):
    """Holds up pg_advisory_lock(number), and gives a function that tells whether someone waits."""
    with contextlib.closing(psycopg2.connect(postgres.location)) as holder:
        holder.cursor().execute("SELECT pg_advisory_lock(%s)", (number,))
        yield lambda: postgres.sql("SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database "
                                   "WHERE NOT granted AND datname = current_database()")
