/** The Python frames of one thread state. */
#pragma once

#include "unwinder/cpython/code.h"
#include "unwinder/support/text.h"

enum { FRAMES_MAX = 1000000 };

/** From 3.14, a frame keeps flags in the low bits of its references. */
enum { FRAMES_TAG_BITS = 3 };

struct python_frame {
    uint64_t address; // 0 for a compiled coroutine, which has only its code
    const struct code *code;
    int64_t offset; // of its instruction, in bytes
    int line;       // 0 for an instruction that has none
    /** From 3.11, an address in the C frame of the eval loop that runs it; else 0. */
    uint64_t anchor;
    const struct compiled_scope *compiled; // NULL unless it only stands for a call in Cython code
};

struct python_stack {
    VECTOR(struct python_frame) frames; // innermost first
    bool damaged;                       // a frame could not be read, so some are missing
};

struct frames_start {
    uint64_t cframe; // the innermost _PyCFrame, in the versions that have one
    uint64_t frame;  // 0 for the one that the interpreter says is running
};

/** Append the frames that the interpreter's own traceback would show. */
void frames_read(struct cpython *py, uint64_t thread_state, struct frames_start start,
                 struct python_stack *ret);

/** The part of a C stack that has been copied out, so that other code can use its place. */
struct moved_stack {
    uint64_t start, size, copy;
};

/** Append `frame` and its callers, which no thread is running: they are a greenlet's. */
void frames_read_suspended(struct cpython *py, struct arena *arena, uint64_t frame,
                           const struct moved_stack *moved, struct python_stack *ret);

/** Cut a stack whose list had a cycle at the first frame, from `first` on, that comes again. */
void frames_drop_repeats(struct python_stack *stack, size_t first);

/** Fails if `frame` is not the address of a readable frame. */
bool frames_read_one(struct cpython *py, uint64_t frame, struct python_frame *ret);

/** NULL if `frame` is not the address of a readable frame. */
const struct code *frames_code_of(struct cpython *py, uint64_t frame);
/** Whether it is the frame that each call of the eval loop keeps on the C stack, from 3.12. */
bool frames_is_entry(struct cpython *py, uint64_t frame);

/** Each of `files`, without its folder, and of `functions` is as for text_matches_any(). */
static inline bool frames_is_in(const struct python_frame *frame, const char *files,
                                const char *functions)
{
    return text_matches_any(frame->code->name, functions) &&
           text_matches_any(text_basename(frame->code->file), files);
}
