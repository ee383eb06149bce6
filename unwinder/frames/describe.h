/** Names and lines for native and JIT frames. Each address is looked up once. */
#pragma once

#include "unwinder/capture/state/state.h"

/** The frame with its kind, function and module, from symbols alone. */
struct frame describe_frame(struct capture *capture, const struct native_frame *native);

enum describe_part { LINES_OF_JIT_CODE, LINES_OF_FILES };

/**
 * Add lines, and frames for inlined calls, as far as the snapshot's options ask. LINES_OF_FILES
 * comes last, and settles the frames' roles.
 */
void describe_lines(struct capture *capture, struct thread *thread, enum describe_part part);
/** The stack that an exported function takes in its main part, or 0 if that is not fixed. */
uint64_t describe_frame_size(struct module *module, const char *name);
/** Where a debugger takes the frame's function to start; 0 if it has no symbol for it. */
uint64_t describe_entry(struct capture *capture, const struct native_frame *native);
/** A jit_namer: the readable name of a symbol that a language knows. The context is a capture. */
const char *describe_symbol(struct module *module, const char *symbol, void *capture);
