#include "unwinder/frames/python_frames.h"

#include "unwinder/cpython/variables.h"

enum { MAX_LOCALS_SIZE = 256 << 20 };

static const char *text_of(struct capture *capture, const struct variable *variable)
{
    struct arena *arena = capture->arena;
    struct address_map *texts = &capture->value_texts[variable->is_argument];
    char *text = address_map_get(texts, variable->object);
    if (!text) {
        AUTO_BUFFER struct buffer made = {0};
        repr_append(&capture->python, variable->object,
                    variable->is_argument ? capture->options.arguments : capture->options.locals,
                    &made);
        text = arena_strdup(arena, buffer_text(&made));
        address_map_put(arena, texts, variable->object, text);
        capture->values_size += made.size;
    }
    return text;
}

static void read_locals(struct capture *capture, struct frame *frame)
{
    struct cpython *py = &capture->python;
    if (capture->values_size > MAX_LOCALS_SIZE) {
        target_warn(capture->target, "variables past the first %d MiB are left out",
                    MAX_LOCALS_SIZE >> 20);
        return;
    }
    struct variables variables = {0};
    variables_read(py, frame->python, &variables);
    vector_each (variable, &variables.list) {
        struct local *local = vector_push(capture->arena, &frame->locals);
        local->name = variable->name;
        local->is_argument = variable->is_argument;
        local->object = variable->object;
        local->text = text_of(capture, variable);
        capture->values_size += sizeof(*local) + sizeof(*variable);
    }
}

void python_frames_add(struct capture *capture, const struct python_stack *python, bool with_locals,
                       struct stack *stack)
{
    vector_each (read, &python->frames) {
        struct frame *frame = vector_push(capture->arena, &stack->frames);
        *frame = (struct frame){
            .kind = FRAME_PYTHON,
            .function = read->code->qualified_name,
            .module = read->address ? variables_module_name(&capture->python, read) : NULL,
            .file = read->code->file,
            .line = read->line,
            .line_is_definition = read->code->is_stub,
            .code = read->code->address,
            .python = read};
        if (with_locals)
            read_locals(capture, frame);
    }
}
