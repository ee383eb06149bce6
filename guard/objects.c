#include "guard/objects.h"

#include <dlfcn.h>

#include "guard/heap.h"
#include "guard/libraries.h"

enum { DOMAIN_RAW, DOMAIN_MEMORY, DOMAIN_OBJECT, LEAST_PAGED_SIZE = 4096 };
enum { SITES = 1 << 14, FIRST_HELD = 50000, HELD_ONE_IN = 61 };

static struct allocator next_memory, next_object;
static struct guard_freed_object *ring;
static uint32_t serial;
static void (*get)(int, struct allocator *);

static struct request request_for(const struct allocator *next, const struct caller *caller,
                                  size_t size)
{
    return (struct request){.caller = caller,
                            .size = size,
                            .is_object = next == &next_object,
                            .alignment = libraries_is_ctypes(caller->pc) ? BUFFER_ALIGNMENT
                                                                         : MALLOC_ALIGNMENT};
}

static void *allocate_for(const struct allocator *next, const struct caller *caller, size_t size,
                          bool is_zeroed)
{
    struct request request = request_for(next, caller, size);
    request.is_zeroed = is_zeroed;
    bool is_buffer =
        size >= LEAST_PAGED_SIZE || (!request.is_object && !libraries_is_runtime(caller->pc));
    return heap_allocate(next, &request, is_buffer ? PROTECT_BY_PAGES : PROTECT_BY_CANARY);
}

static void *allocate(void *context, size_t size)
{
    const struct allocator *next = context;
    // Nearly all calls take this way.
    if (next == &next_object && size < LEAST_PAGED_SIZE && size != blocks_chosen_size)
        return marks_put(next->allocate(next->context, marks_padded(size)), size,
                         traces_frame_with_gil());
    return allocate_for(next, CALLER, size, false);
}

static void *allocate_zeroed(void *next, size_t count, size_t size)
{
    return allocate_for(next, CALLER, heap_product(count, size), true);
}

static void *reallocate(void *next, void *pointer, size_t size)
{
    const struct caller *caller = CALLER;
    struct request request = request_for(next, caller, size);
    request.is_object &= pointer != NULL;
    // Freeing a block with pages reads the frames. greenlet frees what it has got here in the
    // middle of a switch, when those are torn.
    bool is_buffer = size >= LEAST_PAGED_SIZE && libraries_is_runtime(caller->pc);
    return heap_reallocate(next, pointer, &request,
                           is_buffer ? PROTECT_BY_PAGES : PROTECT_BY_CANARY);
}

static void free_memory(void *next, void *pointer)
{
    heap_free(next, pointer, CALLER);
}

/** Holding a block back takes it out of the processor's cache, so a busy line's are sampled. */
static bool is_sampled(const struct mark *mark)
{
    static uint16_t frees[SITES];
    uint16_t *count = &frees[(mark->code_low / 16 * 31 + mark->offset) % SITES];
    if (++*count < FIRST_HELD + HELD_ONE_IN)
        return *count <= FIRST_HELD;
    *count = FIRST_HELD;
    return true;
}

/** Returns the block that is to be freed now, which may be NULL. */
static void *quarantine(uint64_t *words, size_t size, const struct mark *mark, uintptr_t pc)
{
    uint32_t next = (serial + 1) % GUARD_POISON_SERIALS;
    struct guard_freed_object *entry = &ring[next % GUARD_FREED_OBJECTS];
    // Another interpreter may have a GIL and a heap of its own.
    if (!traces_read_in_main_interpreter(entry->freed_by))
        return words;
    void *oldest = (void *)entry->start; // NOLINT(performance-no-int-to-ptr)
    entry->start = (uintptr_t)words;
    entry->pc = pc;
    entry->serial = serial = next;
    entry->size = size;
    entry->allocated_by = marks_origin(mark);
    // With a count of 1, the next Py_DECREF uses the type.
    for (size_t i = 0; i < GUARD_HEADER_PLACES && 16 * (i + 1) <= size; i++) {
        entry->types[i] = words[2 * i + 1];
        words[2 * i] = 1;
        words[2 * i + 1] = GUARD_POISON + (uint64_t)next * GUARD_POISON_STRIDE;
    }
    state_count(GUARD_OBJECTS);
    return oldest;
}

static void free_object(void *context, void *pointer)
{
    (void)context;
    struct leaf *leaf = address_table_find((uintptr_t)pointer);
    size_t size = marks_take(leaf, pointer, true);
    struct block *block = size ? NULL : blocks_find(leaf, pointer);
    if (block) {
        blocks_free(block, pointer, CALLER);
        return;
    }
    const struct mark *mark = address_table_mark(leaf, (uintptr_t)pointer);
    if (size && size < LEAST_PAGED_SIZE && is_sampled(mark))
        pointer = quarantine(pointer, size, mark, (uintptr_t)__builtin_return_address(0));
    next_object.release(next_object.context, pointer);
}

void objects_start(void)
{
    get = dlsym(RTLD_DEFAULT, "PyMem_GetAllocator");
    void (*set)(int, struct allocator *) = dlsym(RTLD_DEFAULT, "PyMem_SetAllocator");
    ring = get && set ? state_map(GUARD_FREED_OBJECTS * sizeof(*ring)) : NULL;
    if (!ring)
        return;
    pyframes_guard.freed_objects = (uintptr_t)ring;
    get(DOMAIN_MEMORY, &next_memory);
    get(DOMAIN_OBJECT, &next_object);
    set(DOMAIN_MEMORY,
        &(struct allocator){&next_memory, allocate, allocate_zeroed, reallocate, free_memory});
    set(DOMAIN_OBJECT,
        &(struct allocator){&next_object, allocate, allocate_zeroed, reallocate, free_object});
}

bool objects_are_traced(void)
{
    // Only a hook has a context.
    struct allocator raw = {0};
    if (get)
        get(DOMAIN_RAW, &raw);
    return raw.context;
}
