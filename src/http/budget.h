/* The limit on the bytes of bodies in memory, which the servers of several threads share.
 *
 * A request that does not fit is refused. A response cannot be, since its work is done, so it
 * waits. Those that wait hold memory too, so they take turns to overdraw. One whose upstream is
 * slow goes on after its turn, and the next may start beside it, up to twice the limit. While slow
 * clients alone use up the limit, turns go only to responses that have no client to add to them. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct budget {
    int64_t limit; /* 0 for 256 MiB */
    _Atomic int64_t used;
    _Atomic int64_t unsent;    /* the part of `used` that waits for clients to read it */
    _Atomic int64_t turn_ends; /* on clock_steady; 0 if it is nobody's turn */
};

int64_t budget_limit(const struct budget *budget);
/* It can be negative. */
int64_t budget_spare(const struct budget *budget);
/* `size` is negative for bytes that have left. */
void budget_add_unsent(struct budget *budget, int64_t size);

/* What one exchange has taken. */
struct account {
    struct budget *budget;
    int64_t charged;
    int64_t turn_ends; /* 0 unless it may overdraw */
};

/* For bytes that are held already. A negative size gives them back. */
void account_charge(struct account *account, int64_t size);
/* For bytes that can wait. False, with nothing charged, if they must. */
bool account_reserve(struct account *account, int64_t size, bool has_client);
void account_end_turn(struct account *account);
void account_close(struct account *account);
