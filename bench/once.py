#!/usr/bin/env python3
"""idem_once on each store, beside a hand-written claim and result."""
import itertools

import library

arguments = library.parse(__doc__, ["file", "PostgreSQL", "Redis"])
seconds = 0.02 if arguments.quick else 0.25
library.heading("store", "result", "call", "threads")
for kind, (label, size) in itertools.product(arguments.stores, [("100 B", 100), ("1 MB", 10**6)]):
    with library.store(kind, arguments.build) as locations:
        for call, threads in itertools.product(["new", "replay"], [1, 8, 64]):
            library.compare(arguments, [kind, label, call, threads], "bench_once",
                            lambda name: [*locations(name), threads, seconds, call, size])
