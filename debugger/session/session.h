/** What the worker remembers of its debugger from one request to the next. */
#pragma once

#include "debugger/frames/splice/known_objfiles.h"
#include "debugger/gdb/request.h"
#include "debugger/session/virtual_frames.h"
#include "debugger/symfile/numba_file.h"
#include "debugger/trampoline/parked_threads.h"
#include "jit-reader/wire.h"
#include "unwinder/capture/state/state.h"

enum stack_view { VIEW_FULL, VIEW_BRIEF, VIEW_OFF };

/** A JIT object, or names for the driver's functions, that we gave to the debugger as a file. */
struct added_object {
    int inferior; // 0 for a free slot
    uint64_t start, end, hash;
    int pid;                 // that the names are for; 0 for a JIT object
    bool is_leaving;         // the debugger has its file until it has run this reply
    bool is_static_data;     // see static_data.h
    bool has_rows;           // see control/breakpoints/rows_file.h
    bool is_lent;            // to a pending breakpoint, for a moment
    struct numba_file numba; // all zero unless the file describes one Numba function
};

/** What the debugger has been told, and could not be told again. It has no pointers. */
struct session_record {
    enum stack_view view;
    int debugger_version;
    bool has_greeted, has_lost_request;
    bool has_doubted; // the values in optimised Numba code
    bool has_nameless_loops;
    bool may_monitor;     // the user has given leave
    bool forbids_monitor; // the user has refused it
    bool has_told_of_child, has_told_of_monitor;
    bool steps_everywhere;              // `just-my-code` is off
    bool prints_mi;                     // on its standard output
    bool has_new_ui;                    // whose input the module does not see
    bool is_eager;                      // as in the last request
    bool is_adapter;                    // the debugger speaks DAP
    uint64_t virtual_size;              // of the virtual addresses that symbol files have used up
    uint64_t result_count, watch_count; // of the names that results.c has used up
    struct parking parking;
    struct added_object added[SLOT_END - SLOT_FIRST_OBJECT];
};

struct session {
    struct arena arena;
    struct session_record record;

    struct parking *parking;      // of the current inferior
    struct program *program;      // may be NULL
    struct capture *capture;      // of the last stop that was shown; may be NULL
    char *failure;                // why there is none; may be NULL
    char *core_key;               // what it was made from, if that was a core
    struct parked_threads parked; // of that capture
    struct known_objfiles objfiles;
    struct virtual_frames frames;
    bool uses_overlay;
    bool hides_addresses;   // `set print address off`
    bool may_unload_frames; // at this stop, nothing of the debugger's needs their old symbol files
    struct address_map warned;           // hashes of the warnings that were printed
    struct address_map driver_functions; // those that have been named, by address

    // The values of these are texts, or "" in a mere set.
    struct address_map offered; // hashes of the JIT objects that the debugger found by itself
    struct address_map dropped; // and of those that it was spared
    struct address_map taken_names, breakpoint_names; // by hash
    struct address_map thread_names;                  // those that the debugger was given, by tid
    struct address_map loop_owners; // the symbol of each prange loop's function, by hash
};

// Each request has a function that writes its reply.

/** The script's first part has been sourced, in a debugger that has no target yet. */
void start_handle_greeting(struct session *session, struct request *request);

/** The rest of it has. */
void start_handle(struct session *session, struct request *request);
/** The user is opening another terminal for an interpreter. */
void start_handle_new_ui(struct session *session, struct request *request);
/** An attach has stopped the target. */
void start_handle_attach(struct session *session, struct request *request);
/** Take a snapshot of this stop, and splice its Python frames in. */
void show_handle(struct session *session, struct request *request);
/** The same for a stop that the script has not described. `frame` is its innermost one. */
void show_handle_fast_stop(struct session *session, const struct registers *frame,
                           struct request *request);
/** The frames have been taken away, and the target may run. */
void show_handle_hiding(struct session *session);
/** After that, there may be many symbols of ours to drop. */
void show_handle_unload(struct session *session, struct request *request);
/** Make the reply load the overlay for a core that the debugger has yet to open. */
void show_early_overlay(struct session *session, struct request *request, const char *core);
/** Have the captions whole, or cut short. */
void show_handle_captions(struct session *session, struct request *request);
void query_handle_view(struct session *session, struct request *request);
void query_handle_status(struct session *session, struct request *request);
void query_handle_why(struct session *session, struct request *request);
/** Any of the py-* commands. */
void query_handle_python(struct session *session, struct request *request);
/** The user has set breakpoints, which may name Numba functions. */
void objects_handle_breakpoints(struct session *session, struct request *request);
/**
 * The debugger has found a JIT object. Sends its functions, if the module is to take it. Returns
 * whether the debugger is to do without it.
 */
bool objects_handle_offer(struct session *session, const struct buffer *image);
