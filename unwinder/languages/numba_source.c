#include "unwinder/languages/numba_source.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"

enum { MAX_VISITS = 20000, MAX_ITEMS = 2000, NAMED_DEPTH = 5, STRAY_DEPTH = 2, MAX_FRAMES = 32 };

struct search {
    struct cpython *py;
    const char *symbol;
    struct arena arena;
    struct address_map visited;
    struct address_map others; // the code of dispatchers that did not make this symbol
    const struct code *found;
    bool is_ambiguous;
};

/** The code behind a dispatcher or a cfunc. */
static const struct code *wrapped_code(struct cpython *py, uint64_t object)
{
    uint64_t function = dict_attribute(py, object, "py_func");
    return code_of_function(py, function ? function : dict_attribute(py, object, "_pyfunc"));
}

static bool made_symbol(struct search *search, uint64_t dispatcher)
{
    struct cpython *py = search->py;
    const char *wrapper = object_text(py, dict_attribute(py, dispatcher, "_wrapper_name"));
    if (wrapper)
        return text_ends_with(wrapper, search->symbol);
    struct dict_walk walk;
    dict_walk_start(py, dict_attribute(py, dispatcher, "overloads"), &walk);
    for (uint64_t key, result; dict_walk_next(&walk, &key, &result);) {
        uint64_t items = 0, count;
        object_items(py, result, &items, &count);
        for (uint64_t i = 0; i < count && i < MAX_ITEMS; i++) {
            uint64_t part = target_pointer(py->target, items + 8 * i);
            const struct object_type *type = object_type_of(py, part);
            if (type && text_ends_with(type->name, "FunctionDescriptor") &&
                object_equals_text(py, dict_attribute(py, part, "mangled_name"), search->symbol))
                return true;
        }
    }
    return false;
}

/** Look in and under `object` for the dispatcher that made the symbol. */
static void visit(struct search *search, uint64_t object, int depth)
{
    struct cpython *py = search->py;
    if (search->found || search->visited.count >= MAX_VISITS ||
        address_map_get(&search->visited, object))
        return;
    address_map_put(&search->arena, &search->visited, object, search);
    const struct object_type *type = object_type_of(py, object);
    if (!type)
        return;
    const struct code *code = type->kind == OBJECT_OTHER ? wrapped_code(py, object) : NULL;
    if (code && made_symbol(search, object)) {
        search->found = code;
        return;
    }
    if (code && dict_attribute(py, object, "overloads")) {
        address_map_put(&search->arena, &search->others, code->address, search);
        return;
    }
    if (!depth || type->kind == OBJECT_MODULE)
        return;
    uint64_t items = 0, count;
    object_items(py, object, &items, &count);
    for (uint64_t i = 0; i < count && i < MAX_ITEMS; i++)
        visit(search, target_pointer(py->target, items + 8 * i), depth - 1);
    struct dict_walk walk;
    if (type->kind == OBJECT_DICT)
        dict_walk_start(py, object, &walk);
    else
        dict_walk_attributes(py, object, &walk);
    for (uint64_t key, value; walk.index < MAX_ITEMS && dict_walk_next(&walk, &key, &value);)
        visit(search, value, depth - 1);
}

static void visit_stacks(struct search *search, struct capture *capture)
{
    vector_each (thread, &capture->threads) {
        for (size_t i = 0; i < thread->python.frames.count && i < MAX_FRAMES && !search->found;
             i++) {
            struct variables variables = {0};
            variables_read(search->py, &thread->python.frames.items[i], &variables);
            vector_each (variable, &variables.list)
                visit(search, variable->object, STRAY_DEPTH);
        }
    }
}

/** Follow a qualified name down through the code objects among `code`'s constants. */
static void descend(struct search *search, const struct code *code, const char *path)
{
    struct cpython *py = search->py;
    if (text_starts_with(path, "<locals>."))
        path += strlen("<locals>.");
    if (!*path) {
        search->is_ambiguous |= search->found && search->found != code;
        search->found = code;
        return;
    }
    size_t length = strcspn(path, ".");
    uint64_t items = 0, count;
    object_items(py, cpython_field(py, code->address, py->at.code_constants), &items, &count);
    for (uint64_t i = 0; i < count && search->visited.count++ < MAX_VISITS; i++) {
        uint64_t constant = target_pointer(py->target, items + 8 * i);
        if (cpython_field(py, constant, py->at.object_type) !=
            cpython_field(py, code->address, py->at.object_type))
            continue;
        const struct code *inner = code_at(py, constant);
        if (inner && strlen(inner->name) == length && memcmp(inner->name, path, length) == 0)
            descend(search, inner, path + length + (path[length] == '.'));
    }
    search->is_ambiguous |= search->visited.count > MAX_VISITS;
}

/** For a function that has no dispatcher in reach: it must be the only one of its name. */
static void find_by_name(struct search *search, struct capture *capture, uint64_t globals,
                         uint64_t named, const char *path)
{
    struct cpython *py = search->py;
    search->visited = (struct address_map){0};
    vector_each (thread, &capture->threads)
        vector_each (frame, &thread->python.frames)
            if (strcmp(frame->code->name, "<module>") == 0 &&
                cpython_field(py, frame->address, py->at.frame_globals) == globals)
                descend(search, frame->code, path);
    const struct code *outer = code_of_function(py, named);
    if (!outer)
        outer = wrapped_code(py, named);
    size_t length = strcspn(path, ".");
    if (!search->found && outer && strlen(outer->name) == length &&
        memcmp(outer->name, path, length) == 0)
        descend(search, outer, path + length + (path[length] == '.'));
    // A dispatcher of that name which did not make the symbol is a later definition. A closure has
    // many dispatchers for one code object.
    if (search->is_ambiguous || (search->found && !strstr(path, "<locals>") &&
                                 address_map_get(&search->others, search->found->address)))
        search->found = NULL;
}

/** The globals of the longest start of `*path` that is a module; `*path` becomes the rest. */
static uint64_t split_module(struct cpython *py, char **path)
{
    for (char *dot = *path + strlen(*path); dot > *path; dot--) {
        if (*dot != '.')
            continue;
        *dot = '\0';
        uint64_t globals = threads_module_globals(py, *path);
        *dot = '.';
        if (globals) {
            *path = dot + 1;
            return globals;
        }
    }
    return 0;
}

const struct code *numba_source_find(struct capture *capture, const struct numba_name *name)
{
    struct cpython *py = &capture->python;
    if (py->state != CPYTHON_RUNNING)
        return NULL;
    struct search search = {.py = py, .symbol = name->body};
    char *path = arena_strdup(&search.arena, name->path);
    uint64_t globals = split_module(py, &path);
    uint64_t named = dict_lookup(py, globals, arena_copy(&search.arena, path, strcspn(path, ".")));
    visit(&search, named, NAMED_DEPTH);
    // Numba's own functions are templates, whose dispatchers no variable holds.
    if (!text_starts_with(name->path, "numba.")) {
        visit(&search, globals, STRAY_DEPTH + 1);
        visit_stacks(&search, capture);
    }
    if (!search.found && globals)
        find_by_name(&search, capture, globals, named, path);
    arena_deinit(&search.arena);
    return search.found;
}

const struct code *numba_source_find_method(struct capture *capture, const struct numba_name *name,
                                            const struct code *caller, const char **function)
{
    struct cpython *py = &capture->python;
    // Numba names a jitclass instance's type with the address of the class's type in it.
    const char *mark =
        name->signature.types.count ? strchr(name->signature.types.items[0], '#') : NULL;
    uint64_t names, count;
    if (!caller || !mark || strcmp(name->path, "<dynamic>.method") != 0 ||
        !object_items(py, cpython_field(py, caller->address, py->at.code_names), &names, &count) ||
        count != 1)
        return NULL;
    const char *method = object_text(py, target_pointer(py->target, names));
    uint64_t methods = dict_attribute(py, strtoull(mark + 1, NULL, 16), "jit_methods");
    uint64_t dispatcher = method ? dict_lookup(py, methods, method) : 0;
    const char *module = object_text(py, dict_attribute(py, dispatcher, "__module__"));
    const char *qualified = object_text(py, dict_attribute(py, dispatcher, "__qualname__"));
    const struct code *code = wrapped_code(py, dispatcher);
    if (!module || !qualified || !code)
        return NULL;
    if (capture->main_module && strcmp(module, "__main__") == 0)
        module = capture->main_module;
    *function = arena_printf(py->arena, "%s.%s", module, qualified);
    return code;
}
