/** What the worker knows of the user's Python breakpoints and of the step that is under way. */
#pragma once

#include "debugger/control/breakpoints/listing.h"
#include "debugger/control/breakpoints/sites.h"
#include "debugger/session/session.h"

enum { DEBUG_REGISTERS = 4 };

/** What a condition asks by writing to the mailbox. One for each py-condition follows these. */
enum question {
    QUESTION_WATCH = WIRE_FIRST_QUESTION, // the first watched byte has been touched; and so on
    QUESTION_NEW_CODE = QUESTION_WATCH + DEBUG_REGISTERS, // a module is about to run
    QUESTION_NEW_FUNCTION,                                // types.FunctionType() has been called
    QUESTION_SET_CODE,                                    // a function is being given other code
    QUESTION_MONITOR,                                     // the monitor has called
    QUESTION_NATIVE,                                      // the user's native code has been entered
    QUESTION_FIRST_CALLER,
};

/** In the target's padding. The internal breakpoints' conditions know the words' order. */
struct mailbox {
    uint64_t word; // a question; then whether to stop
    uint64_t watched[DEBUG_REGISTERS];
    uint64_t has_moved; // the thread has been parked
    uint64_t mark;      // tells it from what a new program has there
};

enum step_kind { STEP_NONE, STEP_OVER, STEP_INTO, STEP_OUT };

struct step {
    enum step_kind kind;
    int serial;
    int tid;
    uint64_t ident, state; // the interpreter's for that thread
    size_t depth;          // of the outer frames in which it may end
    uint64_t landing;      // the trampoline at which the debugger expects its end
    bool has_own_landing;  // see landing.h; else a temporary breakpoint is there
    struct place identity; // that the debugger must find there: a function's entry and a CFA
    uint64_t native_set;   // names the file that has the entries of native code; 0 if none
};

/** A py-condition. */
struct caller_filter {
    const char *function; // "" for any
    int number;           // of its breakpoint
    const char *dprintf;  // the command to run in the debugger's stead, or NULL
};

/** See if_conditions.h. */
struct if_condition {
    int number;
    const char *text;
    const struct node *parsed;
    const char *problem; // NULL if it has been parsed
};

struct control {
    struct session *session;
    struct parking *parking;
    struct inferior inferior;
    struct sites sites;
    struct listing listing;                 // of the current request
    VECTOR(struct caller_filter) filters;   // in the arena of `sites`
    VECTOR(struct if_condition) conditions; // likewise
    int last_revived;                       // the number of a breakpoint
    bool is_armed;                          // nothing stands in the way of all breakpoints
    bool may_monitor;
    bool lacks_watchpoints, is_non_stop, keeps_inserted; // by the debugger's settings
    bool has_commands;                                   // a breakpoint has a list of them

    uint64_t mailbox_address; // 0 until the parking is open
    uint64_t reply_address;   // see quiet_reply.h; may be 0
    struct mailbox mailbox;
    struct step step;
    int entered_tid; // whose step has entered native code, which it has not left; or 0
    uint64_t entered_cfa;
    bool must_stop; // the answer to the current question
};
