/* Loads libpq on its first use. It brings some twenty libraries (Kerberos, LDAP, GnuTLS), and
 * loading them takes longer than all the rest of a small `idem load` or `idem run`.
 *
 * Only the binary has this file; libidem links libpq as usual. A function that is missing here
 * makes the linker load libpq at start, which a test notices. */
#include "base/log.h"
#include "cli/command.h"

#include <dlfcn.h>
#include <libpq-fe.h>
#include <stdatomic.h>
#include <unistd.h>

typedef const char *const *texts;

static void *find(_Atomic(void *) *found, const char *name)
{
    if (!*found) {
        void *library = dlopen("libpq.so.5", RTLD_NOW | RTLD_GLOBAL);
        *found = library ? dlsym(library, name) : NULL;
    }
    if (*found)
        return *found;
    log_say("PostgreSQL needs libpq 14 or later (the package libpq5): %s", dlerror());
    _exit(EXIT_WRAPPER);
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are declarations, not values
#define DEFINE(type, name, parameters, arguments, give) \
    type name parameters \
    { \
        static _Atomic(void *) found; \
        give ((__typeof__(name) *)find(&found, #name)) arguments; \
    }
// NOLINTEND(bugprone-macro-parentheses)
#define FORWARD(type, name, parameters, arguments) DEFINE(type, name, parameters, arguments, return)
#define FORWARD_VOID(name, parameters, arguments) DEFINE(void, name, parameters, arguments, )

FORWARD(int, PQbackendPID, (const PGconn *a), (a))
FORWARD_VOID(PQclear, (PGresult *a), (a))
FORWARD(char *, PQcmdTuples, (PGresult *a), (a))
FORWARD(PGconn *, PQconnectdbParams, (texts a, texts b, int c), (a, b, c))
FORWARD(PQconninfoOption *, PQconninfo, (PGconn *a), (a))
FORWARD_VOID(PQconninfoFree, (PQconninfoOption *a), (a))
FORWARD(PQconninfoOption *, PQconninfoParse, (const char *a, char **b), (a, b))
FORWARD(int, PQconsumeInput, (PGconn *a), (a))
FORWARD(char *, PQdb, (const PGconn *a), (a))
FORWARD(int, PQenterPipelineMode, (PGconn *a), (a))
FORWARD(char *, PQerrorMessage, (const PGconn *a), (a))
FORWARD(PGresult *, PQexec, (PGconn *a, const char *b), (a, b))
FORWARD(PGresult *, PQexecParams,
        (PGconn *a, const char *b, int c, const Oid *d, texts e, const int *f, const int *g, int h),
        (a, b, c, d, e, f, g, h))
FORWARD(PGresult *, PQexecPrepared,
        (PGconn *a, const char *b, int c, texts d, const int *e, const int *f, int g),
        (a, b, c, d, e, f, g))
FORWARD(int, PQexitPipelineMode, (PGconn *a), (a))
FORWARD_VOID(PQfinish, (PGconn *a), (a))
FORWARD(int, PQflush, (PGconn *a), (a))
FORWARD(char *, PQfname, (const PGresult *a, int b), (a, b))
FORWARD_VOID(PQfreemem, (void *a), (a))
FORWARD(Oid, PQftype, (const PGresult *a, int b), (a, b))
FORWARD(PGresult *, PQgetResult, (PGconn *a), (a))
FORWARD(int, PQgetisnull, (const PGresult *a, int b, int c), (a, b, c))
FORWARD(int, PQgetlength, (const PGresult *a, int b, int c), (a, b, c))
FORWARD(char *, PQgetvalue, (const PGresult *a, int b, int c), (a, b, c))
FORWARD(char *, PQhost, (const PGconn *a), (a))
FORWARD(int, PQisBusy, (PGconn *a), (a))
FORWARD(int, PQnfields, (const PGresult *a), (a))
FORWARD(int, PQntuples, (const PGresult *a), (a))
FORWARD(char *, PQoptions, (const PGconn *a), (a))
FORWARD(char *, PQpass, (const PGconn *a), (a))
FORWARD(int, PQpipelineSync, (PGconn *a), (a))
FORWARD(char *, PQport, (const PGconn *a), (a))
FORWARD(PGresult *, PQprepare,
        (PGconn *a, const char *b, const char *c, int d, const Oid *e), (a, b, c, d, e))
FORWARD(int, PQputCopyData, (PGconn *a, const char *b, int c), (a, b, c))
FORWARD(int, PQputCopyEnd, (PGconn *a, const char *b), (a, b))
FORWARD(char *, PQresStatus, (ExecStatusType a), (a))
FORWARD_VOID(PQreset, (PGconn *a), (a))
FORWARD(char *, PQresultErrorField, (const PGresult *a, int b), (a, b))
FORWARD(ExecStatusType, PQresultStatus, (const PGresult *a), (a))
FORWARD(int, PQsendPrepare,
        (PGconn *a, const char *b, const char *c, int d, const Oid *e), (a, b, c, d, e))
FORWARD(int, PQsendQuery, (PGconn *a, const char *b), (a, b))
FORWARD(int, PQsendQueryParams,
        (PGconn *a, const char *b, int c, const Oid *d, texts e, const int *f, const int *g, int h),
        (a, b, c, d, e, f, g, h))
FORWARD(int, PQsendQueryPrepared,
        (PGconn *a, const char *b, int c, texts d, const int *e, const int *f, int g),
        (a, b, c, d, e, f, g))
FORWARD(int, PQserverVersion, (const PGconn *a), (a))
FORWARD(PQnoticeProcessor, PQsetNoticeProcessor,
        (PGconn *a, PQnoticeProcessor b, void *c), (a, b, c))
FORWARD(int, PQsetSingleRowMode, (PGconn *a), (a))
FORWARD(int, PQsetnonblocking, (PGconn *a, int b), (a, b))
FORWARD(int, PQsocket, (const PGconn *a), (a))
FORWARD(ConnStatusType, PQstatus, (const PGconn *a), (a))
FORWARD(PGTransactionStatusType, PQtransactionStatus, (const PGconn *a), (a))
FORWARD(char *, PQuser, (const PGconn *a), (a))
// clang-format on
