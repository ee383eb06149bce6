#include "unwinder/waits/locks/lent_locks.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/generator.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/cpython/with_blocks.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"
#include "unwinder/target/files.h"
#include "unwinder/waits/locks/held_locks.h"

enum { MAX_FRAMES = 64, MAX_NAMES = 256, MAX_SOURCE_SIZE = 4 << 20 };

struct search {
    struct cpython *py;
    uint64_t lock;
    const struct python_frame *frame; // in which names are looked up
};

/** Whether the dotted name that ends at `end` is known to lead to something other than the lock. */
static bool names_other_object(const struct search *search, const char *line, const char *end)
{
    struct cpython *py = search->py;
    const char *start = end, *scope;
    while (start > line && (isalnum((unsigned char)start[-1]) || strchr("_.", start[-1])))
        start--;
    char *rest = arena_copy(py->arena, start, end - start);
    uint64_t object = variables_lookup(py, search->frame, strsep(&rest, "."), &scope);
    for (const char *name; object && (name = strsep(&rest, "."));)
        object = object_is(py, object, OBJECT_MODULE)
                     ? dict_lookup(py, cpython_field(py, object, py->at.module_dict), name)
                     : dict_attribute(py, object, name);
    // A Condition releases the lock that it is made over.
    return object && object != search->lock && dict_attribute(py, object, "_lock") != search->lock;
}

/** The bytecode for `x.release` differs in each version, so the source says what `x` is. */
static bool code_releases(const struct search *search, const struct code *code)
{
    if (!code || source_path_is_in_library(code->file) ||
        !code_has_name(search->py, code, "release release_lock"))
        return false;
    AUTO_BUFFER struct buffer source = {0};
    files_read(search->py->target, code->file, MAX_SOURCE_SIZE, &source);
    bool is_module = strcmp(code->name, "<module>") == 0, has_other = false;
    size_t depth = SIZE_MAX; // of the definition whose body this is or, in a module, is not
    char *rest = source.data;
    for (int number = 1; rest; number++) {
        const char *line = strsep(&rest, "\n"), *text = line + strspn(line, " \t");
        if (number < code->first_line || strchr("#\r)", *text))
            continue;
        if (depth != SIZE_MAX && (size_t)(text - line) <= depth) {
            if (!is_module)
                break;
            depth = SIZE_MAX;
        }
        if (depth == SIZE_MAX &&
            (text_starts_with(text, "def ") || text_starts_with(text, "async def ")))
            depth = text - line;
        bool is_inside = is_module == (depth == SIZE_MAX);
        for (const char *at = text; is_inside && (at = strstr(at, ".release")); at++)
            if (!(has_other = names_other_object(search, line, at)))
                return true;
    }
    return !has_other;
}

static bool function_releases(const struct search *search, uint64_t function)
{
    struct cpython *py = search->py;
    return object_is(py, function, OBJECT_FUNCTION) &&
           code_releases(search, code_at(py, cpython_field(py, function, py->at.function_code)));
}

/** A function or a method that the frame's code names may have returned with the lock let go. */
static bool callee_releases(const struct search *search)
{
    struct cpython *py = search->py;
    const struct python_frame *frame = search->frame;
    uint64_t names, count = 0, globals = cpython_field(py, frame->address, py->at.frame_globals),
                    self = variables_self(py, frame);
    // A module's code names every function that it defines.
    if (strcmp(frame->code->name, "<module>") != 0 && !source_path_is_in_library(frame->code->file))
        object_items(py, cpython_field(py, frame->code->address, py->at.code_names), &names,
                     &count);
    for (uint64_t i = 0; i < MIN(count, MAX_NAMES); i++) {
        const char *name = object_text(py, target_pointer(py->target, names + 8 * i));
        if (name && (function_releases(search, dict_lookup(py, globals, name)) ||
                     (self && function_releases(search, dict_class_attribute(py, self, name)))))
            return true;
    }
    return false;
}

static bool manager_releases(const struct search *search, uint64_t manager)
{
    struct cpython *py = search->py;
    struct generator generator;
    return generator_read(py, dict_attribute(py, manager, "gen"), &generator)
               ? code_releases(&(struct search){py, search->lock, &generator.frame},
                               generator.frame.code)
               : function_releases(search, dict_class_attribute(py, manager, "__enter__"));
}

bool lent_locks_may_include(struct cpython *py, const struct python_stack *stack, uint64_t lock)
{
    for (size_t i = 0; i < MIN(stack->frames.count, MAX_FRAMES); i++) {
        const struct search search = {py, lock, &stack->frames.items[i]};
        uint64_t managers[WITH_BLOCKS_MAX];
        for (size_t count = with_blocks_managers(py, search.frame, managers); count--;)
            if (manager_releases(&search, managers[count]))
                return true;
        if (code_releases(&search, search.frame->code) || callee_releases(&search))
            return true;
        if (held_locks_in_frame(py, search.frame, lock, NULL))
            break;
    }
    return false;
}
