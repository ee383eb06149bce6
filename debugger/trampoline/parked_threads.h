/** The parked threads of a stop. Each is read as if it were where it came from. */
#pragma once

#include "debugger/trampoline/parking.h"
#include "jit-reader/wire.h"
#include "unwinder/capture/state/state.h"

struct parked_thread {
    int tid;
    struct registers registers; // at its trampoline
    struct parked line;
    bool shows_line; // its stack starts at the Python frame of that line
};

struct parked_threads {
    VECTOR(struct parked_thread) list; // in the target's arena
};

/** Before a capture: give each parked thread of the target the registers that it came with. */
void parked_threads_find(const struct parking *parking, struct target *target,
                         struct parked_threads *ret);

/** After it: `os.registers` are those at the trampoline again, and the line is on top. */
void parked_threads_apply(struct parked_threads *threads, struct capture *capture);

/** NULL if it is not parked. */
struct parked_thread *parked_threads_get(const struct parked_threads *threads, int tid);

/** From a trampoline to where the thread came from, while no Python frames are in place. */
struct wire_rule parked_threads_rule(const struct parked_thread *thread);
