"""Values that go to PostgreSQL in binary arrive as the server would have read their text."""
import random

import pytest

from support.tables import counts


def numbers(generator):
    yield from ("0", "0.00", "-0.0", "10000", "0.0001", "1.50", "1.5e3", "25e-7", "0e-3", ".5",
                "5.", "1.0e+300", "-9007199254740992")
    while True:
        digits = str(generator.randrange(1, 10**generator.randint(1, 12)))
        point = generator.randint(1, len(digits))
        yield (f"{generator.choice(['', '-'])}{digits[:point]}.{digits[point:]}0"
               f"{generator.choice(['', f'e{generator.randint(-9, 9)}'])}")


def test_binary_values_equal_their_text(postgres):
    generator = random.Random(1)
    types = ("numeric", "double precision", "smallint", "integer", "boolean", "date", "timestamp",
             "timestamptz", "char(4)")
    rows = []
    for _, number in zip(range(400), numbers(generator)):
        day = (f"{generator.choice([1, 1582, 1969, 1999, 2000, 2026, 9999]):04}-"
               f"{generator.randint(1, 12):02}-{generator.randint(1, 28):02}")
        time = f"{day}T{generator.randint(0, 23):02}:59:01{generator.choice(['', '.000001', '.5'])}"
        rows.append((number, number, generator.choice([-2**15, -1, 2**15 - 1]),
                     generator.choice([-2**31, 0, 2**31 - 1]), generator.choice("tf"), day, time,
                     time + generator.choice(["Z", "+05:30", "-11"]), "é\\"))
    names = [f"c{n}" for n in range(len(types))]
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, types))
    values = ", ".join("(" + ", ".join(f"'{cell}'" for cell in (n, *row)) + ")"
                       for n, row in enumerate(rows))
    postgres.sql(f"CREATE TABLE t (id int PRIMARY KEY, {columns}, query text "
                 "DEFAULT current_query())", f"CREATE TABLE typed (id int, {columns})",
                 f"INSERT INTO typed VALUES {values}")
    text = "".join(",".join(map(str, row)) + "\n"
                   for row in [("id", *names), *((n, *row) for n, row in enumerate(rows))])
    postgres.load(text)
    assert "binary" in postgres.sql("SELECT query FROM t LIMIT 1")[0][0]
    as_text = ", ".join(["id", *(f"{name}::text" for name in names)])
    assert postgres.rows(as_text) == postgres.rows(as_text, "typed")
    assert postgres.load(text) == counts(read=400, unchanged=400)


def test_doubles_that_are_not_finite(postgres):
    values = ["-Infinity", "-0", "5e-324", "Infinity"]
    postgres.load(None, "--from", postgres.location, "--key", "id", "--query",
                  f"SELECT * FROM unnest(ARRAY{values}::float8[]) WITH ORDINALITY x (v, id)",
                  "--type", "v=real")
    assert postgres.rows("id, v::text") == list(enumerate(values, 1))


def test_a_time_with_no_zone_is_in_the_zone_of_the_session(postgres):
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, at timestamptz)")
    postgres.load("id,at\n1,2026-06-02T09:00:00Z\n2,2026-06-02 18:00:00\n",
                  env={"PGTZ": "Asia/Tokyo"})
    assert postgres.rows("at::text") == [("2026-06-02 09:00:00+00",)] * 2


@pytest.mark.parametrize("column, value", [("smallint", 2**15), ("integer", -2**31 - 1)])
def test_an_integer_does_not_wrap(postgres, column, value):
    postgres.sql(f"CREATE TABLE t (id int PRIMARY KEY, v {column})")
    assert 'in.csv:2: column "v"' in postgres.refuse(f"id,v\n1,{value}\n")
