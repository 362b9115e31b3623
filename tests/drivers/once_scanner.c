/* Holds a key on a short lease while idem_compensate runs: once_scanner LOCATION */
#include "base/check.h"
#include "idem.h"

static idem_answer decline(void *context, const idem_attempt *attempt, const idem_result *result)
{
    (void)context;
    (void)attempt;
    (void)result;
    return IDEM_NO;
}

int main(int count, char **words)
{
    idem_store *store;
    idem_claim *claim;
    CHECK(count == 2 && idem_store_open(words[1], &store, NULL) == IDEM_OK);
    CHECK(idem_claim_key(store, "held", idem_text(""), &(idem_options){.lease = 1000}, &claim, NULL,
                         NULL) == IDEM_OK);
    CHECK(idem_compensate(store, NULL, decline, NULL, NULL, NULL) == IDEM_OK);
    CHECK(idem_finish(claim, 0, idem_text(""), NULL) == IDEM_OK);
    idem_store_close(store);
    return 0;
}
