/**
 * The JIT objects that the debugger offers. The module takes Numba's, to give their functions
 * readable names. It leaves those for which the debugger's own reading gives more: debug
 * information, or a symbol for a breakpoint.
 */
#include "debugger/jit/objects.h"

#include <string.h>
#include <sys/param.h>

#include "debugger/gdb/channel.h"
#include "debugger/gdb/debuggee.h"
#include "debugger/gdb/processor.h"
#include "debugger/session/main_module.h"
#include "unwinder/capture/capture.h"
#include "unwinder/image/cfi.h"
#include "unwinder/image/demangle.h"
#include "unwinder/image/module_files.h"
#include "unwinder/image/symbols.h"
#include "unwinder/jit/object.h"
#include "unwinder/languages/numba_parallel.h"

/** In `session->offered`, the text of an object that the module has taken. */
static char taken[] = "taken";

/**
 * An object that the module takes has no file behind it. gdb 10 crashes on meeting one as it looks
 * for unwind rules, which it does for any frame that has none.
 */
enum { LEAST_TAKING_GDB = 12 };

struct offer {
    struct module *module;
    VECTOR(struct symbol) functions;
    VECTOR(uint64_t) linked_places;
};

static void add_function(const struct symbol *symbol, void *context)
{
    struct offer *offer = context;
    *vector_push(&offer->module->target->arena, &offer->functions) = *symbol;
}

static void add_linked_place(uint64_t place, const char *symbol, void *context)
{
    (void)symbol;
    struct offer *offer = context;
    *vector_push(&offer->module->target->arena, &offer->linked_places) = place;
}

/** The module checks these bytes against memory, so they must end before the first relocation. */
static void copy_prologue(const struct offer *offer, struct wire_function *function)
{
    uint64_t size = MIN(sizeof(function->prologue), function->end - function->start);
    vector_each (place, &offer->linked_places)
        if (*place >= function->start)
            size = MIN(size, *place - function->start);
    const void *code = jit_object_code(offer->module, function->start, size);
    function->prologue_size = code ? size : 0;
    if (code)
        memcpy(function->prologue, code, size);
}

static bool simplify(const struct cfi_row *row, struct wire_row *ret)
{
    ret->cfa_register = row->cfa_register;
    ret->cfa_offset = (int32_t)row->cfa.offset;
    for (int number = 0; number < REGISTER_COUNT; number++) {
        if (row->rules[number].kind == CFI_EXPRESSION)
            return false;
        ret->saved_at[number] = (int32_t)row->rules[number].offset;
    }
    return row->cfa_register >= 0 && !row->is_signal;
}

/** Fails if the function has unwind rules that the module cannot follow. */
static bool encode_function(const struct offer *offer, const struct symbol *symbol,
                            const char *name, struct buffer *out)
{
    struct wire_function function = {.start = symbol->address,
                                     .end = symbol->address + symbol->size};
    copy_prologue(offer, &function);
    buffer_extend(out, sizeof(function));
    struct cfi_row row;
    for (uint64_t at = function.start; at < function.end && cfi_row_in(offer->module, at, &row);
         at = row.end) {
        struct wire_row simple = {.start = at};
        if (!simplify(&row, &simple) || row.end <= at)
            return false;
        buffer_append(out, &simple, sizeof(simple));
        function.row_count++;
    }
    memcpy(out->data, &function, sizeof(function));
    buffer_append(out, name, strlen(name) + 1);
    return true;
}

/** A name goes by its last word: `scatter`, for `sim.scatter` and `__main__::scatter`. */
static uint64_t key_of(const char *name, size_t length)
{
    size_t start = length;
    while (start && name[start - 1] != '.' && name[start - 1] != ':')
        start--;
    return address_map_hash(name + start, length - start);
}

static void note_loop(const char *loop, const char *owner, void *context)
{
    struct session *session = context;
    uint64_t key = address_map_text(loop);
    if (!address_map_get(&session->loop_owners, key))
        address_map_put(&session->arena, &session->loop_owners, key,
                        arena_strdup(&session->arena, owner));
}

/** NULL if the symbol is not Numba's. */
static const char *readable_name(struct session *session, struct arena *arena,
                                 const struct symbol *symbol)
{
    struct numba_name name;
    if (!numba_name_parse(arena, symbol->name, NULL, &name))
        return NULL;
    if (name.in_main)
        numba_name_parse(arena, symbol->name, main_module_name(symbol->address), &name);
    if (name.is_prange) {
        const char *owner = address_map_get(&session->loop_owners, address_map_text(name.body));
        numba_name_adopt(arena, &name, owner, owner ? main_module_name(symbol->address) : NULL);
        session->record.has_nameless_loops |= !owner;
    }
    return name.symbol;
}

static void consider(struct session *session, struct offer *offer)
{
    struct arena *arena = &offer->module->target->arena;
    VECTOR(const char *) names = {0};
    bool is_numbas = false;
    vector_each (symbol, &offer->functions) {
        const char *name = readable_name(session, arena, symbol);
        is_numbas |= name != NULL;
        if (!name)
            name = demangle_symbol(arena, symbol->name);
        if (address_map_get(&session->breakpoint_names, key_of(name, strlen(name))))
            return;
        *vector_push(arena, &names) = name;
    }
    VECTOR(struct buffer) messages = {0};
    for (size_t i = 0; is_numbas && i < names.count; i++)
        is_numbas = encode_function(offer, &offer->functions.items[i], names.items[i],
                                    vector_push(arena, &messages));
    if (is_numbas) {
        processor_tell_module(offer->module->target->arch);
        address_map_put(&session->arena, &session->offered, offer->module->jit->hash, taken);
    }
    for (size_t i = 0; i < messages.count; i++) {
        if (is_numbas) {
            channel_send(WIRE_FUNCTION, 0, messages.items[i].data, messages.items[i].size);
            address_map_put(&session->arena, &session->taken_names,
                            key_of(names.items[i], strlen(names.items[i])), "");
        }
        buffer_deinit(&messages.items[i]);
    }
}

/** The debugger's time grows with the square of its files. In a core, code on no stack says little.
 */
static bool is_dispensable(struct session *session, const struct module *module)
{
    const size_t always_loaded = 200;
    static struct debuggee debuggee;
    static struct program *program;
    static struct capture *capture; // of a core
    static bool is_known;
    if (session->offered.count < always_loaded)
        return false;
    if (!is_known || !debuggee_is_current(&debuggee, false)) {
        capture_discard(capture);
        program_destroy(program);
        is_known = debuggee_open(module->start, &debuggee);
        program = is_known ? program_create(debuggee.target) : NULL;
        capture =
            is_known && !debuggee.pid
                ? capture_take(program, &(struct capture_options){.progress = channel_progress})
                : NULL;
    }
    if (!capture || capture->python.state == CPYTHON_ABSENT)
        return false;
    vector_each (used, &capture->jit.opened)
        if ((*used)->jit->hash == module->jit->hash)
            return false;
    return true;
}

bool objects_handle_offer(struct session *session, const struct buffer *image)
{
    const struct arch *arch = elf_headers_arch(cursor_over(image->data, image->size));
    if (!arch || !processor_allows_claims(arch))
        return false;
    struct target *holder = target_create_empty();
    holder->arch = arch;
    struct offer offer = {.module = jit_object_open(holder, image->data, image->size)};
    bool is_dropped = offer.module && is_dispensable(session, offer.module);
    if (is_dropped) {
        address_map_put(&session->arena, &session->dropped, offer.module->jit->hash, "");
        module_close(offer.module);
    } else if (offer.module) {
        address_map_put(&session->arena, &session->offered, offer.module->jit->hash, "");
        if (session->record.debugger_version >= LEAST_TAKING_GDB &&
            !module_find_section(offer.module->elf, ".debug_info")) {
            symbols_each_function(offer.module, add_function, &offer);
            jit_object_each_linked_place(offer.module, add_linked_place, &offer);
            numba_parallel_each_loop(offer.module, note_loop, session);
            consider(session, &offer);
        }
        module_close(offer.module);
    }
    target_destroy(holder);
    return is_dropped;
}

enum object_fate objects_fate_of(const struct session *session, const struct module *module)
{
    const char *text = address_map_get(&session->offered, module->jit->hash);
    return !text ? OBJECT_NOT_OFFERED : strcmp(text, taken) == 0 ? OBJECT_TAKEN : OBJECT_LEFT;
}

void objects_handle_breakpoints(struct session *session, struct request *request)
{
    static const char pending[] = "<PENDING>";
    bool was_taken = false;
    for (const char *at = request_plain(request, request_section(request, "breakpoints"), ' ');
         (at = strstr(at, pending));) {
        at += strlen(pending);
        at += strspn(at, " '");
        if (strncmp(at, "-function ", strlen("-function ")) == 0)
            at += strlen("-function ");
        uint64_t key = key_of(at, strcspn(at, " \n'([,"));
        was_taken |= address_map_get(&session->taken_names, key) &&
                     !address_map_get(&session->breakpoint_names, key);
        address_map_put(&session->arena, &session->breakpoint_names, key, "");
    }
    const char *listing = request_section(request, "breakpoints");
    if (strstr(listing, ".py") || strstr(listing, SITE_SYMBOL_PREFIX) ||
        strstr(listing, "$pyframes_box"))
        buffer_puts(&request->reply, "_pyframes-wake-control\n_pyframes-set $pyframes_control 1\n");
    // The objects are then offered again, and this time the debugger gets that one's symbols.
    if (was_taken)
        buffer_puts(&request->reply, "_pyframes-reload\n");
}
