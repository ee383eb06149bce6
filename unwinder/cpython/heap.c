#include "unwinder/cpython/heap.h"

enum { GENERATIONS = 3, LINK_FLAGS = 3, PROGRESS_INTERVAL = 1 << 16 };
enum { GC_BIT_TRACKED = 1, PRE_HEADER_SIZE = 16, MAX_PADDING_BLOCKS = 3 };

struct search {
    struct cpython *py;
    bool (*is_wanted)(struct cpython *py, const struct object_type *type);
    struct arena *arena;
    struct objects *found;
    struct address_map verdicts; // by type
    size_t steps;
    int lost_heads;
    enum heap_outcome outcome;
};

static bool may_go_on(struct search *search)
{
    if (search->py->target->progress && search->steps % PROGRESS_INTERVAL == 0)
        search->py->target->progress();
    if (++search->steps > HEAP_MAX_OBJECTS)
        search->outcome = HEAP_TOO_LARGE;
    return search->outcome != HEAP_TOO_LARGE;
}

static void visit(struct search *search, uint64_t object)
{
    static char yes, no;
    struct cpython *py = search->py;
    uint64_t address = cpython_field(py, object, py->at.object_type);
    char *verdict = address_map_get(&search->verdicts, address);
    const struct object_type *type = verdict ? NULL : object_type_at(py, address);
    if (type) {
        verdict = search->is_wanted(py, type) ? &yes : &no;
        address_map_put(search->arena, &search->verdicts, address, verdict);
    }
    if (verdict == &yes)
        *vector_push(search->arena, search->found) = object;
}

static bool is_list_head(struct target *target, uint64_t head)
{
    uint64_t first = target_pointer(target, head) & ~(uint64_t)LINK_FLAGS;
    return first && (target_pointer(target, first + 8) & ~(uint64_t)LINK_FLAGS) == head;
}

/** Debian's build aligns the heads to 4 bytes and not to 8, which may put them that much earlier.
 */
static void walk_generation(struct search *search, uint64_t head)
{
    struct cpython *py = search->py;
    if (is_list_head(py->target, head) || is_list_head(py->target, head - 4))
        head -= is_list_head(py->target, head) ? 0 : 4;
    else
        search->lost_heads++;
    uint64_t mark = head, node = head;
    for (size_t count = 1; may_go_on(search); count++) {
        node = target_pointer(py->target, node) & ~(uint64_t)LINK_FLAGS;
        if (node == head)
            return;
        if (!node || node == mark) {
            search->outcome = HEAP_BROKEN;
            return;
        }
        // A list that loops short of its head comes back to one of ever later marks.
        if ((count & (count - 1)) == 0)
            mark = node;
        visit(search, node + py->at.gc_head_sizeof);
    }
}

/** A page of mimalloc's is described in its segment's header, by a record for its first slice. */
static void walk_page(struct search *search, uint64_t page, uint64_t pre_header)
{
    struct cpython *py = search->py;
    const struct offsets *at = &py->at;
    uint64_t segment = page >> at->segment_shift << at->segment_shift;
    uint64_t slice = (page - segment - at->segment_pages) / at->page_sizeof;
    uint64_t start = segment + (slice << at->slice_shift);
    uint64_t size = (uint64_t)cpython_small_field(py, page, 0, 4) << at->slice_shift;
    uint64_t block_size = cpython_small_field(py, page, at->page_block_size, 4);
    uint64_t blocks = cpython_small_field(py, page, at->page_capacity, 2) + MAX_PADDING_BLOCKS;
    for (uint64_t i = 0; i < blocks && (i + 1) * block_size <= size && may_go_on(search); i++) {
        uint64_t object = start + i * block_size + pre_header;
        if (cpython_small_field(py, object, at->object_gc_bits, 1) & GC_BIT_TRACKED)
            visit(search, object);
    }
}

/** Without a GIL there are no lists of objects, but tracked ones have heaps to themselves. */
static void walk_heap(struct search *search, uint64_t heap, uint64_t pre_header)
{
    struct cpython *py = search->py;
    const struct offsets *at = &py->at;
    for (int queue = 0; queue < at->heap_queue_count; queue++) {
        for (uint64_t page =
                 cpython_field(py, heap, at->heap_queues + queue * at->heap_queue_sizeof);
             page && may_go_on(search); page = cpython_field(py, page, at->page_next)) {
            if (cpython_field(py, page, at->page_heap) != heap) {
                search->outcome = HEAP_BROKEN;
                break;
            }
            walk_page(search, page, pre_header);
        }
    }
}

static enum heap_outcome
walk_all(struct cpython *py, const struct thread_states *states, uint64_t interpreter,
         bool (*is_wanted)(struct cpython *py, const struct object_type *type), struct arena *arena,
         struct objects *ret)
{
    const struct offsets *at = &py->at;
    struct search search = {.py = py, .is_wanted = is_wanted, .arena = arena, .found = ret};
    if (py->free_threaded) {
        vector_each (state, &states->list) {
            if (state->interpreter != interpreter)
                continue;
            walk_heap(&search, state->address + at->thread_gc_heaps, 0);
            walk_heap(&search, state->address + at->thread_gc_heaps + at->heap_sizeof,
                      PRE_HEADER_SIZE);
        }
        return search.steps ? search.outcome : HEAP_BROKEN;
    }
    // A collection keeps the objects that it is working on in lists of its own.
    if (threads_may_be_collecting(py, interpreter))
        search.outcome = HEAP_BROKEN;
    uint64_t gc =
        cpython_since(py, 3, 9) ? interpreter + at->interp_gc : py->runtime + at->runtime_gc;
    for (int generation = 0; generation < GENERATIONS; generation++)
        walk_generation(&search, gc + (at->gc_youngest + generation * at->gc_generation_sizeof));
    walk_generation(&search, gc + at->gc_frozen);
    // A change that is under way leaves at most two lists open.
    return search.lost_heads >= GENERATIONS ? HEAP_MISFIT : search.outcome;
}

/** A small core has what the search found, in place of all the pages that it went through. */
enum heap_outcome heap_find(struct cpython *py, const struct thread_states *states,
                            uint64_t interpreter,
                            bool (*is_wanted)(struct cpython *py, const struct object_type *type),
                            struct arena *arena, struct objects *ret)
{
    struct target *target = py->target;
    if (target->core.is_small) {
        struct search search = {.py = py, .is_wanted = is_wanted, .arena = arena, .found = ret};
        vector_each (found, &target->core.found)
            if (found->interpreter == interpreter)
                visit(&search, found->object);
        return target->core.search_outcome % (HEAP_MISFIT + 1);
    }
    bool was_keeping = target->kept.is_on;
    size_t before = ret->count;
    target->kept.is_on = false;
    enum heap_outcome outcome = walk_all(py, states, interpreter, is_wanted, arena, ret);
    if (!was_keeping)
        return outcome;
    target_keep_pages(target);
    // The types that it has met would not be read again.
    py->types = (struct address_map){0};
    if (outcome != HEAP_WHOLE)
        target->core.search_outcome = outcome;
    for (size_t i = before; i < ret->count; i++)
        *vector_push(&target->arena, &target->core.found) =
            (struct found_object){interpreter, ret->items[i]};
    return outcome;
}

const char *heap_explain(enum heap_outcome outcome)
{
    static const char *const reasons[] = {
        [HEAP_BROKEN] = "the garbage collector is at work, or its objects cannot all be read",
        [HEAP_TOO_LARGE] = "only the first ten million objects are looked at",
        [HEAP_MISFIT] = "this build of Python lays out its garbage collector in an unknown way"};
    return reasons[outcome];
}
