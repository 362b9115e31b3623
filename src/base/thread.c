#include "base/thread.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument,
                  struct error *error)
{
    sigset_t all;
    sigset_t earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    int cause = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    errno = cause;
    return !cause || error_errno(error, "cannot start a thread");
}

/* A condition cannot wait on the clock that counts time spent suspended. */
void thread_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until)
{
    struct timespec at;
    clock_gettime(CLOCK_MONOTONIC, &at);
    int64_t span = until - clock_steady();
    int64_t nanoseconds = at.tv_nsec + MAXIMUM(0, MINIMUM(span, HOUR)) * 1000000;
    at.tv_sec += nanoseconds / 1000000000;
    at.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &at);
}
