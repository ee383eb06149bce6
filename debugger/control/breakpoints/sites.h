/** The Python lines and functions that the user has set breakpoints on. */
#pragma once

#include "debugger/control/breakpoints/known_code.h"
#include "debugger/control/breakpoints/stand_ins.h"
#include "unwinder/cpython/eval/eval.h"
#include "unwinder/languages/cython_starts.h"

/** A site in one code object. */
struct binding {
    const struct known_code *code;
    int line;
};

#define SITE_UNCAUGHT "uncaught"
#define SITE_WATCH "watch "

enum { REBINDING_TEXT_SIZE = 400 };

/** What a `watch` follows: see watch/rebindings.h. */
struct rebinding {
    const char *text, *name;
    enum { REBINDING_LOCAL, REBINDING_GLOBAL, REBINDING_ATTRIBUTE } scope;
    uint64_t holder, kind; // a frame and its code, or an object and its type
    uint64_t state;        // of the frame's thread
    uint64_t local_place;  // the word that holds a local, in its frame or its cell
    uint64_t value;
    bool is_growing; // it is unbound only until a longer string is stored
    bool is_armed, has_ended;
    int first_register;
    uint64_t writer,
        writers_slot;   // the frame that is in the middle of a write, or 0; where its thread has it
    bool was_stored;    // that write has changed the value's own word
    uint64_t due_frame; // in which the thread is to stop, or 0
    int due_unit;
    char old_text[REBINDING_TEXT_SIZE], culprit[REBINDING_TEXT_SIZE], news[6 * REBINDING_TEXT_SIZE];
};

struct site {
    const char *file; // as it was typed; NULL for a function
    int line;
    const char *function;
    const char *exception;       // of a py-catch: a class, "" for any, or SITE_UNCAUGHT; else NULL
    bool is_cython;              // by its file
    struct cython_starts starts; // of its line in Cython code
    bool is_watchpoint;
    struct rebinding *rebinding;  // of that, in the process in which it was set; else NULL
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

static inline bool site_has_line(const struct site *site)
{
    return !site->exception && !site->is_watchpoint && !site->is_cython;
}

/** Whether a watcher must look out for its line. */
static inline bool site_is_watched(const struct site *site)
{
    return (site->numbers.count || site->is_goal) && site_has_line(site);
}

/** Whether a breakpoint wants it now. */
static inline bool site_is_active(const struct site *site)
{
    return site_is_watched(site) || (site->is_typed && site_has_line(site));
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
