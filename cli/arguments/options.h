/** The options of dump, why, run and merge. */
#pragma once

#include "report/view.h"
#include "unwinder/target/target.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_DOT, FORMAT_FOLDED };

/** How a file that is written gets its name. */
enum naming {
    NAMING_UNIQUE,    // with the host and the pid
    NAMING_IF_FREE,   // as it was given, unless a file has that name
    NAMING_REPLACING, // as it was given
};

/** Which processes to read, besides those that are named. A process must pass each test given. */
struct selection_options {
    const char *job, *match, *setting;
    bool children;
};

/** When `run` reports on a command that has not crashed, and where its reports go. */
struct watch_options {
    double after, silence; // in seconds; 0 for never
    uint64_t signals;      // bit N - 1 for signal N
    const char *output;    // NULL for stderr
    const char *guard;     // what followed `--guard=`, or ""; NULL without the guard
};

struct options {
    struct view view;
    struct target_paths paths;
    struct selection_options selection;
    struct watch_options watch;
    enum format format;
    const char *core; // where to write a small one; may be NULL
    enum naming core_naming;
    bool tells_of_secrets; // that a core can hold them; it is said once
    bool locals, group, shows_secrets;
    bool findings_only;  // as `why` prints
    bool is_merge;       // saved processes are passed on whole
    bool expects_others; // the target may well be a shell or the like, with no Python
    bool tasks;          // --tasks was given; `why` looks at tasks without it
    bool gpu, force;     // ask the driver for a GPU dump; even if that may harm the process
    double timeout;      // in seconds, for each target; 0 for the default
    double duration;     // of --for, in seconds; 0 for one sample
};

/**
 * Parse up to `optind`, for the command argv[0]. With `stops_at_operand`, what follows the first
 * operand is left alone. Returns -1 to go on, or else the exit status.
 */
int options_parse(int argc, char **argv, bool stops_at_operand, struct options *ret);

/** Whether `text` may follow `--guard=`. */
bool options_is_placement(const char *text);

/** Whether each process's report is to be JSON: groups are made from that too. */
static inline bool options_need_json(const struct options *options)
{
    return options->format == FORMAT_JSON || options->group;
}
