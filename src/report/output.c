#include "report/model.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *part_of(char *(*part)(char *), const char *path, struct arena *arena)
{
    return part(arena_text(arena, slice_of(path)));
}

bool report_can_save(const char *option, const char *path, struct error *error)
{
    if (!path)
        return true;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return error_set(error, "%s %s is a folder; name a file", option, path);
    struct arena arena = {0};
    bool ok = access(exists ? path : part_of(dirname, path, &arena), W_OK) == 0 ||
              error_set(error, "%s: cannot write %s: %s", option, path,
                        errno == ENOENT ? "its folder is missing; make it first" : strerror(errno));
    arena_free(&arena);
    return ok;
}

/* The file may be one that a job has yet to create. */
static bool are_one_file(const char *a, const char *b)
{
    if (!a || !b)
        return false;
    struct arena arena = {0};
    bool are_one = strcmp(a, b) == 0 || file_is_same(a, b) ||
                   (strcmp(part_of(basename, a, &arena), part_of(basename, b, &arena)) == 0 &&
                    file_is_same(part_of(dirname, a, &arena), part_of(dirname, b, &arena)));
    arena_free(&arena);
    return are_one;
}

bool report_can_write(const struct report_outputs *outputs, struct error *error)
{
    if (are_one_file(outputs->junit, outputs->html))
        return error_set(error, "--junit and --html both name %s; give each a file of its own",
                         outputs->html);
    return report_can_save("--junit", outputs->junit, error) &&
           report_can_save("--html", outputs->html, error);
}

bool report_spares(const struct report_outputs *outputs, const char *const *paths, size_t count,
                   struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (are_one_file(outputs->junit, paths[i]) || are_one_file(outputs->html, paths[i]))
            return error_set(error, "the report would overwrite %s; choose another file", paths[i]);
    return true;
}

static bool save(const struct report *report, const char *path,
                 void (*render)(struct buffer *, const struct report *), struct error *error)
{
    if (!path)
        return true;
    struct buffer out = {0};
    render(&out, report);
    bool ok = file_write(path, buffer_slice(&out), error);
    buffer_free(&out);
    return ok;
}

bool report_write(const struct report *report, const struct report_outputs *outputs,
                  struct error *error)
{
    bool ok = save(report, outputs->junit, report_as_junit, error) &&
              save(report, outputs->html, report_as_html, error);
    struct buffer out = {0};
    if (outputs->json)
        report_as_json(&out, report);
    else
        report_as_text(&out, report, outputs->verbose, log_wants_colour(stdout));
    if (fflush(stdout) != 0 || !file_write_all(STDOUT_FILENO, buffer_slice(&out)))
        ok = error_errno(error, "cannot print the report");
    buffer_free(&out);
    return ok;
}
