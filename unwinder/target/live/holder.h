/**
 * A hold that a child process makes for us. Only a tracer's exit frees a thread without stopping
 * it, and only a tracer that stays can finish a write that its stop has cut short. The child does
 * both, even if we are killed. A process that we may not seize is held from this one.
 */
#pragma once

#include <stdio.h>

#include "unwinder/support/error.h"
#include "unwinder/target/live/hold.h"

struct holder {
    struct hold hold; // with a child, a copy of what it has last sent
    pid_t child;      // 0 if there is none to wait for
    FILE *channel;
};

/** Call holder_deinit() even if this fails. */
struct error *holder_start(struct holder *holder, int pid, enum hold_tracer tracer);

// As those of hold.h.
void holder_catch_woken(struct holder *holder);
void holder_release(struct holder *holder);

/** This releases the process, if that has yet to be done. */
void holder_deinit(struct holder *holder);
