/** Which frames the brief view drops. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Set each frame's role. A thread's innermost frame is always shown. */
void plumbing_mark(const struct capture *capture, struct thread *thread);
/** Then, once the stack has its inlined frames, mark what can be told only with those. */
void plumbing_mark_inlined(struct stack *stack);

/** Whether the file holds CPython and nothing else, as a program that embeds it does not. */
bool plumbing_is_interpreter_alone(const struct module *module);
