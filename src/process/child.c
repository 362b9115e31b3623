/* An ended command is left a zombie until its group no longer matters. That keeps the group's id
 * from being given to a stranger, whom a late signal would hit. */
#include "process/child.h"

#include "base/clock.h"
#include "process/foreground.h"
#include "process/guardian.h"
#include "process/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024,
    RELAY_PIPE_SIZE = 4 * READ_SIZE, /* so that the command writes on while idem does */
    LINGER = 250,    /* for output on its way through a filter, as after `exec > >(tee log)` */
    LOOK_AGAIN = 10, /* where nothing can wake us */
    MOST_BACKLOG = 64 * 1024,
    MOST_LAST_BACKLOG =
        8 * 1024 * 1024, /* once the command has ended, and its filters must not wait */
    TIMEOUT_GRACE = 2000,
    SIGNAL_BASE = 128,
};

static void close_and_forget(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static bool open_pipes(struct child *child, int writers[2])
{
    for (int i = 0; i < 2 && child->spec.output == CHILD_CAPTURE; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return false;
        if (child->spec.outlet)
            fcntl(ends[0], F_SETPIPE_SZ, RELAY_PIPE_SIZE);
        child->pipes[i] = ends[0];
        writers[i] = ends[1];
    }
    return true;
}

static bool start_with_signals_blocked(struct child *child, struct error *error)
{
    int writers[2] = {-1, -1};
    child->guardian = guardian_start(&child->guardian_line);
    if (child->guardian > 0 && child->spec.term_at)
        child_set_deadline(child, child->spec.term_at, child->spec.kill_at);
    bool started = child->guardian > 0 && open_pipes(child, writers)
                       ? launch(child, writers, error)
                       : error_errno(error, "cannot start a process");
    close_and_forget(&writers[0]);
    close_and_forget(&writers[1]);
    if (!started)
        return false;
    child->exit_watch = (int)syscall(SYS_pidfd_open, child->pid, 0);
    if (child->spec.foreground)
        foreground_begin(child->pid);
    return true;
}

bool child_start(struct child *child, const struct child_spec *spec, struct error *error)
{
    *child =
        (struct child){.status = LAUNCH_FAILED, .spec = *spec, .exit_watch = -1, .pipes = {-1, -1}};
    if (!spec->capture_limit)
        child->spec.capture_limit = MIB;
    /* Ignoring it, which a caller can hand down, would throw the exit status away. */
    struct sigaction action;
    if (sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        (void)signal(SIGCHLD, SIG_DFL);

    sigset_t all;
    sigset_t earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    bool started = start_with_signals_blocked(child, error);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    if (!started)
        child_free(child);
    return started;
}

static void trim_errors(struct child *child)
{
    if (child->err.size > child->spec.capture_limit)
        buffer_consume(&child->err, child->err.size - child->spec.capture_limit);
}

static bool deliver(struct child *child, int stream, struct slice bytes)
{
    size_t limit = child->spec.capture_limit;
    if (child->spec.receive)
        return child->spec.receive(child->spec.context, stream, bytes);
    if (stream == STDOUT_FILENO) {
        child->out_cut |= bytes.size > limit - child->out.size;
        buffer_append(&child->out, slice_first(bytes, limit - child->out.size));
    } else {
        buffer_append(&child->err, bytes);
        if (child->err.size / 2 > limit)
            trim_errors(child);
    }
    return true;
}

/* The pipe must be readable. Returns how much came. */
static int read_pipe(struct child *child, int index)
{
    char bytes[READ_SIZE];
    ssize_t size = read(child->pipes[index], bytes, sizeof bytes);
    if (size < 0 && errno == EINTR)
        return 0;
    if (size <= 0 || !deliver(child, STDOUT_FILENO + index, slice_make(bytes, (size_t)size)))
        close_and_forget(&child->pipes[index]);
    return (int)MAXIMUM(size, 0);
}

/* Waits until something happens, and deals with it. */
static void attend(struct child *child, int64_t timeout)
{
    bool follows = child->spec.foreground && !child->ended;
    struct outlet *outlet = child->spec.outlet;
    bool full = outlet && outlet->backlog >= (child->ended ? MOST_LAST_BACKLOG : MOST_BACKLOG);
    struct pollfd watched[] = {
        {.fd = full ? -1 : child->pipes[0], .events = POLLIN},
        {.fd = full ? -1 : child->pipes[1], .events = POLLIN},
        {.fd = follows ? foreground_descriptor() : -1, .events = POLLIN},
        outlet ? outlet_watch(outlet) : (struct pollfd){.fd = -1},
        {.fd = child->exit_watch, .events = POLLIN},
    };
    int64_t most = child->exit_watch < 0 ? LOOK_AGAIN : HOUR;
    if (poll(watched, COUNT_OF(watched), (int)MAXIMUM(0, MINIMUM(timeout, most))) <= 0)
        return;
    for (int i = 0; i < 2; i++)
        if (watched[i].revents)
            read_pipe(child, i);
    if (watched[2].revents)
        foreground_follow();
    if (outlet && watched[3].revents)
        outlet_advance(outlet);
}

static bool notice_end(struct child *child)
{
    siginfo_t info = {0};
    CHECK(waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0);
    if (!info.si_pid)
        return false;
    child->ended = true;
    child->signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
    child->status = child->signal ? SIGNAL_BASE + child->signal : info.si_status;
    close_and_forget(&child->exit_watch);
    if (child->spec.foreground)
        foreground_take_terminal();
    return true;
}

static bool await_end(struct child *child, int64_t until)
{
    while (!child->ended) {
        attend(child, until - clock_steady());
        if (!notice_end(child) && clock_steady() >= until)
            return false;
    }
    return true;
}

/* Takes all that the command wrote, however slow the reader, and little of what others write. */
static void finish_output(struct child *child)
{
    for (int i = 0; i < 2; i++) {
        int waiting = 0;
        if (child->pipes[i] >= 0)
            ioctl(child->pipes[i], FIONREAD, &waiting);
        while (waiting > 0 && child->pipes[i] >= 0)
            waiting -= read_pipe(child, i);
    }
    int64_t until = clock_steady() + LINGER;
    while ((child->pipes[0] >= 0 || child->pipes[1] >= 0) && clock_steady() < until)
        attend(child, until - clock_steady());
    for (int i = 0; i < 2; i++) {
        if (child->pipes[i] >= 0)
            guardian_drain(child->pipes[i]);
        close_and_forget(&child->pipes[i]);
    }
    trim_errors(child);
}

static void reap(struct child *child)
{
    if (!child->reaped)
        waitpid(child->pid, NULL, 0);
    child->reaped = true;
}

/* Lets the group end by itself until `kill_at`. Its id stays taken while it has a member. */
static void sweep(struct child *child, int64_t kill_at)
{
    if (clock_steady() < kill_at && await_end(child, kill_at)) {
        reap(child);
        while (kill(-child->pid, 0) == 0 && clock_steady() < kill_at)
            attend(child, kill_at - clock_steady());
    }
    kill(-child->pid, SIGKILL);
    if (!child->ended)
        kill(child->pid, SIGKILL); /* it may have left its group */
    await_end(child, FOREVER);
    reap(child);
}

bool child_wait(struct child *child, int64_t timeout)
{
    CHECK(child->pid > 0);
    if (child->ended)
        return true;
    if (!await_end(child, clock_steady() + timeout))
        return false;
    int64_t kill_at;
    child->overdue = guardian_has_acted(child->guardian_line, &kill_at);
    if (child->overdue)
        sweep(child, kill_at);
    finish_output(child);
    return true;
}

void child_set_deadline(const struct child *child, int64_t term_at, int64_t kill_at)
{
    guardian_set_deadline(child->guardian_line, term_at, kill_at);
}

void child_signal(const struct child *child, int signal)
{
    if (child->pid > 0 && !child->reaped)
        kill(-child->pid, signal);
}

void child_stop(struct child *child, int64_t grace)
{
    if (child->pid <= 0 || child->reaped)
        return;
    if (grace > 0) {
        child_signal(child, SIGTERM);
        child_signal(child, SIGCONT);
    }
    sweep(child, clock_steady() + grace);
    finish_output(child);
}

void child_free(struct child *child)
{
    if (child->guardian > 0) {
        if (!child->ended)
            child_stop(child, 0);
        guardian_dismiss(child->guardian, child->guardian_line);
        if (child->pid > 0 && child->spec.foreground)
            child->asked_to_end = foreground_end();
        if (child->pid > 0)
            reap(child);
        close_and_forget(&child->pipes[0]);
        close_and_forget(&child->pipes[1]);
    }
    child->guardian = 0;
    buffer_free(&child->out);
    buffer_free(&child->err);
}

bool child_run(struct child *child, const struct child_spec *spec, int64_t timeout,
               struct error *error)
{
    if (!child_start(child, spec, error))
        return false;
    if (!child_wait(child, timeout)) {
        child_stop(child, TIMEOUT_GRACE);
        child->overdue = true;
    }
    return true;
}

int child_pass_on_status(const struct child *child)
{
    if (child->spec.foreground && child->signal == SIGINT)
        foreground_repeat_interrupt();
    return child->status;
}
