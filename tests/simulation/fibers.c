#include "simulation/fibers.h"

#include "base/check.h"
#include "base/random.h"
#include "base/units.h"

#include <pthread.h>
#include <sys/types.h>
#include <time.h>
#include <ucontext.h>

enum { MOST_FIBERS = 128, STACK_SIZE = 96 * KIB, NANOSECONDS = 1000000 };

struct fiber {
    struct process *process; /* NULL if the place is free */
    void *(*work)(void *);
    void *argument;
    int64_t wake_at;
    const void *awaited; /* a condition, or a fiber to join */
    bool joinable;
    bool ended;
    ucontext_t context;
};

static struct fiber fibers[MOST_FIBERS];
static struct fiber *fibers_end = fibers;
static char stacks[MOST_FIBERS][STACK_SIZE];
static struct fiber *current;
static const struct process *watched; /* whose clock is read */
static ucontext_t scheduler;
static int64_t now;
static uint64_t random_state;

int64_t fibers_now(void)
{
    return now;
}

int64_t fibers_pick(int64_t bound)
{
    return (int64_t)random_below(&random_state, (uint64_t)bound);
}

struct process *fiber_process(void)
{
    return current->process;
}

void fibers_use_clock_of(const struct process *process)
{
    watched = process;
}

static void await(const void *awaited, int64_t duration)
{
    current->awaited = awaited;
    current->wake_at = now + duration;
    swapcontext(&current->context, &scheduler);
}

static void wake_those_awaiting(const void *awaited)
{
    for (struct fiber *fiber = fibers; fiber < fibers_end; fiber++)
        if (fiber->awaited == awaited)
            fiber->wake_at = now;
}

void fiber_sleep(int64_t duration)
{
    await(NULL, duration);
}

static void live(void)
{
    current->work(current->argument);
    current->ended = true;
    wake_those_awaiting(current);
    if (!current->joinable)
        current->process = NULL;
}

static struct fiber *make_fiber(struct process *process, void *(*work)(void *), void *argument)
{
    struct fiber *fiber = fibers;
    while (fiber < fibers_end && fiber->process)
        fiber++;
    CHECK(fiber < fibers + MOST_FIBERS);
    fibers_end = MAXIMUM(fibers_end, fiber + 1);
    *fiber = (struct fiber){process, work, argument, now};
    return fiber;
}

void fiber_start(struct process *process, void *(*work)(void *), void *argument)
{
    make_fiber(process, work, argument);
}

static void resume(void)
{
    ucontext_t *context = &current->context;
    if (!context->uc_link) {
        getcontext(context);
        context->uc_stack = (stack_t){.ss_sp = stacks[current - fibers], .ss_size = STACK_SIZE};
        context->uc_link = &scheduler;
        makecontext(context, live, 0);
    }
    watched = current->process;
    swapcontext(&scheduler, context);
}

/* Moves on to the fiber that is due first, or to any one of several. False if none is left. */
static bool choose(void)
{
    int64_t earliest = INT64_MAX;
    int64_t ties = 0;
    for (struct fiber *fiber = fibers; fiber < fibers_end; fiber++) {
        if (!fiber->process || fiber->ended)
            continue;
        int64_t due = MAXIMUM(fiber->wake_at, fiber->process->paused_until);
        ties = due < earliest ? 0 : ties;
        earliest = MINIMUM(earliest, due);
        if (due == earliest && fibers_pick(++ties) == 0)
            current = fiber;
    }
    if (ties)
        now = MAXIMUM(now, earliest);
    return ties > 0;
}

void fibers_run(uint64_t seed, void *(*first)(void *), void (*inspect)(void))
{
    struct process process = {0};
    random_state = random_next(&seed);
    now = DAY;
    fibers_end = fibers;
    fiber_start(&process, first, NULL);
    while (choose()) {
        CHECK(now < FOREVER); /* a deadlock */
        resume();
        inspect();
    }
}

/* The system's calls */

static int64_t milliseconds(const struct timespec *time)
{
    return time->tv_sec * SECOND + time->tv_nsec / NANOSECONDS;
}

static int64_t local_time(void)
{
    return now - now * watched->slowness / SECOND;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    *time = (struct timespec){local_time() / SECOND, local_time() % SECOND * NANOSECONDS};
    return 0;
}

int __wrap_nanosleep(const struct timespec *duration, struct timespec *rest)
{
    fiber_sleep(milliseconds(duration));
    return 0;
}

ssize_t __wrap_getrandom(void *bytes, size_t size, unsigned flags)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)fibers_pick(256);
    return (ssize_t)size;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*work)(void *), void *argument)
{
    struct fiber *fiber = make_fiber(current->process, work, argument);
    fiber->joinable = true;
    *thread = (pthread_t)(fiber - fibers);
    return 0;
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
    while (!fibers[thread].ended)
        await(&fibers[thread], FOREVER);
    fibers[thread].process = NULL;
    return 0;
}

int __wrap_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  clockid_t clock, const struct timespec *until)
{
    pthread_mutex_unlock(mutex);
    await(condition, milliseconds(until) - local_time());
    return pthread_mutex_lock(mutex);
}

int __wrap_pthread_cond_signal(pthread_cond_t *condition)
{
    wake_those_awaiting(condition);
    return 0;
}
