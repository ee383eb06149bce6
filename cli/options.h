/** The options of dump, why, run and merge. */
#pragma once

#include "report/view.h"
#include "unwinder/target/target.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_DOT, FORMAT_FOLDED };

/** Which processes to read, besides those that are named. A process must pass each test given. */
struct selection_options {
    const char *job, *match, *setting;
    bool children;
};

struct options {
    struct view view;
    struct target_paths paths;
    struct selection_options selection;
    enum format format;
    bool locals, group, redact;
    bool findings_only; // as `why` prints
    double timeout;     // in seconds, for each target; 0 for the default
};

/**
 * Parse up to `optind`. With `stops_at_operand`, what follows the first operand is left alone.
 * Returns -1 to go on, or else the exit status.
 */
int options_parse(int argc, char **argv, bool stops_at_operand, struct options *ret);

/** Whether each process's report is to be JSON: groups are made from that too. */
static inline bool options_need_json(const struct options *options)
{
    return options->format == FORMAT_JSON || options->group;
}
