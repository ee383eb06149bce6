/**
 * The breakpoints that we set for ourselves. Most have a condition that asks the worker, through
 * the mailbox, and is false: so the debugger goes on at once, and says nothing.
 */
#pragma once

#include <inttypes.h>

#include "debugger/control/breakpoints/state.h"

/** The source file that a set of native entries is known by. It takes a number. */
#define INTERNAL_SET_FORMAT "python-step-%" PRIx64
/** Likewise for the other places. In assembly, the debugger moves no breakpoint past a prologue. */
#define INTERNAL_PLACES_FORMAT "python-places-%" PRIx64 ".s"

enum internal_breakpoint {
    INTERNAL_WATCH, // one for each debug register
    INTERNAL_NEW_CODE = DEBUG_REGISTERS,
    INTERNAL_NEW_FUNCTION,
    INTERNAL_SET_CODE,
    INTERNAL_MONITOR,
    INTERNAL_NATIVE,
    INTERNAL_RETURN,
    INTERNAL_RAISE,
    INTERNAL_EXCEPTHOOK,
    INTERNAL_MATCH,
    INTERNAL_CYTHON, // any number of them
    INTERNAL_EXTENSION,
    INTERNAL_FORK,
    INTERNAL_STORE, // one for each debug register
    INTERNAL_LANDING =
        INTERNAL_STORE + DEBUG_REGISTERS, // ends a step that did not start at a trampoline
    // The rest serve all processes.
    INTERNAL_START, // stops when the interpreter has started
    INTERNAL_EXEC,  // and this when the process has become another program
    INTERNAL_CHILD, // and this in a fork that the debugger keeps
    INTERNAL_COUNT,
};

/** For each internal breakpoint: 0 if unwanted; else its address, or any number. */
struct internal_places {
    uint64_t of[INTERNAL_COUNT];
};

static inline enum question internal_breakpoint_question(enum internal_breakpoint internal)
{
    return QUESTION_WATCH + (int)internal;
}

/** INTERNAL_COUNT for a breakpoint of the user's. */
enum internal_breakpoint internal_breakpoints_identify(const struct listed *listed);

/** Make the reply set and delete internal breakpoints, so that the debugger has just these. */
void internal_breakpoints_set(struct control *control, struct request *request,
                              struct internal_places wanted);

/** The same, but only delete those of these kinds. `kinds` has a bit for each. */
void internal_breakpoints_delete(struct control *control, struct request *request, unsigned kinds);
bool internal_breakpoints_have_watchpoint(const struct control *control);
