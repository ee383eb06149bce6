#include "unwinder/cpython/libraries/task_list.h"

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/set.h"
#include "unwinder/image/module_files.h"

/** From 3.14 a task in C is linked into a list, by a node that only its thread's id may follow. */
enum { NODE_NEXT = 0, NODE_PREVIOUS = 8, NODE_SIZE = 16 };

/** The words of the `.AsyncioDebug` section that are of use here. */
enum { DECLARED_TASK_SIZE = 0, DECLARED_NODE = 6, DECLARED_INTERPRETER = 8, DECLARED_THREAD = 12 };

struct list_offsets {
    uint64_t node, interpreter, thread;
};

struct search {
    struct cpython *py;
    struct arena *arena;
    struct objects *tasks;
};

static bool add(const struct search *search, uint64_t object)
{
    if (search->tasks->count == TASK_LIST_LIMIT) {
        target_warn(search->py->target, "only %d asyncio tasks are read", TASK_LIST_LIMIT);
        return false;
    }
    *vector_push(search->arena, search->tasks) = object;
    return true;
}

static void warn_of_damage(const struct search *search)
{
    target_warn(search->py->target,
                "asyncio's list of tasks cannot be read to its end: tasks may be missing");
}

static void add_set(const struct search *search, uint64_t set)
{
    struct set_walk walk = set_walk_start(search->py, set);
    bool is_set = object_is(search->py, set, OBJECT_SET);
    for (uint64_t item; is_set && set_walk_next(&walk, &item);)
        if (!add(search, item))
            return;
    if (!is_set || walk.left)
        warn_of_damage(search);
}

static void add_weak_set(const struct search *search, uint64_t weak_set)
{
    struct objects references = {0};
    add_set(&(struct search){search->py, search->arena, &references},
            dict_attribute(search->py, weak_set, "data"));
    // A set's order is as good as random, which would defeat the cache of pages.
    objects_sort(&references);
    vector_each (reference, &references)
        if (!add(search, object_word(search->py, *reference, 0)))
            return;
}

static void add_list(const struct search *search, uint64_t head, uint64_t node_offset)
{
    struct cpython *py = search->py;
    // As each node must link back, the walk can come round only to the head.
    uint64_t node = head;
    for (uint64_t next; (next = cpython_field(py, node, NODE_NEXT)) != head; node = next) {
        if (cpython_field(py, next, NODE_PREVIOUS) != node) {
            warn_of_damage(search);
            return;
        }
        if (!add(search, next - node_offset))
            return;
    }
}

static uint64_t debug_section_of(struct module *module)
{
    MODULE_READING(module, MODULE_FILE, 0);
    GElf_Shdr header;
    Elf *elf = module_elf(module);
    Elf_Scn *section = elf ? module_find_section(elf, ".AsyncioDebug") : NULL;
    return section && gelf_getshdr(section, &header) ? module->bias + header.sh_addr : 0;
}

/** The lists have moved between patch releases, so what the module declares overrides the table. */
static struct list_offsets find_offsets(struct cpython *py, struct modules *modules, uint64_t type)
{
    uint64_t size = cpython_field(py, type, py->at.type_basicsize), declared[DECLARED_THREAD + 1];
    // The type's table of methods, which is in the module's image, comes before that of members.
    struct module *module =
        modules_file_at(modules, cpython_field(py, type, py->at.type_members - 8));
    uint64_t section = module ? debug_section_of(module) : 0;
    if (section && target_read(py->target, section, declared, sizeof(declared)) &&
        declared[DECLARED_TASK_SIZE] == size)
        return (struct list_offsets){declared[DECLARED_NODE], declared[DECLARED_INTERPRETER],
                                     declared[DECLARED_THREAD]};
    return (struct list_offsets){size - NODE_SIZE - (py->free_threaded ? 8 : 0),
                                 py->at.interp_tasks, py->at.thread_tasks};
}

static void add_interpreter(const struct search *search, struct modules *modules,
                            const struct thread_states *states, uint64_t interpreter)
{
    struct cpython *py = search->py;
    uint64_t globals = threads_module_globals_in(py, interpreter, "asyncio.tasks");
    uint64_t weak_set =
        dict_lookup(py, globals, cpython_since(py, 3, 12) ? "_scheduled_tasks" : "_all_tasks");
    uint64_t eager = dict_lookup(py, globals, "_eager_tasks");
    uint64_t c_type = dict_lookup(py, globals, "_CTask");
    if (globals && !cpython_since(py, 3, 7))
        target_warn(py->target, "asyncio's tasks are read from Python 3.7 on");
    if (weak_set)
        add_weak_set(search, weak_set);
    if (eager)
        add_set(search, eager);
    if (!c_type || !cpython_since(py, 3, 14))
        return;
    struct list_offsets at = find_offsets(py, modules, c_type);
    add_list(search, interpreter + at.interpreter, at.node);
    vector_each (state, &states->list)
        if (state->interpreter == interpreter)
            add_list(search, state->address + at.thread, at.node);
}

void task_list_read(struct cpython *py, struct modules *modules, const struct thread_states *states,
                    struct arena *arena, struct objects *ret)
{
    struct search search = {py, arena, ret};
    vector_each (state, &states->list)
        if (state == states->list.items || state[-1].interpreter != state->interpreter)
            add_interpreter(&search, modules, states, state->interpreter);
    objects_sort(ret);
}
