#!/usr/bin/env python3
"""The library's locks on each store, beside hand-written ones. Redlock has three servers."""
import itertools

import library

CALLS = {"cycle": "acquire and release", "renew": "renew"}

arguments = library.parse(__doc__, ["file", "PostgreSQL", "Redis", "Redlock"])
seconds = 0.02 if arguments.quick else 0.3
library.heading("store", "call", "threads")
for kind in arguments.stores:
    with library.store(kind, arguments.build) as locations:
        for call, threads in itertools.product(CALLS, [1, 8, 64]):
            library.compare(arguments, [kind, CALLS[call], threads], "bench_lock",
                            lambda name: [call, threads, seconds, *locations(name)])
