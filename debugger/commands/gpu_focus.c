#include "debugger/commands/gpu_focus.h"

#include "debugger/commands/py_commands.h"
#include "debugger/gdb/gpu_files.h"
#include "unwinder/support/text.h"

enum { MAX_LEVELS = 1024 };

struct focus {
    struct capture *capture;
    struct request *request;
    uint32_t device;
    struct stack stack;
    VECTOR(size_t) starts; // for each of the debugger's levels, the index of its first frame
    size_t level;          // the selected one
    uint64_t entry;        // of the kernel; 0 if unknown
};

static uint64_t number_in(const char *text)
{
    return strtoull(text + strcspn(text, "0123456789"), NULL, 10);
}

/**
 * The debugger's lines are "#1  0x7f12 in step ...". One that is at the start of a source line has
 * no address, and nor has one that the line before was inlined into.
 */
static void read_frames(struct focus *focus)
{
    struct arena *arena = &focus->request->arena;
    char *rest = request_section(focus->request, "device-frames");
    const char *top = strstr(request_section(focus->request, "device-top"), " 0x");
    size_t start = 0;
    for (char *line; focus->starts.count < MAX_LEVELS && (line = strsep(&rest, "\n"));) {
        if (*line != '#')
            continue;
        line += strspn(line, "#0123456789");
        line += strspn(line, " ");
        bool is_first = !focus->starts.count;
        if (is_first || text_starts_with(line, "0x")) {
            uint64_t pc = strtoull(is_first && top ? top : line, NULL, 16);
            start = focus->stack.frames.count;
            focus->entry = gpu_files_describe(arena, focus->capture, pc - !is_first, &focus->stack);
            for (size_t i = start; i < focus->stack.frames.count; i++)
                focus->stack.frames.items[i].pc = pc;
        } else if (start + 1 < focus->stack.frames.count) {
            start++;
        }
        *vector_push(arena, &focus->starts) = start;
    }
}

static const struct frame *frame_at(const struct focus *focus, size_t level)
{
    return &focus->stack.frames.items[focus->starts.items[level]];
}

/** Any of the dump's stacks in the kernel; NULL if it has none, or if their hosts differ. */
static const struct stack *find_kernel(const struct focus *focus)
{
    const struct stack *found = NULL;
    vector_each (entry, &focus->capture->snapshot->stacks) {
        const struct gpu_thread *gpu = (*entry)->gpu;
        if (!gpu || gpu->device != focus->device || gpu->entry != focus->entry)
            continue;
        if (found && found->gpu->host_tid != gpu->host_tid)
            return NULL;
        found = *entry;
    }
    return found;
}

static void put_hosts(const struct focus *focus, struct buffer *out)
{
    struct capture *capture = focus->capture;
    const struct stack *kernel = gpu_files_read_dump(capture) ? find_kernel(focus) : NULL;
    if (kernel && kernel->launcher) {
        buffer_printf(out, "  %s LWP %d, which is now at:\n",
                      kernel->gpu->host_launched ? "Launched by" : "In a context of",
                      kernel->launcher->tid);
        py_commands_entries(capture, thread_of_stack(kernel->launcher), out);
        return;
    }
    size_t size = out->size;
    vector_each (thread, &capture->threads) {
        if (thread->stack.gpu_call && thread->python.frames.count) {
            buffer_printf(out, "  The launching thread is not known. LWP %d is in ",
                          thread->stack.tid);
            text_append_escaped(out, thread->stack.gpu_call);
            buffer_puts(out, ":\n");
            py_commands_entries(capture, thread, out);
        }
    }
    if (out->size == size && capture->threads.count)
        buffer_puts(out, "  The launching thread is not known: try `thread apply all py-bt`.\n");
}

static void put_traceback(const struct focus *focus, struct buffer *out)
{
    buffer_puts(out, "Traceback (most recent call first):\n");
    for (const struct frame *frame = frame_at(focus, focus->level);
         frame < vector_end(&focus->stack.frames); frame++) {
        buffer_puts(out, "  ");
        py_commands_summary(focus->capture, &(struct py_entry){.kind = ENTRY_GPU, .frame = frame},
                            -1, out);
    }
    put_hosts(focus, out);
}

static void move(const struct focus *focus, bool is_up, struct buffer *out)
{
    size_t level = is_up ? focus->level + 1 : focus->level - 1;
    if (level >= focus->starts.count) {
        buffer_printf(out, "Unable to find %s python frame%s\n", is_up ? "an older" : "a newer",
                      is_up && focus->capture->threads.count ? ": `thread N` selects the host's"
                                                             : "");
        return;
    }
    buffer_printf(&focus->request->reply, "select-frame level %#zx\n", level);
    py_commands_summary(focus->capture,
                        &(struct py_entry){.kind = ENTRY_GPU, .frame = frame_at(focus, level)},
                        (int)level, out);
}

/** A kernel has no Python objects, so its variables are the debugger's to show. */
static void hand_over(const struct focus *focus, bool is_print)
{
    struct request *request = focus->request;
    char *expression = request_section(request, "expression");
    expression[strcspn(expression, "\n")] = '\0';
    request_echo(request, "A kernel has variables only if it was built with nvcc -G, or with "
                          "debug=True in Numba. For the host's, select it with `thread N`.\n");
    if (is_print)
        buffer_printf(&request->reply, "frame apply level %zu -q -c print (%s)\n", focus->level,
                      expression);
    else
        buffer_puts(&request->reply, "info args\ninfo locals\n");
}

bool gpu_focus_answer(struct capture *capture, struct request *request, struct buffer *out)
{
    struct focus focus = {.capture = capture,
                          .request = request,
                          .device = number_in(request_section(request, "device")),
                          .level = number_in(request_section(request, "device-level"))};
    read_frames(&focus);
    if (focus.level >= focus.starts.count)
        return false;
    if (text_starts_with(request->verb, "py-bt"))
        put_traceback(&focus, out);
    else if (text_matches_any(request->verb, "py-up py-down"))
        move(&focus, strcmp(request->verb, "py-up") == 0, out);
    else if (strcmp(request->verb, "py-list") == 0)
        py_commands_list(capture, frame_at(&focus, focus.level), request->argument, out);
    else
        hand_over(&focus, strcmp(request->verb, "py-print") == 0);
    return true;
}
