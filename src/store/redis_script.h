/* The Lua that keeps rows in Redis.
 *
 * A slot is one key, so that it moves through a cluster whole. With one row it is a string; with
 * several it is a hash that keeps each body in a field apart. Numbers are big-endian:
 *
 *     format 1 | written_at 8 | keep 8 | caller 32 | stamp 8 | unsettled 1 | head's size 4
 *     head | body
 *
 * ARGV[1] holds flags: "f" if the store is full, "r" if replicas must confirm, "e" if it may have
 * been emptied, "w" to be wary of large values from the start, and "x" if KEYS end with the
 * format's key and the set of keys that may hold an unsettled row. ARGV[2] has a verb for each
 * other key: g, i, r, d, or l to list rows without bodies; a capital lets it withhold a large body.
 * Two arguments follow for each: the caller with the known or expected stamps, and the row to write
 * from `keep` on. Operations on one key stand together.
 *
 * The reply has an item for each key: 1 for applied, 0 for full, minus the size of what was
 * withheld, the rows found, or an error. The server's time comes last. */
#pragma once

extern const char redis_rows_script[];

/* Gives the format that KEYS[1] names. If it names none and ARGV[1] is not empty, sets that. */
extern const char redis_format_script[];
