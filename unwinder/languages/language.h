/** A language that is compiled to native code, and is known by the names of its symbols. */
#pragma once

#include "unwinder/capture/state/state.h"
#include "unwinder/image/lines.h"

struct language {
    /** If the symbol is this language's, fill in the frame's kind, its name and what else is known.
     */
    bool (*recognise)(struct capture *capture, struct module *module, const char *symbol,
                      struct frame *frame);

    // The rest may be NULL.

    /** While the target is held, for a thread that has JIT code: read its frames' values. */
    void (*read_values)(struct capture *capture, struct thread *thread);
    /** After that: set `launcher` for the threads that do another's work. */
    void (*link_threads)(struct capture *capture);
    /** A readable name to give a debugger for the symbol; NULL if it is not this language's. */
    const char *(*name_for_debugger)(struct capture *capture, struct module *module,
                                     const char *symbol);
    /** Name a frame that has no symbol, and whose `entry` is known, if it is this language's. */
    void (*recognise_nameless)(struct capture *capture, struct module *module, struct frame *frame);
    /** Whether the frame only passes calls on, whatever it has called. */
    bool (*is_plumbing)(const struct frame *frame);
    /** Whether the frame needs its lines and inlined calls, though they were not asked for. */
    bool (*needs_lines)(const struct frame *frame);
    /** If the frame is this language's, find its own line from the place that DWARF gives. */
    void (*translate_line)(struct capture *capture, struct module *module,
                           const struct source_position *position, struct frame *frame);
    /** Once the stack has its inlined frames: choose one frame for each call of a function. */
    void (*choose_frames)(struct stack *stack);
};
