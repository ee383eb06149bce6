/** The part of call_waits.h for calls on descriptors and paths. */
#pragma once

#include "unwinder/snapshot/wait.h"
#include "unwinder/target/blocked_call.h"
#include "unwinder/waits/processes/wait_clues.h"

/** One thread's call, and what is made of it. */
struct call_reading {
    struct target *target;
    struct arena *arena;
    struct mounts *mounts; // NULL unless the target is a local process
    struct blocked_call call;
    bool is_uninterruptible;

    struct wait_record wait;
    struct wait_clues clues;
};

/** `wait.kind` stays WAIT_NONE if the call is on nothing that is known. */
void descriptor_waits_read(struct call_reading *reading);
/** For a wait on the process that descriptor `number` stands for. */
void descriptor_waits_read_process(struct call_reading *reading, int number);

bool descriptor_waits_is_poll(enum call_kind kind);
bool descriptor_waits_poll_has_timeout(const struct blocked_call *call);
