#include "debugger/control/breakpoints/known_code.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/heap.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

enum { MAX_NESTING = 200, MAX_CONSTANTS = 1 << 20, FLAG_FUNCTION = 2 };

bool known_code_is_alive(struct cpython *py, const struct known_code *code)
{
    // Where the count of references was, the allocator keeps a pointer in a block that is free.
    uint64_t count = target_pointer(py->target, code->address);
    const struct object_type *type = object_type_of(py, code->address);
    return (py->free_threaded || ((uint32_t)count && !(uint16_t)(count >> 32))) && type &&
           strcmp(type->name, "code") == 0 &&
           cpython_field(py, code->address, py->at.code_lines) == code->line_table &&
           (int)cpython_small_field(py, code->address, py->at.code_first_line, 4) ==
               code->first_line;
}

struct known_code *known_code_at(struct known_codes *codes, struct cpython *py, uint64_t address)
{
    struct known_code *known = address_map_get(&codes->by_address, address);
    const struct code *code = code_at(py, address);
    if (!code)
        return NULL;
    if (known && known_code_is_alive(py, known) && strcmp(known->file, code->file) == 0)
        return known;
    struct bytecode *bytecode = bytecode_read(py, code, &codes->arena);
    if (!bytecode)
        return NULL;
    known = arena_alloc(&codes->arena, sizeof(*known));
    *known =
        (struct known_code){.address = address,
                            .line_table = cpython_field(py, address, py->at.code_lines),
                            .file = arena_strdup(&codes->arena, code->file),
                            .qualified_name = arena_strdup(&codes->arena, code->qualified_name),
                            .first_line = code->first_line,
                            .bytecode = bytecode};
    for (int i = 0; i < bytecode->count; i++)
        known->last_line = MAX(known->last_line, bytecode->units[i].line);
    address_map_put(&codes->arena, &codes->by_address, address, known);
    return known;
}

struct search {
    struct known_codes *codes;
    struct cpython *py;
    known_code_filter *is_wanted;
    void *context;
    struct address_map seen;
    bool has_new;
};

static void want(struct search *search, uint64_t address, const char *qualified_name)
{
    struct known_codes *codes = search->codes;
    struct known_code *known = known_code_at(codes, search->py, address);
    vector_each (other, &codes->wanted)
        if (*other == known)
            return;
    if (!known)
        return;
    known->qualified_name = arena_strdup(&codes->arena, qualified_name);
    *vector_push(&codes->arena, &codes->wanted) = known;
    search->has_new = true;
}

/** Before 3.11, code has only its own name. `name` is its whole one, or else `prefix` leads to it.
 */
static void add_tree(struct search *search, uint64_t address, const char *name, const char *prefix,
                     int depth)
{
    struct cpython *py = search->py;
    const struct object_type *type = object_type_of(py, address);
    if (!type || strcmp(type->name, "code") != 0 || depth > MAX_NESTING ||
        address_map_get(&search->seen, address))
        return;
    address_map_put(py->arena, &search->seen, address, search);
    const char *file = object_text(py, cpython_field(py, address, py->at.code_filename));
    if (!file || !search->is_wanted(file, NULL, search->context))
        return;
    if (cpython_since(py, 3, 11)) {
        name = object_text(py, cpython_field(py, address, py->at.code_qualname));
    } else if (!name) {
        name = object_text(py, cpython_field(py, address, py->at.code_name));
        name = name ? arena_printf(py->arena, "%s%s", prefix, name) : NULL;
    }
    if (!name)
        return;
    if (search->is_wanted(file, name, search->context))
        want(search, address, name);
    bool is_function = cpython_small_field(py, address, py->at.code_flags, 4) & FLAG_FUNCTION;
    prefix = strcmp(name, "<module>") == 0
                 ? ""
                 : arena_printf(py->arena, is_function ? "%s.<locals>." : "%s.", name);
    uint64_t constants, count = 0;
    object_items(py, cpython_field(py, address, py->at.code_constants), &constants, &count);
    for (uint64_t i = 0; i < MIN(count, MAX_CONSTANTS); i++)
        add_tree(search, target_pointer(py->target, constants + 8 * i), NULL, prefix, depth + 1);
}

bool known_code_add_tree(struct known_codes *codes, struct cpython *py, uint64_t address,
                         known_code_filter *is_wanted, void *context)
{
    struct search search = {.codes = codes, .py = py, .is_wanted = is_wanted, .context = context};
    add_tree(&search, address, NULL, "", 0);
    return search.has_new;
}

static bool is_function(struct cpython *py, const struct object_type *type)
{
    (void)py;
    return type->kind == OBJECT_FUNCTION;
}

static void add_running(struct search *search, const struct thread_state *state, bool only_modules)
{
    struct cpython *py = search->py;
    struct python_stack stack = {0};
    frames_read(
        py, state->address,
        (struct frames_start){.cframe = cpython_field(py, state->address, py->at.thread_cframe)},
        &stack);
    vector_each (frame, &stack.frames)
        if (!only_modules || strcmp(frame->code->name, "<module>") == 0)
            add_tree(search, frame->code->address, NULL, "", 0);
}

const char *known_code_add_all(struct known_codes *codes, struct inferior *inferior,
                               known_code_filter *is_wanted, void *context)
{
    struct cpython *py = &inferior->py;
    struct search search = {.codes = codes, .py = py, .is_wanted = is_wanted, .context = context};
    const struct thread_states *states = inferior_states(inferior);
    struct objects functions = {0};
    const char *gap = NULL;
    vector_each (state, &states->list) {
        add_running(&search, state, true);
        if (state > states->list.items && state[-1].interpreter == state->interpreter)
            continue;
        enum heap_outcome outcome =
            heap_find(py, states, state->interpreter, is_function, py->arena, &functions);
        gap = gap ? gap : heap_explain(outcome);
    }
    vector_each (function, &functions) {
        uint64_t code = cpython_field(py, *function, py->at.function_code);
        const char *name =
            cpython_since(py, 3, 11)
                ? NULL
                : object_text(py, cpython_field(py, *function, py->at.function_name));
        // functools.wraps() gives a function the name of another.
        const char *own = name ? object_text(py, cpython_field(py, code, py->at.code_name)) : NULL;
        add_tree(&search, code, own && text_ends_with(name, own) ? name : NULL, "", 0);
    }
    vector_each (state, &states->list)
        add_running(&search, state, false);
    return gap;
}

bool known_code_drop_dead(struct known_codes *codes, struct cpython *py)
{
    size_t before = codes->wanted.count, kept = 0;
    vector_each (code, &codes->wanted)
        if (known_code_is_alive(py, *code))
            codes->wanted.items[kept++] = *code;
    codes->wanted.count = kept;
    return kept < before;
}

void known_code_forget(struct known_codes *codes)
{
    arena_deinit(&codes->arena);
    *codes = (struct known_codes){0};
}
