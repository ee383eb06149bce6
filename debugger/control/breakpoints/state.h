/** What the worker knows of the user's Python breakpoints and of the step that is under way. */
#pragma once

#include "debugger/control/breakpoints/listing.h"
#include "debugger/control/breakpoints/sites.h"
#include "debugger/session/session.h"
#include "unwinder/cpython/exceptions.h"

enum { DEBUG_REGISTERS = 4 };

/** A set of inferiors is a long, with a bit for each. */
enum { INFERIOR_BITS = 64 };

/** What a condition asks by writing to the mailbox. One for each py-condition follows these. */
enum question {
    QUESTION_WATCH = WIRE_FIRST_QUESTION, // the first watched byte has been touched; and so on
    QUESTION_NEW_CODE = QUESTION_WATCH + DEBUG_REGISTERS, // a module is about to run
    QUESTION_NEW_FUNCTION,                                // types.FunctionType() has been called
    QUESTION_SET_CODE,                                    // a function is being given other code
    QUESTION_MONITOR,                                     // the monitor has called
    QUESTION_NATIVE,                                      // the user's native code has been entered
    QUESTION_RETURN,                                      // a callback has returned to it
    QUESTION_RAISE,                                       // an exception has come to a frame
    QUESTION_EXCEPTHOOK,                                  // one is about to be printed
    QUESTION_MATCH,     // one's class is being tested, as at the end of a task or the program
    QUESTION_CYTHON,    // a line of Cython code starts
    QUESTION_EXTENSION, // an extension module has been loaded
    QUESTION_FORK,      // fork() has been called
    QUESTION_STORE,     // the first watched word has been written; and so on
    QUESTION_LOGPOINT = QUESTION_STORE + DEBUG_REGISTERS, // see gdbinit/adapter.gdb
    QUESTION_FIRST_CALLER,
};

/** What the debugger is to do. After ANSWER_GO_ON it stops, runs our hooks, and resumes. */
enum answer { ANSWER_NONE, ANSWER_STOP, ANSWER_GO_ON };

/** In the target's padding. The internal breakpoints' conditions know the words' order. */
struct mailbox {
    uint64_t word; // a question; then whether to stop
    uint64_t watched[DEBUG_REGISTERS];
    uint64_t has_moved; // the thread has been parked
    uint64_t goes_on;   // after that stop
    uint64_t mark;      // tells it from what a new program has there
};

enum step_kind { STEP_NONE, STEP_OVER, STEP_INTO, STEP_OUT };

/** A `least_line` with which a step ends only once its frame has. */
enum { STEP_NO_LINE = INT32_MAX };

struct step {
    enum step_kind kind;
    int serial;
    int tid;
    uint64_t ident, state; // the interpreter's for that thread
    size_t depth;          // of the outer frames in which it may end
    uint64_t frame; // in which it began; for a STEP_OUT from native code, in which it is to end
    uint64_t first_frame, first_code; // as they were when it began
    int least_line;        // it does not end at an earlier line of that frame, while that lasts
    int first_least_line;  // as that was when it began
    bool ends_within_line; // at the next instruction of one of its frames, as a call has returned
    bool has_raised;       // an exception has come to that frame
    bool is_in_task;
    unsigned passes;            // the kinds of code that it does not end in: see own_code.h
    struct site *goal;          // of an `until` or an `advance`; may be NULL
    bool takes_any_frame;       // at the goal
    struct place native_caller; // the user's native code to which a STEP_OUT returns; may be 0
    uint64_t landing;           // the trampoline at which the debugger expects its end
    bool has_own_landing;       // see landing.h; else a temporary breakpoint is there
    struct place identity;      // that the debugger must find there: a function's entry and a CFA
    uint64_t native_set;        // names the file that has the entries of native code; 0 if none
};

/** A place at which a thread may stop: see arrival.h. */
struct arrival {
    uint64_t frame;
    const struct known_code *code; // NULL in native code
    int unit;
    bool starts_call;
    bool skips_breakpoints; // they have had their turn
    bool ends_step;
    int call_size; // of the call before `unit`, if the monitor has hidden that instruction; or 0

    // In Cython code, `frame` is PARKED_IN_CYTHON and `unit` is the line.
    uint64_t address;
    const struct python_frame *scope; // may be NULL

    // With an exception, no line has started.
    const struct raised *raised; // may be NULL
    bool is_first_raise, is_uncaught;
    uint64_t traceback; // that `frame` is in, if it has ended
    const char *news;
};

struct watched_unit {
    const struct known_code *code;
    int unit;
};

/** What the debug registers are used for. */
struct register_plan {
    int available; // those that the user's own watchpoints leave
    int step_needs;
    struct watched_unit units[DEBUG_REGISTERS];
    size_t count;
};

/** See cython_stops.h. */
struct cython_state {
    struct address_map searched; // modules, for each site
    VECTOR(uint64_t) wanted;     // the addresses of its internal breakpoints
    VECTOR(struct place) parked; // where threads have been, to which their ways back lead
    // Of a step.
    int serial;
    struct cython_starts steps;
    uint64_t cfa;
    int depth, line, least_line;
    bool has_entered, is_same_frame;
};

struct monitor_state {
    uint64_t loader_address;
    bool is_installed;
    bool is_coming; // the interpreter has yet to run the loader
    bool has_audit_hook, has_failed, has_other_interpreter; // each is told once
    uint64_t plan_hash;                                     // of what it was last told to follow
};

/** See if_conditions.h. */
struct if_condition {
    int number;
    const char *text;
    const struct node *parsed;
    const char *problem; // NULL if it has been parsed
};

/** Of one process: see processes.h. */
struct control {
    struct session *session;
    int number, index;       // of the debugger's inferior; among our processes
    struct parking *parking; // the first process has the session's, which outlasts the worker
    struct parking own_parking;
    struct inferior inferior;
    struct sites sites;
    struct listing listing;                 // of the current request
    VECTOR(struct if_condition) conditions; // in the arena of `sites`
    int last_revived;                       // the number of a breakpoint
    bool is_armed;                          // nothing stands in the way of all breakpoints
    bool has_started;                       // the interpreter is ready for them
    bool is_running, has_followed_fork;
    bool was_launched;       // by the debugger
    bool is_going_on;        // from a stop of our own
    bool is_at_start;        // and that is at the first instruction of PyEval_EvalCode()
    bool cannot_call;        // the debugger has failed to call a function of the process
    bool may_choose_monitor; // with no leave given
    bool has_chosen_monitor;
    bool awaits_monitor; // that has been chosen, and watchpoints serve until it has come
    bool lacks_watchpoints, is_non_stop, keeps_inserted, keeps_children,
        follows_child; // by the debugger's settings
    bool has_commands; // a breakpoint has a list of them
    bool has_displays;
    bool has_watchpoints; // among the internal breakpoints
    enum answer answer;   // to the current question
    bool must_land;       // a step of the debugger's own has come to a Python breakpoint

    uint64_t selected_pc;     // when the user last typed a location
    uint64_t mailbox_address; // 0 until the parking is open
    uint64_t reply_address;   // see quiet_reply.h; may be 0
    struct mailbox mailbox;
    struct register_plan plan;
    struct monitor_state monitor;
    struct cython_state cython;
    struct {
        bool has_trampolines, is_filled;
        uint64_t places; // names the file that has the internal breakpoints' addresses; or 0
        uint64_t places_hash, entries_hash;
    } rows; // what the loaded files are for
    struct step step;
    uint64_t entered_cfa;
    int entered_tid; // whose step has entered native code, which it has not left; or 0
    int ended_tid; // that has stopped after its last line of the user's, and has not gone on; or 0
    uint64_t ended_mark; // the mailbox's, once an exception has been seen to end that program
    char *news;          // lines to print if the thread stops where it was last parked; may be NULL
};

static inline bool control_may_monitor(const struct control *control)
{
    return control->session->record.may_monitor || control->has_chosen_monitor;
}

/** A byte that nothing touches. An exec clears the debug registers, and gdb sets them again only if
 * one differs, so this does. */
static inline uint64_t control_spare_address(const struct control *control)
{
    return control->mailbox_address + offsetof(struct mailbox, mark) +
           control->mailbox.mark % sizeof(control->mailbox.mark);
}
