/** The text of the py-* commands, laid out as CPython's own gdb extension has it. */
#pragma once

#include "unwinder/capture/state.h"

/** The Python and Numba frames of `thread`, from `first` outwards. Fails if there are none. */
bool py_commands_traceback(const struct capture *capture, const struct thread *thread,
                           const struct frame *first, struct buffer *out);
/** A frame with its variables and its source line. `level` is the debugger's, or negative. */
void py_commands_summary(const struct capture *capture, const struct frame *frame, int level,
                         struct buffer *out);
/** `range` is "START", "START,END", or anything else for the lines around the frame's. */
void py_commands_list(const struct capture *capture, const struct frame *frame, const char *range,
                      struct buffer *out);
void py_commands_locals(struct capture *capture, const struct frame *frame, struct buffer *out);
void py_commands_print(struct capture *capture, const struct frame *frame, const char *name,
                       struct buffer *out);
