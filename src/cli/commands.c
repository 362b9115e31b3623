/* The list of commands. Each is defined in a file of its own in this folder. */
#include "cli/command.h"

// clang-format off
#define EACH_COMMAND(X) \
    X(proxy_command) \
    X(keys_list_command) X(keys_show_command) X(keys_stats_command) \
    X(keys_resolve_command) X(keys_forget_command) \
    X(run_command) X(lock_command) X(load_command) \
    X(check_api_command) X(check_pipeline_command) \
    X(wire_command) X(sample_command) X(lab_command) \
    X(completions_command) X(manual_command)
// clang-format on

#define DECLARE(name) extern const struct command name;
#define ADDRESS(name) &(name),

EACH_COMMAND(DECLARE)

const struct command *const commands[] = {EACH_COMMAND(ADDRESS) NULL};
