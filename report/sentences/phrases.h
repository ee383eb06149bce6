/** The phrases that sentences and titles share. They hold the target's text, not yet escaped. */
#pragma once

#include "analysis/fault.h"
#include "unwinder/support/buffer.h"

const char *phrases_cause_name(enum fault_cause cause);
/** "SIGSEGV"; in `arena` for a signal that has no name. */
const char *phrases_signal_name(struct arena *arena, int number);

/** "main at sim.py:15", or "sim.scatter, defined at sim.py:9". */
void phrases_place(const struct frame *frame, struct buffer *out);
/** "7 (audit)". */
void phrases_thread(const struct stack *thread, struct buffer *out);
/** "thread 7 (audit)", "task `fetch`" or "a greenlet". */
void phrases_stack(const struct stack *stack, struct buffer *out);
/** The same, to start a sentence. */
void phrases_subject(const struct stack *stack, struct buffer *out);
/** `before`, and the user's own place in the stack; nothing if it has none. */
void phrases_user_place(const struct stack *stack, const char *before, struct buffer *out);
/** "block (1, 0, 0), thread (5, 0, 0)". */
void phrases_gpu_thread(const struct gpu_thread *thread, struct buffer *out);

// The phrases below are in wait.c.
/** ", on group 1, with shape (4,) and dtype float32", less what is NULL. */
void phrases_collective(const struct collective *collective, struct buffer *out);
/** "the lock `journal`". */
void phrases_object(const struct wait_record *wait, const char *type, struct buffer *out);
/** "the lock `journal`, held by thread 7 (audit)". */
void phrases_wait(const struct wait_record *wait, struct buffer *out);
