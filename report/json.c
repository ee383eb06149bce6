#include "report/json.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "unwinder/support/text.h"

enum { SCHEMA = 1 };

static json_t *string_of(const char *text)
{
    AUTO_BUFFER struct buffer valid = {0};
    text_append_valid(&valid, text);
    return json_string(buffer_text(&valid));
}

// What is unknown is absent, so each of these sets nothing for NULL, 0 or false.

static void set_string(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, string_of(text));
}

static void set_number(json_t *object, const char *key, int number)
{
    if (number)
        json_object_set_new(object, key, json_integer(number));
}

static void set_flag(json_t *object, const char *key, bool flag)
{
    if (flag)
        json_object_set_new(object, key, json_true());
}

static void set_address(json_t *object, const char *key, uint64_t address)
{
    AUTO_FREE char *text = memory_printf("0x%" PRIx64, address);
    set_string(object, key, text);
}

static json_t *add_array(json_t *object, const char *key)
{
    json_t *array = json_array();
    json_object_set_new(object, key, array);
    return array;
}

static json_t *locals_of(const struct frame *frame)
{
    json_t *locals = json_object();
    vector_each (local, &frame->locals) {
        AUTO_BUFFER struct buffer name = {0};
        text_append_valid(&name, local->name);
        set_string(locals, buffer_text(&name), local->text);
    }
    return locals;
}

static json_t *frame_of(const struct snapshot *snapshot, const struct frame *frame)
{
    json_t *object = json_object();
    set_string(object, "kind", view_kind_name(frame->kind));
    set_string(object, "function", frame->function);
    set_string(object, "file", frame->file);
    set_number(object, "line", frame->line);
    set_string(object, "module", frame->module);
    if (frame->native)
        set_address(object, "pc", frame->native->registers.value[REGISTER_PC]);
    set_flag(object, "inlined", frame->inlined);
    set_flag(object, "wrapper", frame->wrapper != NUMBA_BODY);
    if (frame->python && snapshot->options.locals)
        json_object_set_new(object, "locals", locals_of(frame));
    return object;
}

static json_t *thread_of(const struct snapshot *snapshot, const struct view *view,
                         const struct thread *thread)
{
    static const char *const gil_states[] = {[GIL_HOLDS] = "holds", [GIL_WAITS] = "waits"};
    json_t *object = json_object();
    set_number(object, "tid", thread->os.tid);
    set_string(object, "name", thread->name);
    set_string(object, "os_name", thread->os.name);
    set_string(object, "gil", gil_states[thread->gil]);
    set_flag(object, "collecting_garbage", thread->is_collecting);
    json_t *frames = add_array(object, "frames");
    vector_each (frame, &thread->frames)
        if (view_shows(view, frame))
            json_array_append_new(frames, frame_of(snapshot, frame));
    return object;
}

static json_t *fault_of(struct target *target)
{
    json_t *fault = json_object();
    set_string(fault, "signal", view_signal_name(&target->arena, target->signal.number));
    set_number(fault, "tid", target->signal.tid);
    if (target->signal.has_address)
        set_address(fault, "address", target->signal.address);
    return fault;
}

json_t *report_json_process(const struct snapshot *snapshot, const struct view *view)
{
    struct target *target = snapshot->target;
    json_t *process = json_object();
    set_number(process, "pid", target->pid);
    char host[HOST_NAME_MAX + 1] = {0};
    if (target->is_local_process && gethostname(host, sizeof(host) - 1) == 0)
        set_string(process, "host", host);
    json_t *command = target->command.count ? add_array(process, "command") : NULL;
    vector_each (argument, &target->command)
        json_array_append_new(command, string_of(*argument));
    set_string(process, "python", snapshot->python.version_text);
    if (target->signal.number)
        json_object_set_new(process, "fault", fault_of(target));
    json_t *threads = add_array(process, "threads");
    vector_each (thread, &snapshot->threads)
        json_array_append_new(threads, thread_of(snapshot, view, thread));
    json_t *warnings = add_array(process, "warnings");
    vector_each (warning, &target->warnings)
        json_array_append_new(warnings, string_of(*warning));
    return process;
}

static int append_piece(const char *piece, size_t size, void *out)
{
    buffer_append(out, piece, size);
    return 0;
}

void report_json_document(json_t *processes, struct buffer *out)
{
    json_t *document = json_pack("{s:i, s:o}", "schema", SCHEMA, "processes", processes);
    // In ASCII, so that no character in it can act on a terminal or end a line.
    json_dump_callback(document, append_piece, out, JSON_PRESERVE_ORDER | JSON_ENSURE_ASCII);
    buffer_putc(out, '\n');
    json_decref(document);
}
