/** Generators, coroutines and async generators. */
#pragma once

#include "unwinder/cpython/frames.h"

enum generator_state { GENERATOR_NEW, GENERATOR_SUSPENDED, GENERATOR_RUNNING, GENERATOR_FINISHED };

struct generator {
    enum generator_state state;
    struct python_frame frame; // zero if it has finished
    uint64_t awaited;          // what it is suspended on, by `await` or `yield from`; else 0
};

/** For a frame whose code is a generator's. */
enum generator_state generator_state_of_frame(struct cpython *py, uint64_t frame);

/** Fails if `object` is none of those, or is damaged. */
bool generator_read(struct cpython *py, uint64_t object, struct generator *ret);

/**
 * Append the frames of a coroutine and of all that it awaits in turn, innermost first. One that
 * runs has the rest of its chain on a thread's stack, so only its own frame is added. Returns the
 * coroutine's state; what has no frame to read counts as suspended.
 */
enum generator_state generator_read_chain(struct cpython *py, struct arena *arena,
                                          uint64_t coroutine, struct python_stack *ret);
