/** The targets that a command line means. */
#pragma once

#include "cli/arguments/options.h"

/** Why a process is read, if it was not asked for. */
enum following { FOLLOWING_NONE, FOLLOWING_PEER, FOLLOWING_RANK };

struct selected {
    const char *name;
    const char *gpu_dump; // `name` itself, one that goes with it, or NULL
    int pid;              // 0 for a file
    bool is_report;       // the file has saved reports
    bool is_found;        // by a search, and not named: it may have ended since
    struct target *held;  // the process, if it is open already; else NULL
    enum following following;
    struct sleepers *sleepers; // see quiescence.h; may be NULL
};

struct selection {
    struct arena arena;
    VECTOR(struct selected) targets;
};

/** Whether the options find processes by themselves. */
bool selection_searches(const struct selection_options *options);

/** Fails only for a pattern that is not valid. */
struct error *selection_make(const struct selection_options *options, int count, char **names,
                             struct selection *ret);

/** Add a file or, for a folder, the cores and reports under it, in the order of their names. */
void selection_add_files(struct selection *selection, const char *path);

/** Whether a target's name is a pid, and not a file. */
bool selection_is_pid(const char *name);
