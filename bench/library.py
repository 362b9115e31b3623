"""What the benchmarks of the library share: its stores, and idem beside hand-written code."""
import contextlib
import subprocess
import tempfile

import measure
from support.servers import Postgres, Redis


def parse(description, stores):
    parser = measure.parser(description)
    parser.add_argument("--stores", nargs="+", choices=stores, default=stores)
    return parser.parse_args()


@contextlib.contextmanager
def store(kind, build):
    """Gives a function from a contender's name to the locations that it uses."""
    with contextlib.ExitStack() as stack:
        if kind == "file":
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=build))
            yield lambda contender: [f"{folder}/{contender}.db"]
            return
        servers = ([Postgres(shared_buffers="512MB", max_wal_size="8GB")] if kind == "PostgreSQL"
                   else [Redis(auto_aof_rewrite_percentage=0)
                         for _ in range(3 if kind == "Redlock" else 1)])
        urls = [stack.enter_context(server).url for server in servers]
        yield lambda contender: urls


def heading(*cells):
    measure.heading(*cells, "idem/s", "by hand/s", "ratio")


def compare(arguments, cells, program, words):
    """Prints a row. `words` gives the program's arguments after the name of a contender."""
    def rate(name):
        return lambda: float(subprocess.check_output(
            [arguments.build / program, name, *map(str, words(name))]))

    rates = measure.interleave({name: rate(name) for name in ("idem", "hand")},
                               1 if arguments.quick else arguments.rounds)
    measure.row(*cells, f"{rates['idem']:,.0f}", f"{rates['hand']:,.0f}",
                f"{rates['idem'] / rates['hand']:.2f}x")
