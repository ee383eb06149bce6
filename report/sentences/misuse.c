#include "report/sentences/misuse.h"

#include <inttypes.h>

#include "analysis/place.h"
#include "report/sentences/phrases.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

static void tell_block(const struct misuse *misuse, uint64_t width, struct buffer *out)
{
    int64_t past = misuse->offset - (int64_t)misuse->size;
    if (misuse->offset < 0)
        buffer_printf(out, "%" PRId64 " byte%s before the start of", -misuse->offset,
                      misuse->offset == -1 ? "" : "s");
    else if (past > 0)
        buffer_printf(out, "%" PRId64 " byte%s past the end of", past, past == 1 ? "" : "s");
    else if (!past)
        buffer_puts(out, "just past the end of");
    else if (misuse->kind == MISUSE_GUARD_PAGE || past + (int64_t)width > 0)
        buffer_puts(out, "across the end of");
    else
        buffer_printf(out, "at offset %" PRId64 " of", misuse->offset);
    buffer_printf(out, " a %sblock of %" PRIu64 " bytes", misuse->freed_by ? "freed " : "",
                  misuse->size);
}

static void tell_bad_index(const struct misuse *misuse, struct buffer *out)
{
    const struct bad_index *bad = &misuse->index;
    buffer_printf(out, "Index %" PRId64 " is out of bounds for ", bad->index);
    if (bad->axis >= 0)
        buffer_printf(out, "axis %" PRId64 " of ", bad->axis);
    buffer_printf(out, misuse->holder ? "`%s`" : "%s", misuse->holder ?: "an array");
    vector_each (length, &bad->shape)
        buffer_printf(out, "%s%" PRId64, length == bad->shape.items ? ", whose shape is (" : ", ",
                      *length);
    if (bad->shape.count)
        buffer_puts(out, bad->shape.count == 1 ? ",)" : ")");
    else
        buffer_printf(out, ", with a length of %" PRId64, bad->length);
}

static const struct frame *native_frame_of(const struct stack *stack, const struct frame *frame)
{
    static const char runtimes[] =
        SOURCE_PATH_LIBC " libstdc++* libffi* python* libpython* pyframes-*";
    for (; frame < vector_end(&stack->frames) && !frame_is_high_level(frame); frame++) {
        bool is_header = frame->file && (strstr(frame->file, "/include/python") ||
                                         strstr(frame->file, "/include/c++/"));
        if (frame->role == ROLE_SHOWN && frame->function && !is_header && frame->module &&
            !strstr(frame->module, "/lib-dynload/") &&
            !text_matches_any(text_basename(frame->module), runtimes))
            return frame;
    }
    return NULL;
}

void misuse_tell(const struct fault *fault, struct buffer *out)
{
    const struct misuse *misuse = fault->misuse;
    const struct access *access =
        fault->trap && fault->trap->kind == TRAP_ACCESS ? &fault->trap->access : NULL;
    if (misuse->kind == MISUSE_BAD_INDEX) {
        tell_bad_index(misuse, out);
    } else if (misuse->kind == MISUSE_FREED_OBJECT) {
        buffer_printf(out, "A Python %s was used after it was freed", misuse->type ?: "object");
    } else if (misuse->kind == MISUSE_DOUBLE_FREE) {
        buffer_printf(out, "A block of %" PRIu64 " bytes was freed again", misuse->size);
    } else {
        if (misuse->kind == MISUSE_DEAD_CANARY)
            buffer_puts(out, "Something has written ");
        else if (misuse->kind == MISUSE_INNER_FREE)
            buffer_puts(out, "free() was given a pointer ");
        else if (access && access->size)
            buffer_printf(out, "%zu-byte %s ", access->size, access->writes ? "write" : "read");
        else
            buffer_puts(out, "An access ");
        tell_block(misuse, access ? access->size : 0, out);
    }
    const struct frame *native =
        misuse->kind == MISUSE_DEAD_CANARY ? NULL : native_frame_of(fault->stack, fault->frame);
    if (native) {
        buffer_puts(out, ", in ");
        phrases_place(native, out);
    }
    if (misuse->kind == MISUSE_DEAD_CANARY)
        buffer_printf(out, ". That was found %s, so the line shown is not the writer",
                      misuse->is_at_exit ? "at exit" : "as the block was freed");
}

static void tell_trace(const struct stack *stack, struct buffer *out)
{
    const struct frame *native = native_frame_of(stack, stack->frames.items),
                       *user = place_of_user(stack, NULL);
    // That NumPy allocates an array is no news.
    native = native && source_path_is_in_library(native->module) ? NULL : native;
    buffer_puts(out, " in ");
    phrases_place(native ? native : user ? user : stack->frames.items, out);
    if (native && user) {
        buffer_puts(out, ", called from ");
        phrases_place(user, out);
    }
}

void misuse_tell_allocation(const struct fault *fault, struct buffer *out)
{
    const struct misuse *misuse = fault->misuse;
    if (!misuse)
        return;
    if (misuse->holder_frame)
        buffer_printf(out, "The block is held by `%s` in %s%s", misuse->holder,
                      misuse->holder_frame->function,
                      misuse->allocated_by ? ", and was allocated" : "");
    else if (misuse->allocated_by)
        buffer_puts(out, "It was allocated");
    if (misuse->allocated_by)
        tell_trace(misuse->allocated_by, out);
}

void misuse_tell_release(const struct fault *fault, struct buffer *out)
{
    if (!fault->misuse || !fault->misuse->freed_by)
        return;
    buffer_puts(out,
                fault->misuse->kind == MISUSE_DOUBLE_FREE ? "It was first freed" : "It was freed");
    tell_trace(fault->misuse->freed_by, out);
}

void misuse_advise(const struct fault *fault, struct buffer *out)
{
    const struct misuse *misuse = fault->misuse;
    bool is_canary = misuse && misuse->kind == MISUSE_DEAD_CANARY;
    bool is_index = fault->cause == CAUSE_BAD_ADDRESS && fault->frame->kind == FRAME_NUMBA;
    if (misuse ? !is_canary
               : fault->cause != CAUSE_HEAP_CORRUPTION && fault->cause != CAUSE_FREED_OBJECT &&
                     !is_index)
        return;
    if (!is_canary && !is_index && fault->freeing)
        buffer_printf(out, "A %s was being freed. ", fault->freeing);
    if (!is_canary && !is_index)
        buffer_puts(out, "The bad write or free came earlier, so this line is probably innocent. ");
    if (is_canary ? !misuse->can_be_placed : fault->is_guarded) {
        buffer_puts(out, "The guard cannot see it; valgrind, with PYTHONMALLOC=malloc, may");
        return;
    }
    buffer_printf(out, "To catch %s, run `pyframes run --guard", is_index ? "a bad index" : "it");
    if (is_canary)
        buffer_printf(out, "=%s:%" PRIu64 ":%" PRId32, misuse->offset < 0 ? "start" : "end",
                      misuse->size, misuse->site);
    buffer_puts(out, " --");
    AUTO_ARENA struct arena arena = {0};
    vector_each (word, fault->command)
        buffer_printf(out, " %s", text_shell_word(&arena, *word));
    buffer_puts(out, fault->command->count ? "`" : " COMMAND`");
}
