#include "base/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void check_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "idem: internal error at %s:%d: expected %s; please report this\n", file, line,
            condition);
    abort();
}

void check_out_of_memory(void)
{
    fputs("idem: out of memory\n", stderr);
    _exit(125);
}
