"""What the benchmarks share: arguments, interleaved rounds and the table of results."""
import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The benchmarks start their database servers as the tests do.
sys.path.insert(0, str(ROOT / "tests"))


def parser(description):
    """Gives `build`, `quick` and `rounds`. A benchmark may add arguments of its own."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("build", type=lambda path: Path(path).resolve(), help="holds idem")
    result.add_argument("--quick", action="store_true", help="tiny inputs, to try the script")
    result.add_argument("--rounds", type=int, default=3)
    return result


def interleave(contenders, rounds):
    """Calls each function of the dict in turn, `rounds` times, and gives each one's median.

    A function returns a number, or a dict of numbers.
    """
    samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            samples[name].append(measure())
    return {name: median(values) for name, values in samples.items()}


def median(values):
    if isinstance(values[0], dict):
        return {name: median([value[name] for value in values]) for name in values[0]}
    return statistics.median(values)


def seconds(*words, **options):
    """The wall time of one run of a program, which must succeed."""
    start = time.perf_counter()
    subprocess.run([str(word) for word in words], check=True,
                   **{"stdout": subprocess.DEVNULL, **options})
    return time.perf_counter() - start


def metered(*words):
    """The command, wrapped for `peak_memory`. A child of Python would inherit Python's peak."""
    return ["time", "--quiet", "--format=%M", "--output=peak-memory", *map(str, words)]


def peak_memory():
    """In bytes, of the last metered command in this folder."""
    return int(Path("peak-memory").read_text()) * 1024


def heading(*cells):
    """Starts a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)
