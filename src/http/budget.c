#include "http/budget.h"

#include "base/units.h"

static int64_t limit_of(const struct budget *budget)
{
    return budget->limit ? budget->limit : 256 * MIB;
}

int64_t budget_spare(const struct budget *budget)
{
    return limit_of(budget) - budget->used;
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

static void end_overdraft(struct account *account)
{
    if (account->overdraws)
        account->budget->overdrawn = account->overdraws = false;
}

bool account_reserve(struct account *account, int64_t size)
{
    struct budget *budget = account->budget;
    if (size <= budget_spare(budget))
        end_overdraft(account);
    else if (account->overdraws ||
             (budget->unsent < limit_of(budget) && !atomic_exchange(&budget->overdrawn, true)))
        account->overdraws = true;
    else
        return false;
    account_charge(account, size);
    return true;
}

void account_close(struct account *account)
{
    account_charge(account, -account->charged);
    end_overdraft(account);
}
