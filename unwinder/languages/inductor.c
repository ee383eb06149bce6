#include "unwinder/languages/inductor.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/source_path.h"
#include "unwinder/target/files.h"

enum { MAX_FILE_SIZE = 64 << 20, MAX_MARKS = 1 << 20, MAX_CALLS = 64 };

/** From this line of the generated code on, Inductor was compiling that operation of the model. */
struct mark {
    int64_t line;
    const char *traceback; // in the form that Python prints; may be NULL
};

/** A frame of generated code, with the last two marks before its line and the first after. */
struct inductor_call {
    const struct python_frame *frame;
    struct mark earlier, last, next;
    struct inductor_call *other;
};

static bool read_marks(struct cpython *py, struct inductor_call *call)
{
    uint64_t cache =
        dict_lookup(py, threads_module_globals(py, "torch._inductor.codecache"), "PyCodeCache");
    uint64_t map =
        dict_lookup(py, dict_class_attribute(py, cache, "linemaps"), call->frame->code->file);
    uint64_t columns, lines, texts, width, count, text_count;
    if (!object_items(py, map, &columns, &width) || width != 2 ||
        !object_items(py, target_pointer(py->target, columns), &lines, &count) ||
        !object_items(py, target_pointer(py->target, columns + 8), &texts, &text_count) ||
        count != text_count || count > MAX_MARKS)
        return false;
    uint64_t before = 0;
    for (int64_t line; before < count &&
                       object_integer(py, target_pointer(py->target, lines + 8 * before), &line);
         before++) {
        if (line > call->frame->line) {
            call->next.line = line;
            break;
        }
        call->earlier.line = call->last.line;
        call->last.line = line;
    }
    if (before)
        call->last.traceback =
            object_text(py, target_pointer(py->target, texts + 8 * (before - 1)));
    if (before > 1)
        call->earlier.traceback =
            object_text(py, target_pointer(py->target, texts + 8 * (before - 2)));
    return before;
}

void inductor_read(struct capture *capture)
{
    size_t count = 0;
    vector_each (thread, &capture->threads) {
        vector_each (frame, &thread->python.frames) {
            struct inductor_call call = {.frame = frame, .other = capture->inductor_calls};
            if (strchr("cp", *frame->code->name) &&
                text_matches_any(frame->code->name, "call partition_*") && count++ < MAX_CALLS &&
                read_marks(&capture->python, &call))
                capture->inductor_calls = arena_copy(capture->arena, &call, sizeof(call));
        }
    }
}

static bool launches_kernel(const char *line)
{
    line += strspn(line, " ");
    return *line != '#' && (text_starts_with(line, "cpp_") || strstr(line, "extern_kernels.") ||
                            strstr(line, "torch.ops.") || strstr(line, ".run("));
}

/** The innermost frame of the traceback that is no library's, or else the innermost. */
static void set_origin(struct arena *arena, const char *traceback, bool is_fused,
                       struct frame *frame)
{
    struct frame_source found = {.language = "inductor", .is_fused = is_fused};
    const char *text = NULL;
    for (char *rest = arena_strdup(arena, traceback), *line; (line = strsep(&rest, "\n"));) {
        char *file = strstr(line, "File \""), *end = file ? strstr(file, "\", line ") : NULL, *name;
        long number = end ? strtol(end + strlen("\", line "), &name, 10) : 0;
        if (number <= 0 || number > INT32_MAX || !text_starts_with(name, ", in "))
            continue;
        *end = '\0';
        file += strlen("File \"");
        if (found.file && source_path_is_in_library(file) && !source_path_is_in_library(found.file))
            continue;
        found.file = file;
        found.line = (int)number;
        found.function = name + strlen(", in ");
        text = rest && text_starts_with(rest, "    ") ? strsep(&rest, "\n") : NULL;
    }
    if (!found.file)
        return;
    frame->origin = arena_copy(arena, &found, sizeof(found));
    frame->source_text = text ? text + strspn(text, " ") : NULL;
}

/**
 * A C++ kernel's call is written late, when Inductor comes to an operation that cannot join it. So
 * if another kernel follows with no mark between, the last mark is that one's.
 */
static void translate(struct capture *capture, const struct inductor_call *call,
                      struct frame *frame)
{
    AUTO_BUFFER struct buffer source = {0};
    files_read(capture->target, frame->file, MAX_FILE_SIZE, &source);
    const char *own = NULL;
    bool shares_mark = false;
    char *rest = source.data, *line;
    for (int number = 1; (line = strsep(&rest, "\n")) && number != call->next.line; number++) {
        if (number == frame->line)
            own = line + strspn(line, " ");
        else if (own && text_starts_with(line + strspn(line, " "), "return "))
            break;
        else if (own)
            shares_mark |= launches_kernel(line);
    }
    if (!own || !launches_kernel(own))
        return;
    const char *traceback = shares_mark && text_starts_with(own, "cpp_") ? call->earlier.traceback
                                                                         : call->last.traceback;
    if (traceback)
        set_origin(capture->arena, traceback, strstr(own, "_fused"), frame);
}

void inductor_complete(struct capture *capture)
{
    for (const struct inductor_call *call = capture->inductor_calls; call; call = call->other)
        vector_each (thread, &capture->threads)
            vector_each (frame, &thread->stack.frames)
                if (frame->python == call->frame)
                    translate(capture, call, frame);
}
