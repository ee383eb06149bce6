/** The text of the py-* commands, laid out as CPython's own gdb extension has it. */
#pragma once

#include "debugger/commands/py_stack.h"

/** The entries of `thread`, from the frame `first` outwards. Fails if there are none. */
bool py_commands_traceback(struct capture *capture, const struct thread *thread,
                           const struct frame *first, struct buffer *out);
/** All its entries, with no heading. */
void py_commands_entries(struct capture *capture, const struct thread *thread, struct buffer *out);
/** An entry with its variables and its source line. `level` is the debugger's, or negative. */
void py_commands_summary(struct capture *capture, const struct py_entry *entry, int level,
                         struct buffer *out);
/** `range` is "START", "START,END", or anything else for the lines around the frame's. */
void py_commands_list(const struct capture *capture, const struct frame *frame, const char *range,
                      struct buffer *out);
/** With the variables of those callers that the same call of the eval loop runs. */
void py_commands_locals(struct capture *capture, const struct thread *thread,
                        const struct frame *frame, struct buffer *out);
/** A built-in function or method. */
void py_commands_callable(struct cpython *py, uint64_t object, struct buffer *out);
/** Say why a compiled function's frame has so few variables. */
void py_commands_limit(const struct frame *frame, struct buffer *out);
