/**
 * `watch` on a Python variable or attribute. Two debug registers watch the word that holds it, and
 * one that changes if that word moves or its frame returns. A dict may be half changed when either
 * is written, so they then wait for the thread's next instruction, where the value is looked up.
 */
#pragma once

#include "debugger/control/breakpoints/state.h"

enum { REBINDING_REGISTERS = 2 };

/** Find what `text` names in that frame of a thread. `ret` is in `arena`. */
struct error *rebindings_find(struct cpython *py, const struct python_frame *frame, uint64_t state,
                              const char *text, struct arena *arena, struct rebinding **ret);

/** Give each its registers, the highest of `control->plan.available`, or else an obstacle. */
void rebindings_plan(struct control *control);

/** Whether the debug register of that number is one of those. */
bool rebindings_use(const struct control *control, int number);

/** Its word has been written. */
void rebindings_answer(struct control *control, int number);
