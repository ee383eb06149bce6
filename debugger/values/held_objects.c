#include "debugger/values/held_objects.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "unwinder/cpython/object.h"
#include "unwinder/image/module_files.h"
#include "unwinder/image/parameters.h"
#include "unwinder/support/text.h"

enum {
    MAX_OBJECTS = 8192,
    MAX_PARAMETERS = 32,
    MAX_SMALL_INTEGER = 1024,
    MAX_GLOBALS_SIZE = 1 << 16
};
/** A function that calls none may keep its variables this far below sp. */
enum { RED_ZONE_SIZE = 128 };
/** The innermost frames, and those of extensions, are followed so many words past each pointer. */
enum { FOLLOWED_FRAMES = 4, FOLLOWED_WORDS = 16, MAX_FOLLOWED = 1024 };

struct search {
    struct held_objects *held;
    struct cpython *py;
    struct address_map seen, followed, modules;
};

static bool is_first_visit(struct search *search, struct address_map *visited, uint64_t address)
{
    if (address_map_get(visited, address))
        return false;
    address_map_put(search->held->arena, visited, address, search);
    return true;
}

/** Reading a device's memory could have an effect. */
static bool is_data(const struct target *target, uint64_t address)
{
    const struct mapping *mapping = address % 8 ? NULL : target_mapping(target, address);
    return mapping && mapping->protection & PROT_WRITE &&
           !(mapping->path && text_starts_with(mapping->path, "/dev/"));
}

static const char *caption_of(const struct search *search, uint64_t object)
{
    const struct repr_limits limits = {.length = SYMBOL_CAPTION_SIZE / 2,
                                       .depth = 4,
                                       .attributes = true,
                                       .is_remote = search->held->hides_addresses};
    AUTO_BUFFER struct buffer text = {0};
    repr_append(search->py, object, &limits, &text);
    // The debugger adds a pair of these.
    size_t bracket = text.data[0] == '<' && text.data[text.size - 1] == '>';
    const char *start = text.data + bracket;
    size_t size = text.size - 2 * bracket, kept = MIN(size, SYMBOL_CAPTION_SIZE - sizeof("..."));
    while (kept < size && (start[kept] & 0xc0) == 0x80)
        kept--;
    return arena_printf(search->held->arena, "%.*s%s", (int)kept, start, kept < size ? "..." : "");
}

/** As the debugger names an address in one of the interpreter's variables; NULL for any other. */
static const char *name_of(const struct search *search, uint64_t address)
{
    struct module *module = search->py->module;
    struct symbol variable;
    if (address < module->start || address >= module->end ||
        !symbols_variable_holding(module, address, &variable))
        return NULL;
    return arena_printf(search->held->arena,
                        address > variable.address ? "%.200s+%" PRIu64 : "%.200s", variable.name,
                        address - variable.address);
}

static void add(struct search *search, uint64_t address, const char *text)
{
    // Only a new symbol needs its name.
    bool is_new = !address_map_get(search->held->captioned, address);
    const char *variable = is_new ? name_of(search, address) : NULL;
    // A type keeps its name in C, which is what `ob_type` is compared with.
    if (!variable || !object_is(search->py, address, OBJECT_TYPE))
        *vector_push(search->held->arena, &search->held->list) =
            (struct symbol_caption){.address = address,
                                    .text = text ? text : caption_of(search, address),
                                    .variable = variable};
}

/** Small ints lie in a row. Were each to get its symbol only when it is seen, a counter would cost
 * a file at every stop. */
static void add_small_integers(struct search *search, uint64_t object)
{
    struct cpython *py = search->py;
    int64_t value, found;
    if (!object_integer(py, object, &value) || value < 0 || value > MAX_SMALL_INTEGER ||
        address_map_get(search->held->captioned, object))
        return;
    uint64_t size = py->free_threaded ? 48 : 32, next = object - value * size;
    for (value = 0; value <= MAX_SMALL_INTEGER && is_data(py->target, next) &&
                    object_integer(py, next, &found) && found == value && object_is_alive(py, next);
         value++, next += size)
        if (is_first_visit(search, &search->seen, next))
            add(search, next, NULL);
}

static void consider(struct search *search, uint64_t word)
{
    struct cpython *py = search->py;
    if (search->held->list.count < MAX_OBJECTS && is_data(py->target, word) &&
        is_first_visit(search, &search->seen, word) &&
        is_data(py->target, cpython_field(py, word, py->at.object_type)) &&
        object_type_of(py, word) && object_is_alive(py, word)) {
        add(search, word, NULL);
        add_small_integers(search, word);
    }
}

/** What is declared to be an object gets a caption even if it is damaged, as after a crash. */
static void consider_parameters(struct search *search, const struct native_frame *frame)
{
    struct cpython *py = search->py;
    uint64_t objects[MAX_PARAMETERS];
    for (size_t i = parameters_pointing_to(frame, "_object", objects, COUNT_OF(objects)); i--;)
        if (is_data(py->target, objects[i]) && is_first_visit(search, &search->seen, objects[i]))
            add(search, objects[i],
                object_type_of(py, objects[i]) && !object_is_alive(py, objects[i])
                    ? "no references left"
                    : NULL);
}

static void consider_all(struct search *search, uint64_t start, uint64_t size)
{
    uint64_t word;
    for (uint64_t at = 0;
         at < size && target_read_integer(search->py->target, start + at, 8, &word); at += 8)
        consider(search, word);
}

static void follow(struct search *search, uint64_t pointer)
{
    uint64_t items, count;
    consider_all(search, pointer, 8 * FOLLOWED_WORDS);
    if (is_data(search->py->target,
                cpython_field(search->py, pointer, search->py->at.object_type)) &&
        object_items(search->py, pointer, &items, &count) && is_data(search->py->target, items))
        consider_all(search, items, 8 * MIN(count, FOLLOWED_WORDS));
}

static void consider_globals(struct search *search, const struct module *module)
{
    vector_each (segment, &module->segments)
        if (segment->type == PT_LOAD && segment->protection & PROT_WRITE &&
            segment->memory_size <= MAX_GLOBALS_SIZE)
            consider_all(search, (module->bias + segment->address) & ~UINT64_C(7),
                         segment->memory_size);
}

static bool has_debug_information(struct module *module)
{
    MODULE_READING(module, MODULE_DEBUG, false);
    return module_debug_elf(module) || module_find_section(module_elf(module), ".debug_info");
}

/** Without debug information, a debugger has no variables to show. */
static bool has_variables(struct search *search, struct module *module)
{
    static const bool answers[] = {false, true};
    const bool *known = address_map_get(&search->modules, (uintptr_t)module);
    if (known)
        return *known;
    known = &answers[!module->jit && !text_matches_any(module_name(module), "libc.* libc-* ld-*") &&
                     has_debug_information(module)];
    address_map_put(search->held->arena, &search->modules, (uintptr_t)module, (void *)known);
    if (*known && search->held->is_thorough && module != search->py->module)
        consider_globals(search, module);
    return *known;
}

static void search_frame(struct search *search, const struct native_frame *frame, size_t level)
{
    struct target *target = search->py->target;
    bool is_followed = search->held->is_thorough &&
                       (level < FOLLOWED_FRAMES || frame->module != search->py->module);
    uint64_t word;
    if (!level)
        consider_all(search, frame->registers.value[REGISTER_SP] - RED_ZONE_SIZE, RED_ZONE_SIZE);
    for (size_t at = 0; stack_next_word(target, frame, &at, &word);) {
        consider(search, word);
        if (is_followed && search->followed.count < MAX_FOLLOWED && is_data(target, word) &&
            is_first_visit(search, &search->followed, word))
            follow(search, word);
    }
}

void held_objects_find(struct held_objects *held, struct capture *capture)
{
    struct search search = {.held = held, .py = &capture->python};
    // Level by level, so that the limit leaves out only outer frames.
    for (size_t level = 0, left = 1; left && capture->python.state == CPYTHON_RUNNING; level++) {
        left = 0;
        vector_each (thread, &capture->threads) {
            if (level >= thread->native.frames.count)
                continue;
            const struct native_frame *frame = &thread->native.frames.items[level];
            left++;
            if (!frame->module || !has_variables(&search, frame->module))
                continue;
            if (!level && held->is_thorough && thread->stack.gil == GIL_HOLDS)
                consider_parameters(&search, frame);
            search_frame(&search, frame, level);
        }
        if (capture->target->progress)
            capture->target->progress();
    }
}
