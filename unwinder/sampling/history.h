/** Adding up the samples of a live process, to a `struct motion` for each of its threads. */
#pragma once

#include "unwinder/sampling/sample.h"
#include "unwinder/waits/processes/busy_tree.h"

/** A zeroed history has had no sample. */
struct history {
    struct arena arena;
    struct address_map threads; // by tid
    struct sample *present;     // of the present capture's threads, in its arena
    unsigned samples;           // the first is not counted, as it only sets the start
    int64_t start;              // in milliseconds; 0 before the first sample
    size_t wired_sleepers, wired_others;
    struct busy_trees trees;
};

/** For `capture_options.while_held`. The context is a history. */
void history_sample(struct capture *capture, void *context);

/** Add a capture taken with history_sample(). `place_of` picks a stack's telling frame. */
void history_add(struct history *history, struct capture *capture,
                 const struct frame *(*place_of)(const struct stack *stack));

/** Set `motion` in the stacks of the last capture that was added. */
void history_conclude(const struct history *history, struct capture *capture, double seconds);

void history_deinit(struct history *history);
