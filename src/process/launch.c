#include "process/launch.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/escape.h"
#include "process/guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Everything that needs memory is prepared before the fork. */
struct plan {
    const struct child *child;
    const int *outputs;
    char *const *words;
    char **environment;
    pid_t parent;
    int report; /* closes at exec, or carries a struct failure */
};

struct failure {
    enum { STEP_PREPARE, STEP_FOLDER, STEP_EXECUTE } step;
    int cause;
};

static struct slice variable_name(const char *entry)
{
    return slice_make(entry, strcspn(entry, "="));
}

static bool is_changed(const char *entry, const char *const *changes)
{
    for (; changes && *changes; changes++)
        if (slice_equal(variable_name(entry), variable_name(*changes)))
            return true;
    return false;
}

static char **changed_environment(const char *const *changes, struct arena *arena)
{
    char **entries = NULL;
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        if (!is_changed(*entry, changes))
            *ARENA_PUSH(arena, entries, count) = *entry;
    for (; changes && *changes; changes++)
        if (strchr(*changes, '='))
            *ARENA_PUSH(arena, entries, count) = arena_text(arena, slice_of(*changes));
    *ARENA_PUSH(arena, entries, count) = NULL;
    return entries;
}

static void fill_closed_streams(void)
{
    int descriptor;
    do
        descriptor = open("/dev/null", O_RDWR);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0)
        close(descriptor);
}

void child_note_inherited(fd_set *inherited)
{
    fill_closed_streams();
    FD_ZERO(inherited);
    for (int descriptor = STDERR_FILENO + 1; descriptor < FD_SETSIZE; descriptor++)
        if (fcntl(descriptor, F_GETFD) == 0)
            FD_SET(descriptor, inherited);
}

/* Libraries open sockets without asking for them to be closed at exec. */
static void close_private_descriptors(const fd_set *inherited, int report)
{
    int last = report;
    for (int descriptor = report; inherited && descriptor < FD_SETSIZE; descriptor++)
        if (FD_ISSET(descriptor, inherited))
            last = descriptor;
    for (int descriptor = STDERR_FILENO + 1; descriptor <= last; descriptor++) {
        bool wanted = inherited && descriptor < FD_SETSIZE && FD_ISSET(descriptor, inherited);
        if (!wanted && descriptor != report)
            close(descriptor);
    }
    closefrom(last + 1);
}

static bool redirect(const struct child_spec *spec, const int outputs[2])
{
    int nothing = open("/dev/null", O_RDWR);
    if (nothing < 0 || (!spec->foreground && dup2(nothing, STDIN_FILENO) < 0))
        return false;
    for (int i = 0; i < 2; i++) {
        int target = spec->output == CHILD_DISCARD ? nothing : outputs[i];
        if (target >= 0 && dup2(target, STDOUT_FILENO + i) < 0)
            return false;
    }
    return true;
}

/* What idem's caller ignored stays ignored. SIGPIPE is ignored by idem itself. */
static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 &&
            (action.sa_handler != SIG_IGN || number == SIGPIPE))
            (void)signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Returns only on failure. */
static struct failure become_command(const struct plan *plan)
{
    const struct child_spec *spec = &plan->child->spec;
    if ((spec->foreground ? setpgid(0, 0) : setsid()) < 0 || !redirect(spec, plan->outputs))
        return (struct failure){STEP_PREPARE, errno};
    guardian_set_group(plan->child->guardian_line, getpid());
    if (spec->term_at && clock_steady() >= spec->term_at)
        return (struct failure){STEP_PREPARE, ETIME};
    /* In case the guardian is killed together with idem. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != plan->parent)
        return (struct failure){STEP_PREPARE, ESRCH};
    if (spec->folder && chdir(spec->folder) != 0)
        return (struct failure){STEP_FOLDER, errno};
    close_private_descriptors(spec->inherited, plan->report);
    reset_signals();
    environ = plan->environment;
    execvp(plan->words[0], plan->words);
    return (struct failure){STEP_EXECUTE, errno};
}

/* True if the command is running. */
static bool fork_and_hear(struct plan *plan, pid_t *pid, struct failure *failure)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0) {
        *failure = (struct failure){STEP_PREPARE, errno};
        return false;
    }
    plan->report = report[1];
    *pid = fork();
    if (*pid == 0) {
        *failure = become_command(plan);
        _exit(write(plan->report, failure, sizeof *failure) < 0 ? LAUNCH_FAILED : 0);
    }
    *failure = (struct failure){STEP_PREPARE, errno};
    close(report[1]);
    bool running = *pid > 0 && read(report[0], failure, sizeof *failure) != sizeof *failure;
    close(report[0]);
    if (*pid > 0 && !running)
        waitpid(*pid, NULL, 0);
    return running;
}

/* What to say after the reason why `program`, in the current folder or on PATH, did not start. */
static const char *advise(int cause, const char *program, struct arena *arena)
{
    struct stat file;
    bool exists = stat(program, &file) == 0, is_path = strchr(program, '/');
    struct buffer word = {0};
    escape_shell(&word, slice_of(program));
    const char *quoted = arena_take(arena, &word).data;
    if (cause == EACCES && exists && is_path)
        return S_ISDIR(file.st_mode) ? "; it is a folder"
                                     : arena_format(arena, "; try chmod +x %s", quoted);
    if (cause != ENOENT)
        return "";
    if (exists && is_path)
        return "; the file is there, so check its #! line, also for a Windows line end";
    if (exists && S_ISREG(file.st_mode))
        return arena_format(arena, "; for the file in this folder, write ./%s", quoted);
    if (strpbrk(program, " |&;<>$"))
        return arena_format(arena, "; a line for the shell goes after sh -c, as in sh -c %s",
                            quoted);
    if (strchr(program, '='))
        return "; to set a variable, put env before it";
    return is_path ? "" : "; check PATH, and run a shell's own commands through sh -c";
}

static int explain(struct failure failure, const char *program, const char *folder,
                   struct arena *arena, struct error *error)
{
    bool missing = failure.step == STEP_EXECUTE && failure.cause == ENOENT;
    const char *reason = missing ? "command not found" : strerror(failure.cause);
    if (failure.step == STEP_FOLDER) {
        error_write(error, "cannot run \"%s\" in %s: %s", program, folder, reason);
        return LAUNCH_FAILED;
    }
    bool can_advise = failure.step == STEP_EXECUTE && !folder;
    error_write(error, "cannot run \"%s\": %s%s", program, reason,
                can_advise ? advise(failure.cause, program, arena) : "");
    if (failure.step != STEP_EXECUTE)
        return LAUNCH_FAILED;
    return missing ? LAUNCH_NOT_FOUND : LAUNCH_NOT_EXECUTABLE;
}

bool launch(struct child *child, const int outputs[2], struct error *error)
{
    const struct child_spec *spec = &child->spec;
    struct arena arena = {0};
    char shell[] = "/bin/sh";
    char flag[] = "-c";
    char *shell_words[] = {shell, flag, arena_text(&arena, slice_of(spec->shell)), NULL};
    struct plan plan = {
        .child = child,
        .outputs = outputs,
        .words = spec->shell ? shell_words : spec->words,
        .environment = changed_environment(spec->environment, &arena),
        .parent = getpid(),
    };
    CHECK(plan.words && plan.words[0]);

    pid_t pid = 0;
    struct failure failure;
    bool running = fork_and_hear(&plan, &pid, &failure);
    if (running)
        child->pid = pid;
    else
        child->status = explain(failure, plan.words[0], spec->folder, &arena, error);
    arena_free(&arena);
    return running;
}
