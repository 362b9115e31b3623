#!/usr/bin/python3
"""The gateway with ten million live keys, beside one with an empty store. Needs 7 GB of disk."""
import os
import time

from measure import heading, interleave, parser, row, seconds
from peers import Peers


def restart(peers, running, store, cold):
    running.processes[0].terminate()
    running.processes[0].wait()
    if cold:
        with open(store) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    start = time.perf_counter()
    started = peers.idem(store=store)
    row(f"start, {'cold' if cold else 'warm'} cache", f"{time.perf_counter() - start:.2f} s")
    return started


def main():
    options = parser(__doc__)
    options.add_argument("--keys", type=int, default=10_000_000)
    arguments = options.parse_args()
    wanted = 50_000 if arguments.quick else arguments.keys

    with Peers(arguments.build) as peers:
        store = peers.folder / "large.db"
        large, batches = peers.idem(store=store), []
        while sum(batches) < wanted:
            batches.append(large.load("new", 1 if arguments.quick else 10, connections=512,
                                      prefix=f"fill{len(batches)}")["requests"])

        heading(f"{sum(batches):,} live keys", "")
        large = restart(peers, restart(peers, large, store, cold=True), store, cold=False)
        empty = peers.idem()
        rates = interleave({target: lambda target=target: target.load("new", 2)["rate"]
                            for target in (large, empty)}, arguments.rounds)
        row("new keys", f"{rates[large]:,.0f}/s, {rates[large] / rates[empty]:.2f}x an empty store")
        for place in "on disk", "in the page cache":
            spread = large.load("replay", 2, prefix="fill0", keys=batches[0] - 1024)
            row(f"replays scattered over {batches[0]:,} of them, {place}",
                f"{spread['rate']:,.0f}/s")
            with open(store, "rb") as file:
                while file.read(1 << 24):
                    pass
        row("memory", f"{large.memory() / 1e6:.0f} MB")
        row("file", f"{store.stat().st_size / 1e9:.1f} GB")
        for words in (["show", "fill0-5000"], ["list", "--state", "unknown"], ["stats"]):
            took = seconds(arguments.build / "idem", "keys", *words, "--store", store)
            row(f"`idem keys {words[0]}`", f"{took:.2f} s")


if __name__ == "__main__":
    main()
