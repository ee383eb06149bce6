/**
 * The breakpoints that we set for ourselves. Most have a condition that asks the worker, through
 * the mailbox, and is false: so the debugger goes on at once, and says nothing.
 */
#pragma once

#include <inttypes.h>

#include "debugger/control/breakpoints/state.h"

/** The source file that a set of native entries is known by. It takes a number. */
#define HELPER_SET_FORMAT "python-step-%" PRIx64

enum helper {
    HELPER_WATCH, // one for each debug register
    HELPER_NEW_CODE = DEBUG_REGISTERS,
    HELPER_NEW_FUNCTION,
    HELPER_SET_CODE,
    HELPER_MONITOR,
    HELPER_NATIVE,
    HELPER_LANDING, // ends a step that did not start at a berth
    HELPER_START,   // stops when the interpreter has started
    HELPER_EXEC,    // and this when the process has become another program
    HELPER_COUNT,
};

/** For each helper: 0 if it is not wanted; else its address, or any number if it has none. */
struct helper_places {
    uint64_t of[HELPER_COUNT];
};

static inline enum question helper_question(enum helper helper)
{
    return QUESTION_WATCH + (int)helper;
}

/** HELPER_COUNT for a breakpoint of the user's. */
enum helper helpers_identify(const struct listed *listed);

/** Make the reply set and delete helpers, so that the debugger has just these. */
void helpers_set(struct control *control, struct request *request, struct helper_places wanted);

/** The same, but only delete those of these kinds. `kinds` has a bit for each. */
void helpers_delete(struct control *control, struct request *request, unsigned kinds);
/**
 * At a stop the debugger takes its watchpoints out, but leaves them in the processor until it next
 * resumes. If it were killed meanwhile, the process would die of their trap.
 */
void helpers_clear_registers(const struct control *control, struct request *request);
