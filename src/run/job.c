#include "run/job.h"

#include "base/argument.h"
#include "base/clock.h"
#include "once/seek.h"
#include "process/child.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SHORTEST_LEASE = 100, NAME_HASH_BYTES = 12, READ_SIZE = 64 * 1024 };

/* A key read from a file with Windows line ends would look the same, and run again. */
static bool check_name(const char *what, const char *name, struct error *error)
{
    for (const char *at = name; *at; at++)
        if (iscntrl((unsigned char)*at) || slice_starts_with(slice_of(at), "\xef\xbb\xbf"))
            return error_set(
                error,
                "the %s has a control character or a byte order mark; if it comes from a "
                "file, check that for Windows line ends and its encoding",
                what);
    idem_error cause;
    return argument_is_name(what, name, &cause) || error_set(error, "%s", cause.message);
}

static bool check_settings(const struct job_settings *settings, struct error *error)
{
    if (!settings->key && !settings->every)
        return error_set(error, "give --key KEY to run once, or --every PERIOD to run once a slot");
    if (settings->every && (!settings->store || !*settings->store))
        return error_set(error, "--every needs a store that all hosts share: name it with --store "
                                "or IDEM_STORE, in the crontab itself");
    if (settings->zone && !settings->every)
        return error_set(error, "--tz applies only to --every");
    if (settings->probe && !slice_trim(slice_of(settings->probe)).size)
        return error_set(error, "--probe is empty, and would call every unknown outcome done");
    if (settings->lease < SHORTEST_LEASE || settings->lease >= FOREVER)
        return error_set(error, "--lease must be at least %dms, and not forever", SHORTEST_LEASE);
    if (settings->max_output > IDEM_MOST_BYTES)
        return error_set(error, "--max-output can be at most %s", size_words(IDEM_MOST_BYTES).text);
    return check_name("namespace", settings->space, error) &&
           (!settings->key || check_name("key", settings->key, error));
}

static bool read_free_statuses(struct job *job, struct error *error)
{
    const struct option_list *given = &job->settings->free_on_exit;
    for (size_t i = 0; i < given->count; i++) {
        struct slice rest = slice_of(given->items[i]);
        do {
            int64_t status;
            if (!slice_to_integer(slice_trim(slice_cut(&rest, ',')), &status) || status < 0 ||
                status > UCHAR_MAX)
                return error_set(error,
                                 "--free-on-exit: \"%s\" is not a list of statuses from 0 "
                                 "to 255, such as 69,75",
                                 given->items[i]);
            job->frees_key[status] = true;
        } while (rest.size);
    }
    return true;
}

static bool hash_contents(int file, struct digest *digest)
{
    struct hash hash;
    char bytes[READ_SIZE];
    ssize_t size;
    hash_begin(&hash);
    while ((size = read(file, bytes, sizeof bytes)) > 0)
        hash_bytes(&hash, slice_make(bytes, (size_t)size));
    *digest = hash_end(&hash);
    return size == 0;
}

static bool hash_input(const char *path, struct digest *digest, struct error *error)
{
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return error_set(error,
                         "--input: %s is not a regular file, and both idem and the command "
                         "must read it; save it to a file first",
                         path);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool hashed = (file >= 0 && hash_contents(file, digest)) ||
                  error_errno(error, "--input: cannot read %s", path);
    if (file >= 0)
        close(file);
    return hashed;
}

static struct digest hash_words(char *const *words)
{
    struct hash hash;
    hash_begin(&hash);
    for (; *words; words++)
        hash_field(&hash, slice_of(*words));
    return hash_end(&hash);
}

static bool take_fingerprint(struct job *job, struct error *error)
{
    struct digest part = hash_words(job->words);
    struct hash hash;
    hash_begin(&hash);
    hash_field(&hash, digest_slice(&part));
    for (size_t i = 0; i < job->settings->inputs.count; i++) {
        if (!hash_input(job->settings->inputs.items[i], &part, error))
            return false;
        hash_field(&hash, digest_slice(&part));
    }
    job->terms.request = hash_end(&hash);
    return true;
}

static const char *name_after_words(const struct job *job)
{
    struct digest digest = hash_words(job->words);
    struct buffer name = {0};
    buffer_append_hex(&name, slice_first(digest_slice(&digest), NAME_HASH_BYTES));
    return arena_take(job->arena, &name).data;
}

static bool choose_key(struct job *job, struct error *error)
{
    const struct job_settings *settings = job->settings;
    job->key = job->name = settings->key ? settings->key : name_after_words(job);
    if (!settings->every)
        return true;
    struct period period;
    if (!schedule_parse_period(settings->every, &period, error) ||
        !schedule_find_slot(period, settings->zone, clock_wall(), &job->slot, error))
        return false;
    job->key = arena_format(job->arena, "%s/%s", job->name, job->slot.name.text);
    return true;
}

/* Arguments often hold passwords, so operators see the program alone. */
static void describe(struct job *job)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    job->terms.label = slice_of(
        arena_format(job->arena, "%.*s%s", NAME_MAX, job->words[0], job->words[1] ? " ..." : ""));
    job->terms.notes = slice_of(arena_format(job->arena, "host=%s\npid=%d\n", host, getpid()));
}

bool job_prepare(struct job *job, const struct job_settings *settings, char *const *words,
                 struct arena *arena, struct error *error)
{
    *job = (struct job){.settings = settings, .words = words, .arena = arena};
    child_note_inherited(&job->inherited);
    if (!check_settings(settings, error) || !read_free_statuses(job, error) ||
        !choose_key(job, error))
        return false;
    job->wait = settings->no_wait ? 0 : settings->wait;
    job->terms = seek_terms(settings->space, job->key, settings->lease);
    job->terms.ttl = settings->ttl;
    /* A record that ended before its slot would let the slot run again. */
    if (settings->every)
        job->terms.ttl = MAXIMUM(settings->ttl, job->slot.left + 2 * HOUR);
    describe(job);
    return take_fingerprint(job, error);
}

const char *const *job_environment(const struct job *job, int64_t attempt)
{
    const char **entries = arena_array(job->arena, 3, sizeof *entries);
    entries[0] = arena_format(job->arena, "IDEM_KEY=%s", job->key);
    entries[1] = arena_format(job->arena, "IDEM_ATTEMPT=%lld", (long long)attempt);
    return entries;
}

bool job_is_watched(const struct job *job)
{
    return !job->settings->every || job->settings->verbose || isatty(STDERR_FILENO);
}

bool job_is_chatty(const struct job *job)
{
    return !job->settings->quiet && job_is_watched(job);
}
