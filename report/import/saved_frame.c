#include "report/import/saved_frame.h"

#include "report/view.h"
#include "unwinder/support/address_map.h"

static void read_origin(const struct saved_values *values, const json_t *object,
                        const char *language, struct frame *frame)
{
    const char *function = saved_text(values, object, "function");
    struct frame_source source = {
        language, function ? function : "??", saved_text(values, object, "file"),
        saved_count(values, object, "line", 0), saved_flag(values, object, "fused")};
    if (language)
        frame->origin = arena_copy(values->arena, &source, sizeof(source));
}

static void read_locals(const struct saved_values *values, json_t *locals, struct frame *frame)
{
    for (void *at = json_object_iter(locals); at; at = json_object_iter_next(locals, at)) {
        const char *name = json_object_iter_key(at), *text = saved_text(values, locals, name);
        if (text)
            *vector_push(values->arena, &frame->locals) =
                (struct local){.name = arena_strdup(values->arena, name), .text = text};
    }
}

struct frame saved_frame_read(const struct saved_values *values, const json_t *object)
{
    struct frame frame = {
        .kind = saved_choice(values, object, "kind", view_kind_names, COUNT_OF(view_kind_names)),
        .role = saved_flag(values, object, "plumbing") ? ROLE_PLUMBING : ROLE_SHOWN,
        .function = saved_text(values, object, "function"),
        .module = saved_text(values, object, "module"),
        .file = saved_text(values, object, "file"),
        .line = saved_count(values, object, "line", 0),
        .source_text = saved_text(values, object, "text"),
        .wrapper = saved_flag(values, object, "wrapper") ? NUMBA_CPYTHON_WRAPPER : NUMBA_BODY,
        .inlined = saved_flag(values, object, "inlined"),
        .line_is_definition = saved_flag(values, object, "line_is_definition"),
        .pc = saved_address(values, object, "pc"),
        .entry = saved_address(values, object, "function_start")};
    uint64_t offset = saved_address(values, object, "offset");
    frame.is_in_image = frame.module && offset;
    frame.bias = frame.pc - offset;
    struct numba_name numba = {.signature.text = saved_text(values, object, "signature"),
                               .is_prange = saved_flag(values, object, "prange")};
    if (frame.kind == FRAME_NUMBA || numba.signature.text)
        frame.numba = arena_copy(values->arena, &numba, sizeof(numba));
    const json_t *source = json_object_get(object, "source");
    read_origin(values, source, saved_text(values, source, "language"), &frame);
    // A later release may know more languages. Their frames must tell stacks apart too.
    if (frame.kind >= COUNT_OF(view_kind_names)) {
        frame.kind = FRAME_PYTHON;
        read_origin(values, object, saved_text(values, object, "kind"), &frame);
    }
    if (frame.kind == FRAME_PYTHON && !frame.function)
        frame.function = "??";
    read_locals(values, json_object_get(object, "locals"), &frame);
    struct frame_source written = frame_as_written(&frame);
    frame.code = address_map_mix(address_map_text(written.function), address_map_text(written.file),
                                 address_map_text(written.language), address_map_text(frame.module),
                                 written.line, frame.kind, frame.inlined);
    return frame;
}
