#include "unwinder/cpython/variables.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

enum { CODE_VARARGS = 4, CODE_VARKEYWORDS = 8 };
enum { KIND_CELL = 0x40, KIND_FREE = 0x80 };
enum { MAX_VARIABLES = 4096, TAG_INTEGER = 3 };

static struct variable *find(const struct variables *variables, const char *name)
{
    vector_each (variable, &variables->list)
        if (strcmp(variable->name, name) == 0)
            return variable;
    return NULL;
}

static uint64_t read_reference(struct cpython *py, uint64_t place)
{
    uint64_t object = target_pointer(py->target, place);
    if (cpython_since(py, 3, 14))
        object =
            (object & FRAMES_TAG_BITS) == TAG_INTEGER ? 0 : object & ~(uint64_t)FRAMES_TAG_BITS;
    return object;
}

/** The word that holds the value: the slot, or that of the cell in it. */
static uint64_t place_of(struct cpython *py, uint64_t slot, bool may_be_cell)
{
    // The slot of an inlined comprehension's cell can hold a plain variable outside it. The cell
    // type has no name in a core without binaries.
    uint64_t cell = may_be_cell ? read_reference(py, slot) : 0;
    const struct object_type *type = cell ? object_type_of(py, cell) : NULL;
    bool is_cell = type && (type->kind == OBJECT_CELL || strcmp(type->name, "unnamed type") == 0);
    return is_cell ? cell + py->at.cell_value : slot;
}

/** From 3.11, a byte for each variable. */
static struct characters kinds_of(struct cpython *py, uint64_t code)
{
    struct characters kinds = {0};
    object_characters(py, cpython_field(py, code, py->at.code_kinds), &kinds);
    return kinds;
}

static bool is_cell_by_kind(struct cpython *py, const struct characters *kinds, uint64_t index)
{
    return index < kinds->length &&
           (cpython_small_field(py, kinds->data + index, 0, 1) & (KIND_CELL | KIND_FREE));
}

/** Add the variables that the tuple at `names_offset` in the code names, and advance `*slot`. */
static void add_slots(struct cpython *py, const struct python_frame *frame, int names_offset,
                      uint64_t *slot, uint64_t argument_count, struct variables *ret)
{
    uint64_t code = frame->code->address, names, count;
    if (!object_items(py, cpython_field(py, code, names_offset), &names, &count))
        return;
    struct characters kinds = kinds_of(py, code);
    bool all_cells = names_offset != py->at.code_varnames;
    for (uint64_t i = 0; i < MIN(count, MAX_VARIABLES); i++) {
        const char *name = object_text(py, target_pointer(py->target, names + 8 * i));
        uint64_t object = read_reference(
            py, place_of(py, *slot + 8 * i, all_cells || is_cell_by_kind(py, &kinds, i)));
        // Before 3.11, an argument that is also a cell has two slots.
        struct variable *variable = name && all_cells ? find(ret, name) : NULL;
        if (variable)
            variable->object = object;
        else if (name)
            *vector_push(py->arena, &ret->list) =
                (struct variable){name, object, i < argument_count, NULL};
    }
    *slot += 8 * count;
}

static void add_namespace(struct cpython *py, uint64_t dict, struct variables *ret)
{
    struct dict_walk walk;
    dict_walk_start(py, dict, &walk);
    for (uint64_t key, value;
         ret->list.count < MAX_VARIABLES && dict_walk_next(&walk, &key, &value);) {
        const char *name = object_text(py, key);
        if (name && !(text_starts_with(name, "__") && text_ends_with(name, "__")) &&
            !find(ret, name))
            *vector_push(py->arena, &ret->list) = (struct variable){name, value, false, NULL};
    }
}

static void drop_unbound(struct variables *variables)
{
    size_t count = 0;
    vector_each (variable, &variables->list)
        if (variable->object || variable->text)
            variables->list.items[count++] = *variable;
    variables->list.count = count;
}

void variables_read(struct cpython *py, const struct python_frame *frame, struct variables *ret)
{
    const struct offsets *at = &py->at;
    const struct code *code = frame->code;
    uint64_t argument_count = cpython_small_field(py, code->address, at->code_argcount, 4) +
                              cpython_small_field(py, code->address, at->code_kwonlyargcount, 4) +
                              !!(code->flags & CODE_VARARGS) + !!(code->flags & CODE_VARKEYWORDS);
    uint64_t slot = frame->address + at->frame_variables;
    for (size_t i = 0; frame->compiled && i < frame->compiled->variables.list.count; i++)
        *vector_push(py->arena, &ret->list) = frame->compiled->variables.list.items[i];
    // Compiled code keeps its variables in C, and other things in the place of these slots.
    if (!code->is_stub) {
        add_slots(py, frame, at->code_varnames, &slot, argument_count, ret);
        add_slots(py, frame, at->code_cellvars, &slot, 0, ret);
        add_slots(py, frame, at->code_freevars, &slot, 0, ret);
    }
    drop_unbound(ret);
    if (!(code->flags & CODE_OPTIMIZED))
        add_namespace(py, cpython_field(py, frame->address, at->frame_locals), ret);
    if (ret->list.count >= MAX_VARIABLES)
        target_warn(py->target, "only the first %d variables of a frame are read", MAX_VARIABLES);
}

const char *variables_text(const struct python_frame *frame, const char *name)
{
    const struct variable *variable =
        frame->compiled ? find(&frame->compiled->variables, name) : NULL;
    return variable ? variable->text : NULL;
}

static uint64_t look_up_compiled(struct cpython *py, const struct compiled_scope *names,
                                 const char *name, const char **scope)
{
    const struct variable *local = find(&names->variables, name);
    uint64_t global = dict_lookup(py, names->globals, name);
    *scope = local ? "local" : global ? "global" : "builtin";
    return local ? local->object : global ? global : dict_lookup(py, names->builtins, name);
}

uint64_t variables_lookup(struct cpython *py, const struct python_frame *frame, const char *name,
                          const char **scope)
{
    if (frame->compiled)
        return look_up_compiled(py, frame->compiled, name, scope);
    uint64_t globals = cpython_field(py, frame->address, py->at.frame_globals);
    struct variables locals = {0};
    variables_read(py, frame, &locals);
    const struct variable *local = find(&locals, name);
    uint64_t object = dict_lookup(py, globals, name);
    bool is_module = cpython_field(py, frame->address, py->at.frame_locals) == globals;
    if (local && !(is_module && local->object == object)) {
        *scope = "local";
        return local->object;
    }
    // A function's own variable hides a global of that name, even while it has no value.
    if (frame->code->flags & CODE_OPTIMIZED && variables_declares(py, frame->code, name)) {
        *scope = "local";
        return 0;
    }
    *scope = object ? "global" : "builtin";
    return object ? object
                  : dict_lookup(py, cpython_field(py, frame->address, py->at.frame_builtins), name);
}

uint64_t variables_place(struct cpython *py, const struct python_frame *frame, const char *name)
{
    const int lists[] = {py->at.code_varnames, py->at.code_cellvars, py->at.code_freevars};
    uint64_t code = frame->code->address, slot = frame->address + py->at.frame_variables, found = 0;
    struct characters kinds = kinds_of(py, code);
    // Before 3.11, an argument that is also a cell has two slots, and the later one has its value.
    for (size_t list = 0; list < COUNT_OF(lists) && lists[list] != LAYOUT_ABSENT; list++) {
        uint64_t names, count;
        object_items(py, cpython_field(py, code, lists[list]), &names, &count);
        for (uint64_t i = 0; i < MIN(count, MAX_VARIABLES); i++) {
            const char *text = object_text(py, target_pointer(py->target, names + 8 * i));
            if (text && strcmp(text, name) == 0) {
                found = place_of(py, slot + 8 * i, list || is_cell_by_kind(py, &kinds, i));
                break;
            }
        }
        slot += 8 * count;
    }
    return frame->code->is_stub ? 0 : found;
}

uint64_t variables_local(struct cpython *py, const struct python_frame *frame, const char *name)
{
    uint64_t place = variables_place(py, frame, name);
    return place ? read_reference(py, place) : 0;
}

uint64_t variables_self(struct cpython *py, const struct python_frame *frame)
{
    struct variables variables = {0};
    variables_read(py, frame, &variables);
    return variables.list.count && variables.list.items[0].is_argument
               ? variables.list.items[0].object
               : 0;
}

bool variables_declares(struct cpython *py, const struct code *code, const char *name)
{
    const int lists[] = {py->at.code_varnames, py->at.code_cellvars, py->at.code_freevars};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        uint64_t names, count;
        object_items(py, cpython_field(py, code->address, lists[list]), &names, &count);
        for (uint64_t i = 0; i < MIN(count, MAX_VARIABLES); i++)
            if (object_equals_text(py, target_pointer(py->target, names + 8 * i), name))
                return true;
    }
    return false;
}

static const char *stem_of(struct arena *arena, const char *path)
{
    const char *name = text_basename(path), *dot = strrchr(name, '.');
    return arena_copy(arena, name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
}

const char *variables_name_of_globals(struct cpython *py, uint64_t globals)
{
    const char *name = object_text(py, dict_lookup(py, globals, "__name__"));
    if (!name || strcmp(name, "__main__") != 0)
        return name;
    const char *importable =
        object_text(py, dict_attribute(py, dict_lookup(py, globals, "__spec__"), "name"));
    if (importable)
        return importable;
    const char *file = object_text(py, dict_lookup(py, globals, "__file__"));
    return file && *file && *file != '<' ? stem_of(py->arena, file) : name;
}

const char *variables_module_name(struct cpython *py, const struct python_frame *frame)
{
    uint64_t globals = cpython_field(py, frame->address, py->at.frame_globals);
    const char *name = address_map_get(&py->module_names, globals);
    if (!name) {
        name = variables_name_of_globals(py, globals);
        if (!name || !*name)
            name = "<no module>";
        address_map_put(py->arena, &py->module_names, globals, (void *)name);
    }
    return name;
}
