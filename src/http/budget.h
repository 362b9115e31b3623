/* The limit on the bytes of bodies in memory, which the servers of several threads share.
 *
 * A request that does not fit is refused. A response cannot be, since its work is done, so it
 * waits. Those that wait hold memory too, so one at a time may overdraw. Nobody may while slow
 * clients alone use up the limit. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct budget {
    int64_t limit; /* 0 for 256 MiB */
    _Atomic int64_t used;
    _Atomic int64_t unsent; /* the part of `used` that waits for clients to read it */
    _Atomic bool overdrawn;
};

/* It can be negative. */
int64_t budget_spare(const struct budget *budget);
/* `size` is negative for bytes that have left. */
void budget_add_unsent(struct budget *budget, int64_t size);

/* What one exchange has taken. */
struct account {
    struct budget *budget;
    int64_t charged;
    bool overdraws;
};

/* For bytes that are held already. A negative size gives them back. */
void account_charge(struct account *account, int64_t size);
/* For bytes that can wait. False, with nothing charged, if they must. */
bool account_reserve(struct account *account, int64_t size);
void account_close(struct account *account);
