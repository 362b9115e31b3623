#include "http/budget.h"

#include "base/clock.h"

enum { TURN = SECOND };

int64_t budget_limit(const struct budget *budget)
{
    return budget->limit ? budget->limit : 256 * MIB;
}

int64_t budget_spare(const struct budget *budget)
{
    return budget_limit(budget) - budget->used;
}

void budget_add_unsent(struct budget *budget, int64_t size)
{
    if (!size)
        return;
    budget->used += size;
    budget->unsent += size;
}

void account_charge(struct account *account, int64_t size)
{
    if (!size)
        return;
    account->charged += size;
    account->budget->used += size;
}

static bool take_turn(struct account *account, bool has_client)
{
    struct budget *budget = account->budget;
    int64_t limit = budget_limit(budget), now = clock_steady(), ends = budget->turn_ends;
    bool open = !ends || (now >= ends && budget->used - limit < limit);
    if (!open || (has_client && budget->unsent >= limit) ||
        !atomic_compare_exchange_strong(&budget->turn_ends, &ends, now + TURN))
        return false;
    account->turn_ends = now + TURN;
    return true;
}

void account_end_turn(struct account *account)
{
    if (account->turn_ends)
        atomic_compare_exchange_strong(&account->budget->turn_ends, &account->turn_ends, 0);
    account->turn_ends = 0;
}

bool account_reserve(struct account *account, int64_t size, bool has_client)
{
    if (size <= budget_spare(account->budget))
        account_end_turn(account);
    else if (!account->turn_ends && !take_turn(account, has_client))
        return false;
    account_charge(account, size);
    return true;
}

void account_close(struct account *account)
{
    account_charge(account, -account->charged);
    account_end_turn(account);
}
