#include "pipeline/scratch.h"

#include "pipeline/path.h"
#include "pipeline/spool.h"

#include <stdlib.h>
#include <unistd.h>

bool scratch_begin(struct scratch *scratch, const char *original, struct arena *arena,
                   struct error *error)
{
    char *folder =
        arena_format(arena, "%s/idem-scratch-XXXXXX", path_resolve(spool_folder(), arena));
    if (!mkdtemp(folder))
        return error_errno(error, "cannot make a folder in %s (TMPDIR names another)",
                           spool_folder());
    *scratch = (struct scratch){
        .kind = database_is_postgres(original) ? &scratch_postgres : &scratch_sqlite,
        .arena = arena,
        .original = original,
        .folder = folder,
        .opens = -1,
    };
    if (!scratch->kind->begin(scratch, error))
        return error_prefix(error, "cannot make a scratch copy");
    /* A variable such as DATABASE_URL would lead the command back to the original. */
    for (char **variable = environ; *variable; variable++) {
        struct slice value = slice_of(*variable);
        struct slice name = slice_cut(&value, '=');
        if (slice_is(value, original))
            name_list_add(&scratch->environment,
                          arena_format(arena, "%.*s=%s", SLICE_ARGS(name), scratch->location),
                          arena);
    }
    name_list_add(&scratch->environment, arena_format(arena, "IDEM_DB=%s", scratch->location),
                  arena);
    name_list_add(&scratch->environment, NULL, arena);
    return true;
}

bool scratch_end(struct scratch *scratch, struct error *error)
{
    if (!scratch->kind)
        return true;
    bool ok = scratch->kind->end(scratch, error);
    return path_remove(scratch->folder, error) && ok;
}
