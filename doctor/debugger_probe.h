/** A scratch run of a debugger, which shows whether its embedded Python lets it give a backtrace.
 */
#pragma once

#include <stdint.h>

#include "unwinder/support/memory.h"
#include "unwinder/support/scratch_run.h"

#define PROBE_NEEDED_VERSION "it needs gdb 10 or later, or a cuda-gdb based on that"

enum probe_verdict {
    PROBE_SOUND,
    PROBE_NO_PYTHON,
    PROBE_UNKNOWN,        // it was too slow, or is no debugger that we know
    PROBE_DOES_NOT_START, // for a reason other than Python
    PROBE_PYTHON_WARNS,   // its Python is broken, but backtraces work
    PROBE_PYTHON_FATAL,
    PROBE_UNWINDER_FATAL, // the assertion in its Python unwinder
    PROBE_TOO_OLD,
};

/** How to run a debugger. */
struct debugger_command {
    VECTOR(const char *) words;    // the program, and options
    VECTOR(const char *) settings; // "NAME=VALUE" to set, or "NAME" to remove
};

struct probe {
    struct debugger_command command;
    struct scratch_run run;
    char folder[32];
    enum probe_verdict verdict;
    const char *evidence; // the line of its output that says what is wrong, or ""
};

void probe_start(struct arena *arena, const struct debugger_command *command, struct probe *ret);
void probe_finish(struct arena *arena, struct probe *probe, int64_t deadline);

/** Change this process's environment. */
void probe_apply_settings(const struct debugger_command *command);

/** The path of a program, by PATH unless it has a slash; NULL if there is none. */
const char *probe_find_program(struct arena *arena, const char *name);

/** The build of this debugger that has no Python, as a toolkit has beside it; or NULL. */
const char *probe_find_minimal(struct arena *arena, const char *path);
