/** The Python lines and functions that the user has set breakpoints on. */
#pragma once

#include "debugger/control/breakpoints/known_code.h"
#include "debugger/control/breakpoints/stand_ins.h"
#include "unwinder/cpython/eval/eval.h"

/** A site in one code object. */
struct binding {
    const struct known_code *code;
    int line;
};

#define SITE_UNCAUGHT "uncaught"

struct site {
    const char *file; // as it was typed; NULL for a function
    int line;
    const char *function;
    const char *exception;        // of a py-catch: a class, "" for any, or SITE_UNCAUGHT; else NULL
    const char *symbol;           // NULL unless py-break has made it
    const struct node *condition; // of the py-break; may be NULL

    uint64_t address;    // that the debugger has for it: a trampoline, or a virtual one; else 0
    uint64_t trampoline; // that it has had in this process; else 0
    int row_line;        // at which the debugger has it
    bool is_typed;       // a breakpoint on it is about to be made
    bool is_goal;        // of the step that is under way
    bool is_listed;      // the debugger has a breakpoint on it
    VECTOR(int) numbers; // of those that are enabled

    struct stand_ins needed;         // by the conditions that the debugger has for it
    const struct stand_ins *offered; // by its row

    bool is_native;         // one of those is also in compiled code, such as Numba's
    bool is_left_to_native; // so in this process it has no row

    bool is_sought;         // among the code that was already there
    bool has_file;          // some code of its file is known
    int bound_line;         // the first at or after `line` that has code; 0 if that is not known
    const char *bound_file; // in which that is so
    VECTOR(struct binding) bindings;
    bool was_bound;
    const char *obstacle; // to arming it; NULL if it is armed
    uint64_t told;        // a hash of what the user last heard of it
};

struct sites {
    struct arena arena;
    VECTOR(struct site *) list;
    struct known_codes codes;
};

/** For a location of the debugger's own commands. NULL if it is not Python's. */
struct site *sites_add_location(struct sites *sites, const char *location);
/** The debugger has, or is about to get, this condition for the site. */
void sites_note_condition(struct sites *sites, struct site *site, const char *condition);
/** For the argument of py-break. */
struct error *sites_add_argument(struct sites *sites, const char *argument, struct site **ret);

/** Whether a watcher must look out for its line. */
static inline bool site_is_watched(const struct site *site)
{
    return (site->numbers.count || site->is_goal) && !site->exception;
}

/** Whether a breakpoint wants it now. */
static inline bool site_is_active(const struct site *site)
{
    return site_is_watched(site) || (site->is_typed && !site->exception);
}

bool sites_have_trampoline(const struct sites *sites, uint64_t address);

/** Look through the process for the code of those that are new. Says why some may be missed, or
 * gives NULL. */
const char *sites_seek(struct sites *sites, struct inferior *inferior);
/** Note that the code is about to run. Returns whether a site's bindings may have changed. */
bool sites_note_code(struct sites *sites, struct inferior *inferior, uint64_t code);
/** Make the bindings anew, from the known code that is still alive. */
void sites_bind(struct sites *sites, struct inferior *inferior);
/** The process has gone. */
void sites_unbind(struct sites *sites);

/** With or without a process. */
bool sites_read_source(const struct inferior *inferior, const char *file, struct buffer *ret);

/** The site's line or, if its source has no code there, the next that has. */
int sites_first_code_line(const struct site *site, const struct inferior *inferior);
