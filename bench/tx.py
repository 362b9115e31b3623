#!/usr/bin/env python3
"""The idem_tx_* calls, beside the hand-written SQL that they replace."""
import library

CALLS = {"claim": "claim and finish", "duplicate": "claim of a duplicate", "set": "set",
         "update": "update (get and set_if)", "fence": "fence", "decide": "decide and event",
         "receive": "receive"}

arguments = library.parse(__doc__, ["file", "PostgreSQL"])
seconds = 0.02 if arguments.quick else 0.4
library.heading("database", "calls in a transaction", "threads")
for kind in arguments.stores:
    with library.store(kind, arguments.build) as locations:
        for call, threads in [*((call, 1) for call in CALLS), ("claim", 8), ("claim", 64)]:
            library.compare(arguments, [kind.replace("file", "SQLite"), CALLS[call], threads],
                            "bench_tx", lambda name: [call, *locations(name), threads, seconds])
