#include "unwinder/capture/core_pages.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "unwinder/cpython/bytecode.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/image/dynamic.h"
#include "unwinder/support/source_path.h"

enum {
    RED_ZONE = 128,
    MAX_STACK = 64 << 20,
    MAX_FOREIGN_STACK = 256 << 10, // whose top is not known
    THREAD_DATA = 16 << 10,        // on each side of the thread pointer
    MAX_ZEROED_DATA = 4 << 20,     // of a library; more is an array
    MAX_JIT_CODE = 16 << 20,
    LINK_MAP_SIZE = 0x500,
    MAX_LINKS = 10000,
};
/** Each stage of following pointers may add this many pages, or look at this many objects. */
enum { POINTED_PAGES = 512, OBJECT_PAGES = 1024, MAX_OBJECTS = 20000 };

static void keep_libraries(struct capture *capture)
{
    struct target *target = capture->target;
    vector_each (mapping, &target->mappings) {
        const struct module *module = modules_starting_at(capture->modules, mapping);
        for (size_t i = 0; module && i < module->segments.count; i++) {
            const struct elf_segment *segment = &module->segments.items[i];
            uint64_t start = module->bias + segment->address;
            if (segment->type == PT_LOAD && segment->protection & PROT_WRITE &&
                target_mapping(target, start + segment->file_size - 1))
                target_keep_range(
                    target, start,
                    start + MIN(segment->memory_size, segment->file_size + MAX_ZEROED_DATA));
        }
        // A JIT may map its code from a file in memory.
        bool has_file = mapping->path && (modules_file_at(capture->modules, mapping->start) ||
                                          !(mapping->deleted || mapping->protection & PROT_WRITE));
        if (!has_file && mapping->protection & PROT_EXEC)
            target_keep_range(target, mapping->start,
                              MIN(mapping->end, mapping->start + MAX_JIT_CODE));
        mapping->is_partly_saved |= !has_file;
    }
}

static void keep_loaders_list(struct capture *capture)
{
    struct target *target = capture->target;
    struct module *program = modules_file_at(capture->modules, target->entry),
                  *loader = modules_named(capture->modules, "ld-*");
    struct symbol list = {.address = program ? dynamic_entry(program, DT_DEBUG) : 0};
    if (!list.address && !(loader && symbols_find_exported(loader, "_r_debug", &list)))
        return;
    uint64_t link = target_pointer(target, list.address + offsetof(struct r_debug, r_map));
    for (int i = 0; link && i < MAX_LINKS; i++) {
        target_keep_range(target, link, link + LINK_MAP_SIZE);
        uint64_t name = target_pointer(target, link + offsetof(struct link_map, l_name));
        // Debuggers read a name in blocks.
        const char *text = target_string(target, name, PATH_MAX);
        target_keep_range(target, name, name + (text ? strlen(text) : 0) + 64);
        link = target_pointer(target, link + offsetof(struct link_map, l_next));
    }
}

/** A stack's mapping may have been merged with an array above it, so its top is sought. */
static void keep_stack(struct target *target, const struct thread *thread, uint64_t main_stack)
{
    uint64_t pthread = thread->os.pthread;
    const struct mapping *last = NULL;
    vector_each (frame, &thread->native.frames) {
        uint64_t sp = frame->registers.value[REGISTER_SP];
        const struct mapping *mapping = target_mapping(target, sp);
        if (!mapping || mapping == last)
            continue;
        uint64_t top = mapping == target_mapping(target, main_stack) ? mapping->end
                       : pthread > sp && pthread < mapping->end      ? pthread
                                                                     : sp + MAX_FOREIGN_STACK;
        target_keep_range(target, MAX(sp - RED_ZONE, mapping->start),
                          MIN(MIN(top, sp + MAX_STACK), mapping->end));
        last = mapping;
    }
    if (!pthread)
        return;
    target_keep_range(target, pthread - THREAD_DATA, pthread + THREAD_DATA / 2);
    // The table of its libraries' thread-local data, by which a debugger finds errno.
    uint64_t table =
        target_pointer(target, thread->os.thread_pointer ? thread->os.thread_pointer : pthread);
    target_keep_range(target, table, table + 1);
    table = target_pointer(target, pthread + sizeof(table));
    target_keep_range(target, table - 16, table + TARGET_PAGE_SIZE);
}

/** What a native frame's arguments and variables point to, the innermost frames' first. */
static void keep_pointed(struct target *target, const struct thread *thread, size_t limit)
{
    uint64_t word;
    vector_each (frame, &thread->native.frames)
        for (size_t at = 0;
             target->kept.pages.count < limit && stack_next_word(target, frame, &at, &word);)
            if (target_mapping(target, word) && target_mapping(target, word)->is_partly_saved)
                target_keep_range(target, word, word + 64);
}

struct reach {
    struct cpython *py;
    struct address_map seen;
    VECTOR(uint64_t) objects; // those nearest to the frames first
};

static bool is_new(struct reach *reach, uint64_t address)
{
    if (!address || address_map_get(&reach->seen, address) || reach->seen.count >= MAX_OBJECTS)
        return false;
    address_map_put(reach->py->arena, &reach->seen, address, reach);
    return true;
}

/** Enough to look its names up. With `is_wanted`, its values are to be kept too. */
static void add_names(struct reach *reach, struct dict_walk *walk, bool is_wanted)
{
    uint64_t key, value;
    for (int i = 0; i < MAX_OBJECTS && dict_walk_next(walk, &key, &value); i++) {
        object_text(reach->py, key);
        object_type_of(reach->py, value);
        if (is_wanted && is_new(reach, value))
            *vector_push(reach->py->arena, &reach->objects) = value;
    }
}

static void add_dict(struct reach *reach, uint64_t dict, bool is_wanted)
{
    struct dict_walk walk;
    dict_walk_start(reach->py, is_new(reach, dict) ? dict : 0, &walk);
    add_names(reach, &walk, is_wanted);
}

/** As `print` reads it, and as an expression reads its attributes. Those then have their turn. */
static void keep_object(struct reach *reach, uint64_t object)
{
    struct cpython *py = reach->py;
    AUTO_BUFFER struct buffer text = {0};
    repr_append(py, object, &repr_whole, &text);
    const struct object_type *type = object_type_of(py, object);
    if (!type || type->kind == OBJECT_MODULE || type->kind == OBJECT_FUNCTION)
        return;
    uint64_t bases[TYPE_MAX_BASES];
    for (size_t i =
             object_type_order(py, type->kind == OBJECT_TYPE ? object : type->address, bases);
         i--;)
        add_dict(reach, cpython_field(py, bases[i], py->at.type_dict), false);
    struct dict_walk walk;
    dict_walk_attributes(py, object, &walk);
    add_names(reach, &walk, type->kind != OBJECT_TYPE);
}

/** Of the user's own frames, or of the libraries'. */
static void add_frames(struct reach *reach, const struct thread *thread, bool are_users)
{
    struct cpython *py = reach->py;
    vector_each (frame, &thread->python.frames) {
        if (source_path_is_in_library(frame->code->file) == are_users ||
            reach->seen.count >= MAX_OBJECTS)
            continue;
        if (is_new(reach, frame->code->address))
            bytecode_read(py, frame->code, py->arena);
        struct variables variables = {0};
        variables_read(py, frame, &variables);
        vector_each (variable, &variables.list)
            if (is_new(reach, variable->object))
                *vector_push(py->arena, &reach->objects) = variable->object;
        add_dict(reach, cpython_field(py, frame->address, py->at.frame_globals), are_users);
        add_dict(reach, cpython_field(py, frame->address, py->at.frame_builtins), false);
    }
}

static void keep_objects(struct capture *capture)
{
    struct reach reach = {.py = &capture->python};
    for (int are_users = 1; are_users >= 0; are_users--)
        vector_each (thread, &capture->threads)
            add_frames(&reach, thread, are_users);
    size_t limit = capture->target->kept.pages.count + OBJECT_PAGES;
    for (size_t i = 0; i < reach.objects.count && capture->target->kept.pages.count < limit; i++)
        keep_object(&reach, reach.objects.items[i]);
}

static bool accepts_none(struct module *object, void *context)
{
    (void)object, (void)context;
    return false;
}

/** The kernel puts these random bytes at the top of the main stack. */
static uint64_t find_main_stack(const struct target *target)
{
    for (struct cursor entries = target->auxv; entries.left && !entries.failed;) {
        uint64_t type = cursor_integer(&entries, 8), value = cursor_integer(&entries, 8);
        if (type == AT_RANDOM)
            return value;
    }
    return 0;
}

void core_pages_keep(struct capture *capture)
{
    struct target *target = capture->target;
    uint64_t main_stack = find_main_stack(target);
    keep_libraries(capture);
    keep_loaders_list(capture);
    jit_list_search_all(&capture->jit, "", accepts_none, NULL);
    vector_each (thread, &capture->threads)
        keep_stack(target, thread, main_stack);
    if (capture->python.state == CPYTHON_RUNNING)
        keep_objects(capture);
    size_t limit = target->kept.pages.count + POINTED_PAGES;
    for (int has_signal = 1; has_signal >= 0; has_signal--)
        vector_each (thread, &capture->threads)
            if ((thread->os.tid == target->signal.tid) == has_signal)
                keep_pointed(target, thread, limit);
    // A debugger needs the frame pointer of a thread that was not stopped. Unwinding has found it.
    vector_each (thread, &capture->threads) {
        if (thread->is_stray)
            continue;
        struct target_thread *os = &target->threads.items[thread - capture->threads.items];
        vector_each (frame, &thread->native.frames)
            if (!os->sets.count && !os->registers.value[REGISTER_FP])
                os->registers.value[REGISTER_FP] = frame->registers.value[REGISTER_FP];
    }
}
