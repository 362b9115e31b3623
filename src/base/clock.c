#include "base/clock.h"

#include "base/instant.h"

#include <errno.h>
#include <time.h>

enum { NANOSECONDS_PER_MILLISECOND = 1000000 };

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return now.tv_sec * SECOND + now.tv_nsec / NANOSECONDS_PER_MILLISECOND;
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_steady(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

void clock_sleep(int64_t duration)
{
    struct timespec rest = {duration / SECOND, duration % SECOND * NANOSECONDS_PER_MILLISECOND};
    while (nanosleep(&rest, &rest) != 0 && errno == EINTR)
        continue;
}

struct words clock_words(int64_t wall)
{
    return instant_words_cut(instant_from_milliseconds(wall), 3);
}
