#include "debugger/jit/numba_frames.h"

#include <inttypes.h>
#include <string.h>

#include "debugger/jit/objects.h"
#include "debugger/session/added_slots.h"
#include "debugger/symfile/loaded_file.h"
#include "unwinder/jit/object.h"
#include "unwinder/languages/numba_values.h"

/** The files share their slots with the JIT objects, which matter more. */
enum { MAX_FILES = 64 };

/** A function's main unit must be larger than those of one byte. */
enum { LEAST_FUNCTION_SIZE = 3 };

/** From this version, gdb copies a type's name as it loads the file. */
enum { FIRST_GDB_TO_COPY_NAMES = 14 };

/** A later gdb takes no line from our file for code that it has from another. */
enum { LAST_GDB_TO_MIX_FILES = 16 };

/**
 * A stop in a function that has a file is shown at once, because the debugger prints that frame:
 * its values are new, and after `run` its code may be too. The files are removed where their values
 * cannot be retracted: the worker is gone, or the debugger has an overlay and so never calls the
 * module.
 */
static const char hooks[] = "if $_isvoid($pyframes_numba_files)\n"
                            "define _pyframes-check-numba-worker\n"
                            "  if $pyframes_numba_files > $pyframes_on\n"
                            "    _pyframes-remove-numba-files\n"
                            "  end\n"
                            "end\n"
                            "define hookpost-_pyframes-ask\n"
                            "  _pyframes-check-numba-worker\n"
                            "end\n"
                            "define hookpost-_pyframes-forget-overlay\n"
                            "  _pyframes-remove-numba-files\n"
                            "end\n"
                            "define hookpost-_pyframes-on-stop\n"
                            "  _pyframes-check-numba-worker\n"
                            "  if $_thread * (1 - $pyframes_eager)\n"
                            "    _pyframes-check-numba-pc\n"
                            "    if $pyframes_in_numba\n"
                            "      _pyframes-show\n"
                            "    end\n"
                            "  end\n"
                            "end\n"
                            "end\n"
                            "_pyframes-set $pyframes_numba_files 1\n";

struct found_function {
    struct numba_function function;
    uint64_t hash;  // of all that its file says, except the values
    bool is_wanted; // its name is mangled, or a frame that is not plumbing has a line or values
};

/** One pass over a capture. */
struct update {
    struct session *session;
    struct request *request;
    struct address_map by_instruction, by_start;
    VECTOR(struct found_function *) functions;
    bool has_new_files;
};

/** The next loaded file that describes a Numba function, or NULL. Start from NULL. */
static struct added_object *next_file(struct session *session, struct added_object *last)
{
    struct added_object *added = session->record.added;
    for (struct added_object *object = last ? last + 1 : added;
         object < added + COUNT_OF(session->record.added); object++)
        if (object->inferior && object->numba.locations_size)
            return object;
    return NULL;
}

static uint64_t hash_of(const struct numba_function *function)
{
    AUTO_BUFFER struct buffer parts = {0};
    buffer_printf(&parts, "%" PRIx64 " %" PRIx64 " %d %d %s\n%s:%d\n", function->start,
                  address_map_hash(function->code, function->size), function->can_run,
                  function->has_elf_symbol, function->name, function->file ? function->file : "",
                  function->line);
    vector_each (parameter, &function->parameters)
        buffer_printf(&parts, "%s %s\n", parameter->name, parameter->type);
    return address_map_hash(parts.data, parts.size);
}

static void add_parameters(struct update *update, const struct frame *frame,
                           struct numba_function *function)
{
    struct capture *capture = update->session->capture;
    const struct numba_signature *signature = &frame->numba->signature;
    if (signature->types.count > NUMBA_FILE_MAX_PARAMETERS ||
        !numba_values_has_parameters(capture, frame))
        return;
    for (size_t i = 0; i < signature->types.count; i++)
        *vector_push(&update->request->arena, &function->parameters) = (struct numba_parameter){
            numba_values_parameter_name(capture, frame, i), signature->types.items[i]};
}

/** NULL unless the frame runs Numba code that has no debug information. */
static struct found_function *find_function(struct update *update, const struct frame *frame)
{
    struct module *module = frame->native->module;
    struct symbol symbol;
    if (!frame->numba || !module || !module->jit ||
        module_find_section(module->elf, ".debug_info") ||
        !symbols_at(module, frame->native->instruction, &symbol))
        return NULL;
    struct found_function *found = address_map_get(&update->by_start, symbol.address);
    const uint8_t *code = jit_object_code(module, symbol.address, symbol.size);
    if (found || !code || symbol.size < LEAST_FUNCTION_SIZE)
        return found;
    struct session *session = update->session;
    struct arena *arena = &update->request->arena;
    // A jitclass's method may be inlined in a wrapper that has other parameters, and another name.
    bool is_renamed = strcmp(frame->function, frame->numba->function) != 0;
    enum object_fate fate = objects_fate_of(session, module);
    found = arena_alloc(arena, sizeof(*found));
    found->is_wanted = fate == OBJECT_LEFT;
    found->function =
        (struct numba_function){.arch = session->capture->target->arch,
                                .name = is_renamed ? frame->function : frame->numba->symbol,
                                .file = frame->file,
                                .directory = session->capture->snapshot->directory,
                                .line = frame->line,
                                .start = symbol.address,
                                .size = symbol.size,
                                .code = code,
                                .can_run = !session->core_key,
                                .has_elf_symbol = fate != OBJECT_TAKEN};
    if (fate != OBJECT_TAKEN && session->record.debugger_version > LAST_GDB_TO_MIX_FILES)
        found->function.line = 0;
    if (!is_renamed)
        add_parameters(update, frame, &found->function);
    found->hash = hash_of(&found->function);
    address_map_put(arena, &update->by_start, symbol.address, found);
    *vector_push(arena, &update->functions) = found;
    return found;
}

/** Unload the files that put other code than that with `hash` at these addresses. Returns its own.
 */
static struct added_object *clear_range(struct update *update, uint64_t start, uint64_t size,
                                        uint64_t hash)
{
    struct added_object *own = NULL;
    for (struct added_object *object = NULL; (object = next_file(update->session, object));) {
        if (object->inferior != update->request->inferior || object->end <= start ||
            start + size <= object->start)
            continue;
        if (object->hash == hash)
            own = object;
        else
            added_slots_unload(update->session, update->request, object);
    }
    return own;
}

static void note_frame(struct update *update, const struct frame *frame)
{
    static struct found_function none;
    struct arena *arena = &update->request->arena;
    uint64_t instruction = frame->native->instruction;
    struct found_function *found = address_map_get(&update->by_instruction, instruction);
    if (!found) {
        found = find_function(update, frame);
        if (!found) {
            found = &none;
            clear_range(update, instruction, 1, 0);
        }
        address_map_put(arena, &update->by_instruction, instruction, found);
    }
    if (found == &none)
        return;
    struct numba_function *function = &found->function;
    bool has_values =
        frame->arguments.count && frame->arguments.count == function->parameters.count;
    found->is_wanted |= frame->role == ROLE_SHOWN && (frame->file || has_values);
    if (has_values && function->calls.count < NUMBA_FILE_MAX_CALLS)
        *vector_push(arena, &function->calls) = (struct numba_call){
            frame->native->registers.value[REGISTER_SP], frame->arguments.items};
}

/** Make a section of the object's file hold `contents`. `*hash` is of what it holds. */
static bool rewrite_section(const struct session *session, const struct added_object *object,
                            size_t offset, const struct buffer *contents, uint64_t *hash)
{
    uint64_t wanted = address_map_hash(contents->data, contents->size);
    if (wanted == *hash)
        return true;
    struct loaded_file file = {.fd = -1, .slot = added_slots_descriptor(session, object)};
    bool is_written = loaded_file_write(&file, offset, contents->data, contents->size);
    loaded_file_close(&file);
    if (is_written)
        *hash = wanted;
    return is_written;
}

static bool copies_names(const struct session *session)
{
    return session->record.debugger_version >= FIRST_GDB_TO_COPY_NAMES;
}

/** Fails if the debugger would not see the function's present values. */
static bool rewrite_values(const struct session *session, const struct numba_function *function,
                           struct added_object *object)
{
    struct numba_file *file = &object->numba;
    struct numba_values values;
    numba_file_encode_values(function, file->form, &values);
    bool is_frozen = file->form == NUMBA_TEXT_TYPE_NAME && copies_names(session);
    bool is_written =
        (is_frozen ? file->texts_hash == address_map_hash(values.texts.data, values.texts.size)
                   : rewrite_section(session, object, file->texts_offset, &values.texts,
                                     &file->texts_hash)) &&
        rewrite_section(session, object, file->locations_offset, &values.locations,
                        &file->locations_hash);
    numba_values_deinit(&values);
    return is_written;
}

static void load_file(struct update *update, const struct found_function *found)
{
    struct session *session = update->session;
    const struct numba_function *function = &found->function;
    size_t count = 0;
    for (struct added_object *object = NULL; (object = next_file(session, object));)
        count++;
    if (count >= MAX_FILES) {
        target_warn(
            session->capture->target,
            "only %d Numba functions get arguments and a line; py-bt and py-locals have the "
            "rest",
            MAX_FILES);
        return;
    }
    enum numba_text_form form = NUMBA_TEXT_TYPE_NAME;
    struct numba_values values;
    numba_file_encode_values(function, form, &values);
    if (values.is_short_of_texts || (copies_names(session) && !session->core_key)) {
        numba_values_deinit(&values);
        form = NUMBA_TEXT_ENUMERATOR;
        numba_file_encode_values(function, form, &values);
    }
    AUTO_BUFFER struct buffer bytes = {0};
    struct added_object object = {.inferior = update->request->inferior,
                                  .start = function->start,
                                  .end = function->start + function->size,
                                  .hash = found->hash,
                                  .numba = numba_file_write(function, form, &values, &bytes)};
    numba_values_deinit(&values);
    // -readnow: gdb looks in a file that it has yet to read only for an address that no other
    // covers.
    struct request *request = update->request;
    if (!added_slots_load(session, request, "add-symbol-file -readnow", object, &bytes))
        return;
    update->has_new_files = true;
    // `list` starts at the frame that was last printed, and this one had no line then.
    if (!request->is_eager && request->noted.pc - function->start < function->size)
        request_run_quietly(request, "eval \"thread %d\", $_thread", NULL);
}

static bool retract_values(const struct session *session, struct added_object *object)
{
    struct numba_file *file = &object->numba;
    AUTO_BUFFER struct buffer zeros = {0};
    buffer_extend(&zeros, file->locations_size);
    return rewrite_section(session, object, file->locations_offset, &zeros, &file->locations_hash);
}

static void define_commands(struct session *session, struct request *request)
{
    struct buffer *reply = &request->reply;
    // Inside `if`, a command is replaced without a question.
    buffer_puts(reply,
                "if 1\ndefine _pyframes-check-numba-pc\n_pyframes-set $pyframes_in_numba 0\n");
    for (struct added_object *object = NULL; (object = next_file(session, object));)
        buffer_printf(reply,
                      "if $pc >= %#" PRIx64 "\nif $pc < %#" PRIx64 "\n"
                      "_pyframes-set $pyframes_in_numba 1\nend\nend\n",
                      object->start, object->end);
    buffer_puts(
        reply, "end\ndefine _pyframes-remove-numba-files\n_pyframes-set $pyframes_numba_files 0\n");
    for (struct added_object *object = NULL; (object = next_file(session, object));)
        added_slots_put_removal(session, request, object);
    buffer_printf(reply, "end\nend\n%s", hooks);
}

void numba_frames_update(struct session *session, struct request *request)
{
    struct update update = {.session = session, .request = request};
    vector_each (thread, &session->capture->threads)
        vector_each (frame, &thread->stack.frames)
            if (frame->native && !frame->inlined)
                note_frame(&update, frame);
    for (struct added_object *object = NULL; (object = next_file(session, object));)
        if (object->inferior == request->inferior &&
            !address_map_get(&update.by_start, object->start) && !retract_values(session, object))
            added_slots_unload(session, request, object);
    vector_each (each, &update.functions) {
        const struct numba_function *function = &(*each)->function;
        struct added_object *object =
            clear_range(&update, function->start, function->size, (*each)->hash);
        if (object && !rewrite_values(session, function, object)) {
            added_slots_unload(session, request, object);
            object = NULL;
        }
        if (!object && (*each)->is_wanted)
            load_file(&update, *each);
    }
    if (update.has_new_files)
        define_commands(session, request);
}

void numba_frames_retract(struct session *session)
{
    // A file that cannot be rewritten is unloaded when the next stop is shown.
    for (struct added_object *object = NULL; (object = next_file(session, object));)
        retract_values(session, object);
}
