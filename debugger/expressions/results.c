#include "debugger/expressions/results.h"

#include <inttypes.h>

#include <stdlib.h>
#include <string.h>

#include "debugger/gdb/channel.h"
#include "debugger/values/types/location.h"
#include "unwinder/cpython/eval/items.h"
#include "unwinder/cpython/eval/numbers.h"
#include "unwinder/cpython/eval/text.h"

enum { MAX_WATCHES = 256, MAX_OPENED_VALUES = 2048 };

/** An expression that is kept true. Past the limit, the oldest gives up its place. */
static struct watch {
    char *text, *variable;
    enum result_form form;
    enum result_life life;
    uint64_t frame, code; // the second is a hash, which holds in the next run too
    uint64_t hash;        // of what its variable holds
} watches[MAX_WATCHES];

static uint64_t hash_of(const struct code *code)
{
    return address_map_mix(address_map_text(code->file), address_map_text(code->qualified_name),
                           code->first_line);
}

static const struct value *as_text(struct arena *arena, const char *class_name, const char *text)
{
    const struct value value = {.class_name = class_name, .text = arena_strdup(arena, text)};
    return arena_copy(arena, &value, sizeof(value));
}

static const struct value *convert(struct evaluator *ev, struct value_reader *reader,
                                   const struct eval_value *value, enum result_form form)
{
    AUTO_BUFFER struct buffer text = {0};
    eval_text_append(ev, value, &repr_whole, &text);
    struct value *made =
        (struct value *)as_text(ev->arena, eval_type_name(ev, value), buffer_text(&text));
    const struct object_type *type = object_type_of(ev->py, value->object);
    struct eval_value scalar = form >= RESULT_OPERAND ? items_unbox(ev, *value) : *value;
    if (scalar.kind != value->kind)
        return convert(ev, reader, &scalar, form);
    // The debugger spells an exponent and a NaN in its own way. An IntEnum or a tensor of one
    // number is more than that number.
    if (eval_is_number(value) && !(type && type->is_subclass)) {
        made->integer = eval_is_integer(value) ? numbers_clamp(value) : 0;
        made->kind =
            value->kind == EVAL_BOOL                                     ? VALUE_BOOL
            : value->kind == EVAL_INT && labs(made->integer) < INT64_MAX ? VALUE_INTEGER
            : value->kind == EVAL_FLOAT && (form != RESULT_TEXT || !strpbrk(made->text, "ea"))
                ? VALUE_FLOAT
                : VALUE_TEXT;
        return made;
    }
    return value->object && form != RESULT_TEXT && form != RESULT_NUMBER
               ? value_read(reader, value->object, made->text, MAX_OPENED_VALUES)
               : made;
}

static void put_assignment(const char *variable, const char *operand, const char *member,
                           struct buffer *out)
{
    buffer_printf(out, "if %s = {%s%s}, 0\nend\n", variable, operand, member);
}

static void set_variable(struct results *results, struct value_reader *reader,
                         const struct value *value, struct watch *watch)
{
    bool is_decimal = watch->form < RESULT_OPERAND && shape_needs_decimal(value);
    const struct shape_options options = {reader, results->request->is_eager, is_decimal};
    // The debugger would make a pointer of a variable that is an array, but not of a member.
    struct value member = *value, holder = {.kind = VALUE_RECORD,
                                            .class_name = "result",
                                            .members = &member,
                                            .count = 1,
                                            .total = 1};
    member.name = "value";
    struct symbol_variable symbol = {.shape = shape_of(&options, &holder)};
    AUTO_BUFFER struct buffer location = {0};
    // C's operators and formats would take a text for a number.
    location_write(&(struct location_options){.reader = reader}, symbol.shape,
                   watch->form >= RESULT_OPERAND && value->kind == VALUE_TEXT ? NULL : &holder,
                   &location);
    uint64_t hash = address_map_hash(location.data, location.size) + symbol.shape->hash;
    if (hash == watch->hash)
        return;
    watch->hash = hash;
    struct arena *arena = reader->arena;
    // A number that C can spell needs no symbol, and so no file.
    const char *operand = NULL;
    if (value->kind == VALUE_INTEGER)
        operand = arena_printf(arena, "%" PRId64 "L", value->integer);
    else if (value->kind == VALUE_FLOAT && !value->text[strspn(value->text, "-.0123456789")] &&
             strcmp(value->text, "-0.0") != 0)
        operand = arena_printf(arena, "%s%s", value->text, is_decimal ? "dl" : "");
    if (operand) {
        put_assignment(watch->variable, operand, "", &results->commands);
        return;
    }
    symbol.name =
        arena_printf(arena, "_python_value_%" PRIu64, ++results->session->record.result_count);
    symbol.location = cursor_over(arena_copy(arena, location.data, location.size), location.size);
    *vector_push(arena, &results->symbols) = symbol;
    *vector_push(arena, &results->variables) = arena_strdup(arena, watch->variable);
}

/** `frame` may be NULL. With `keeps_errors`, an error becomes the variable's text. */
static struct error *evaluate(struct results *results, const struct python_frame *frame,
                              struct watch *watch, bool keeps_errors)
{
    struct arena *arena = &results->request->arena;
    struct evaluator ev = {.py = &results->session->capture->python, .arena = arena};
    struct value_reader reader = {.py = ev.py, .arena = arena};
    const struct value *value = as_text(arena, "error", "<out of scope>");
    if (frame) {
        struct eval_value result =
            eval_tree(&ev, &(struct eval_scope){.frame = frame},
                      parser_parse(arena, watch->text, PARSE_EXPRESSION).tree);
        value = ev.error ? value : convert(&ev, &reader, &result, watch->form);
    }
    if (!ev.error && watch->form >= RESULT_OPERAND && watch->life == RESULT_ONCE &&
        value->kind == VALUE_TEXT)
        eval_raise(&ev, "", "%s is a %s, which is no number to the debugger", watch->text,
                   value->class_name);
    if (ev.error && !keeps_errors)
        return ev.error;
    set_variable(
        results, &reader,
        ev.error ? as_text(arena, "error", arena_printf(arena, "<error: %s>", ev.error->message))
                 : value,
        watch);
    error_destroy(ev.error);
    return NULL;
}

struct error *results_add(struct results *results, const struct python_frame *frame,
                          const char *text, enum result_form form, enum result_life life,
                          const char **ret)
{
    struct arena *arena = &results->request->arena;
    uint64_t *count = &results->session->record.watch_count;
    *ret = life == RESULT_ONCE ? arena_printf(arena, "$_py%d", results->count++)
                               : arena_printf(arena, "$python_%" PRIu64, *count + 1);
    struct watch new = {(char *)text,   (char *)*ret,         form, life,
                        frame->address, hash_of(frame->code), 0};
    struct error *error = evaluate(results, frame, &new, life == RESULT_DISPLAYED);
    if (error || life == RESULT_ONCE)
        return error;
    struct watch *watch = &watches[(*count)++ % MAX_WATCHES];
    if (watch->text)
        evaluate(results, NULL, watch, true);
    free(watch->text);
    free(watch->variable);
    *watch = new;
    watch->text = memory_printf("%s", text);
    watch->variable = memory_printf("%s", *ret);
    return NULL;
}

static const struct python_frame *frame_of(const struct capture *capture, const struct watch *watch)
{
    const struct python_frame *nearest = NULL;
    for (size_t i = 0; capture && i < capture->threads.count; i++) {
        vector_each (frame, &capture->threads.items[i].stack.frames) {
            const struct python_frame *scope = frame_scope(frame);
            if (!scope || hash_of(scope->code) != watch->code)
                continue;
            if (scope->address == watch->frame)
                return scope;
            nearest = nearest || watch->life != RESULT_DISPLAYED ? nearest : scope;
        }
    }
    return nearest;
}

void results_update(struct results *results, bool at_stop, const struct python_frame *selected)
{
    for (struct watch *watch = watches;
         watch < watches + MAX_WATCHES && watch->text && results->session->capture; watch++)
        if (at_stop == (watch->life == RESULT_DISPLAYED))
            evaluate(results,
                     watch->life == RESULT_FLOATING ? selected
                                                    : frame_of(results->session->capture, watch),
                     watch, true);
}

/** Returns the mark of the blank units that have taken the file, or NULL. */
static const char *fill_blanks(struct session *session, struct request *request,
                               struct symbol_file *file)
{
    static struct blank_file blanks;
    static struct loaded_file loaded = {.fd = -1};
    static uint64_t epoch;
    if (blank_file_has_room(&blanks) && epoch == session->frames.files.epoch)
        return blank_file_fill(&blanks, file, &loaded);
    AUTO_BUFFER struct buffer bytes = {0};
    file->base = file->arch->virtual_code_start + session->record.virtual_size;
    const char *mark =
        session->record.result_count > 1 ? blank_file_write(&blanks, file, &bytes) : NULL;
    if (!mark)
        return NULL;
    session->record.virtual_size += BLANK_FILE_SIZE;
    epoch = session->frames.files.epoch;
    frame_files_note_result(&session->frames.files, request, file->base);
    loaded_file_close(&loaded);
    loaded.slot = SLOT_RESULT_BLANKS;
    channel_send(WIRE_FILE, SLOT_RESULT_BLANKS, bytes.data, bytes.size);
    request_run_on_slot(request, "_pyframes-add-blanks", SLOT_RESULT_BLANKS);
    return mark;
}

static void send_symbols(struct results *results)
{
    struct session *session = results->session;
    struct request *request = results->request;
    const struct arch *arch = session->capture->target->arch;
    struct symbol_variable first = *results->symbols.items;
    struct symbol_file file = {.arch = arch, .globals = {.items = &first, .count = 1}};
    const char *mark = results->symbols.count == 1 ? fill_blanks(session, request, &file) : NULL;
    // A file of their own is for when the debugger has read the blanks too soon, or has lost them.
    if (mark) {
        buffer_printf(&request->reply, "_pyframes-read-blanks %s\nif $pyframes_filled\n", mark);
        put_assignment(*results->variables.items, first.name, ".value", &request->reply);
        buffer_puts(&request->reply, "else\n");
    }
    file = (struct symbol_file){
        .arch = arch,
        .base = arch->virtual_code_start + session->record.virtual_size,
        .globals = {.items = results->symbols.items, .count = results->symbols.count}};
    AUTO_BUFFER struct buffer bytes = {0};
    session->record.virtual_size += frame_units_write_file(&file, &bytes);
    frame_files_note_result(&session->frames.files, request, mark ? 0 : file.base);
    channel_send(WIRE_FILE, SLOT_RESULTS, bytes.data, bytes.size);
    request_run_on_slot(request, "_pyframes-add-symbols", SLOT_RESULTS);
    for (size_t i = 0; i < results->symbols.count; i++)
        put_assignment(results->variables.items[i], results->symbols.items[i].name, ".value",
                       &request->reply);
    buffer_puts(&request->reply, mark ? "end\n" : "");
}

void results_finish(struct results *results)
{
    if (results->symbols.count)
        send_symbols(results);
    buffer_puts(&results->request->reply, buffer_text(&results->commands));
    buffer_deinit(&results->commands);
}
