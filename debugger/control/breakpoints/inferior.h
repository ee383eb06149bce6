/** The live process in which Python lines are to be stopped at, and one stopped thread of it. */
#pragma once

#include "debugger/gdb/request.h"
#include "unwinder/capture/state/program.h"
#include "unwinder/cpython/frames.h"
#include "unwinder/cpython/threads.h"

struct inferior {
    struct program *program; // NULL if the debugger has no process on this machine
    struct target *target;
    bool has_other_target; // a core, or a remote process

    // The fields below are of one instant.
    struct arena arena;
    struct cpython py;
    struct target_thread thread;
    struct thread_states states;
};

/** Take the process and the selected thread that a request describes. */
void inferior_open(struct inferior *inferior, struct request *request);

/** The process has run since. Fails unless a stopped thread of it has the registers `frame`. */
bool inferior_resume(struct inferior *inferior, const struct registers *frame);

/** The debugger has gone from the process to its child, which has memory at `address` too. */
bool inferior_follow_fork(struct inferior *inferior, uint64_t address);

static inline bool inferior_runs_python(const struct inferior *inferior)
{
    return inferior->program && inferior->py.state == CPYTHON_RUNNING;
}

/** The address of what the interpreter exports under that name, or 0. */
uint64_t inferior_symbol(struct inferior *inferior, const char *name);

/** The C function behind a built-in of that module, or 0. */
uint64_t inferior_builtin(struct inferior *inferior, const char *module, const char *name);

/** Of the function at whose start the thread is. The first is number 0. */
static inline uint64_t inferior_argument(const struct inferior *inferior, int number)
{
    return inferior->thread.registers.value[inferior->target->arch->argument_registers[number]];
}

/** The interpreter's records of all threads. */
const struct thread_states *inferior_states(struct inferior *inferior);

/** The thread's state; NULL if Python does not know it. */
const struct thread_state *inferior_state(struct inferior *inferior);

/** The thread's Python frames, innermost first. */
struct python_stack inferior_frames(struct inferior *inferior);

/** The same for any thread's state. */
struct python_stack inferior_frames_of(struct cpython *py, uint64_t state);

/** Where a thread state has its innermost frame's address. */
uint64_t inferior_frame_slot(struct inferior *inferior, uint64_t state);

/** The index of the unit that the frame has last recorded, in instructions that start there. */
int inferior_last_unit(struct inferior *inferior, uint64_t frame, uint64_t instructions);
