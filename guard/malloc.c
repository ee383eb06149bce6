/** The functions that the guard replaces, and its start. In a program without Python it is idle. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "guard/heap.h"
#include "guard/libraries.h"
#include "guard/objects.h"

enum { HUGE_ARRAY_SIZE = 4 << 20 };

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    size_t (*malloc_usable_size)(void *);
} next;
static bool is_active;

/** Fails for dlsym() itself, which can do without the memory that it asks for. */
static bool find_next(void)
{
    static bool has_begun;
    if (!has_begun) {
        has_begun = true;
#define FIND(name) next.name = dlsym(RTLD_NEXT, #name)
        FIND(free), FIND(calloc), FIND(realloc), FIND(posix_memalign), FIND(memalign);
        FIND(aligned_alloc), FIND(malloc_usable_size), FIND(malloc);
    }
    return next.malloc;
}

static void *next_allocate(void *context, size_t size)
{
    (void)context;
    return next.malloc(size);
}

static void *next_allocate_zeroed(void *context, size_t count, size_t size)
{
    (void)context;
    return next.calloc(count, size);
}

static void *next_reallocate(void *context, void *pointer, size_t size)
{
    (void)context;
    return next.realloc(pointer, size);
}

static void next_release(void *context, void *pointer)
{
    (void)context;
    next.free(pointer);
}

static const struct allocator heap = {NULL, next_allocate, next_allocate_zeroed, next_reallocate,
                                      next_release};

static enum protection protection_for(const struct caller *caller)
{
    return libraries_is_runtime(caller->pc) ? PROTECT_NOTHING : PROTECT_BY_PAGES;
}

EXPORTED void *malloc(size_t size)
{
    if (!is_active)
        return find_next() ? next.malloc(size) : NULL;
    struct request request = {.caller = CALLER, .size = size, .alignment = MALLOC_ALIGNMENT};
    return heap_allocate(&heap, &request, protection_for(request.caller));
}

EXPORTED void *calloc(size_t count, size_t size)
{
    if (!is_active)
        return find_next() ? next.calloc(count, size) : NULL;
    struct request request = {.caller = CALLER,
                              .size = heap_product(count, size),
                              .alignment = MALLOC_ALIGNMENT,
                              .is_zeroed = true};
    return heap_allocate(&heap, &request, protection_for(request.caller));
}

EXPORTED void *realloc(void *pointer, size_t size)
{
    if (!is_active)
        return find_next() ? next.realloc(pointer, size) : NULL;
    struct request request = {.caller = CALLER, .size = size, .alignment = MALLOC_ALIGNMENT};
    if (!pointer || size)
        return heap_reallocate(&heap, pointer, &request, protection_for(request.caller));
    heap_free(&heap, pointer, request.caller);
    return NULL;
}

EXPORTED void free(void *pointer)
{
    if (pointer && is_active)
        heap_free(&heap, pointer, CALLER);
    else if (pointer && find_next())
        next.free(pointer);
}

/** NULL if the next allocator is to serve it, or to refuse it. */
static void *allocate_aligned(const struct caller *caller, size_t alignment, size_t size)
{
    if (!find_next() || !is_active || libraries_is_runtime(caller->pc) ||
        alignment < sizeof(void *) || alignment & (alignment - 1))
        return NULL;
    struct guard_frame origin;
    struct request request = {.caller = caller,
                              .size = size,
                              .alignment =
                                  alignment < MALLOC_ALIGNMENT ? MALLOC_ALIGNMENT : alignment};
    return blocks_allocate(&request, &origin)
               ?: marks_put(next.memalign(alignment, marks_padded(size)), size, origin);
}

EXPORTED int posix_memalign(void **ret, size_t alignment, size_t size)
{
    void *made = allocate_aligned(CALLER, alignment, size);
    if (!made)
        return next.posix_memalign(ret, alignment, size);
    *ret = made;
    return 0;
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return allocate_aligned(CALLER, alignment, size) ?: next.memalign(alignment, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate_aligned(CALLER, alignment, size) ?: next.aligned_alloc(alignment, size);
}

EXPORTED size_t malloc_usable_size(void *pointer)
{
    struct leaf *leaf = address_table_find((uintptr_t)pointer);
    const struct block *block = blocks_find(leaf, pointer);
    const struct mark *mark = address_table_mark(leaf, (uintptr_t)pointer);
    size_t size = block ? block->record.size : mark ? mark->size : 0;
    return size || !find_next() ? size : next.malloc_usable_size(pointer);
}

/** An array needs only its items' alignment, so its end can touch the guard page. Bytes keep more,
 * as they are often viewed as wider items. */
static size_t array_alignment(size_t size)
{
    return size % BUFFER_ALIGNMENT == sizeof(float) ? sizeof(float) : BUFFER_ALIGNMENT;
}

static void *make_array(const struct caller *caller, size_t size, bool is_zeroed)
{
    struct request request = {
        .caller = caller, .size = size, .alignment = array_alignment(size), .is_zeroed = is_zeroed};
    char *made = heap_allocate(&heap, &request, PROTECT_BY_PAGES);
    // As NumPy's own allocator does.
    size_t skipped = -(uintptr_t)made % slots_page_size;
    if (made && size >= HUGE_ARRAY_SIZE)
        madvise(made + skipped, size - skipped, MADV_HUGEPAGE);
    return made;
}

static void *allocate_array(void *context, size_t size)
{
    (void)context;
    return make_array(CALLER, size, false);
}

static void *allocate_zeroed_array(void *context, size_t count, size_t size)
{
    (void)context;
    return make_array(CALLER, heap_product(count, size), true);
}

static void *reallocate_array(void *context, void *pointer, size_t size)
{
    (void)context;
    struct request request = {.caller = CALLER, .size = size, .alignment = array_alignment(size)};
    return heap_reallocate(&heap, pointer, &request, PROTECT_BY_PAGES);
}

static void release_array(void *context, void *pointer, size_t size)
{
    (void)context, (void)size;
    heap_free(&heap, pointer, CALLER);
}

/** The start of Numba's NRT_MemInfo. */
struct numba_memory {
    size_t references;
    void (*release)(void *data, size_t size, void *context);
    void *context, *data;
    size_t size;
};

/** The hook in Numba sets this to Numba's own function, and puts the next in its place. */
EXPORTED struct numba_memory *(*pyframes_guard_numbas_allocate)(size_t size, unsigned alignment);

static void release_numbas(void *data, size_t size, void *context)
{
    (void)size, (void)context;
    heap_free(&heap, data, CALLER);
}

/** Numba puts an array's data in one block with its record and with padding, which would hide an
 * overrun. tracemalloc sees only such blocks. */
EXPORTED struct numba_memory *pyframes_guard_allocate_for_numba(size_t size, unsigned alignment)
{
    void *data = size && !objects_are_traced() ? make_array(CALLER, size, false) : NULL;
    struct numba_memory *memory = pyframes_guard_numbas_allocate(data ? 0 : size, alignment);
    if (data && memory)
        *memory = (struct numba_memory){memory->references, release_numbas, NULL, data, size};
    else
        free(data);
    return memory;
}

/** An allocator that comes before the guard would be given the guard's blocks to free. */
static bool is_in_front_of_libc(void)
{
    Dl_info first, libc;
    const ElfW(Sym) *symbol = NULL;
    // A program that takes the address of free() has a stub for it, which is no definition.
    return find_next() &&
           dladdr1(dlsym(RTLD_DEFAULT, "free"), &first, (void **)&symbol, RTLD_DL_SYMENT) &&
           (!symbol || !symbol->st_shndx ||
            libraries_has(RANGE_GUARD, (uintptr_t)first.dli_saddr)) &&
           dladdr(next.free, &libc) && libraries_has(RANGE_LIBC, (uintptr_t)libc.dli_saddr);
}

__attribute__((constructor)) static void start(void)
{
    static const struct array_allocator arrays = {allocate_array, allocate_zeroed_array,
                                                  reallocate_array, release_array};
    struct interpreter interpreter;
    int code = errno;
    if (traces_find_interpreter(&interpreter)) {
        libraries_start(&arrays);
        is_active = is_in_front_of_libc() && blocks_start();
    }
    if (is_active) {
        state_open_tally();
        state_count(GUARD_PROCESSES);
        const struct redirection ours[] = {{"malloc", (uintptr_t)malloc},
                                           {"calloc", (uintptr_t)calloc},
                                           {"realloc", (uintptr_t)realloc},
                                           {"free", (uintptr_t)free},
                                           {"malloc_usable_size", (uintptr_t)malloc_usable_size}};
        libraries_redirect(ours, sizeof(ours) / sizeof(*ours));
        // Without a GIL, the collector finds objects by walking the allocator's own heaps.
        if (interpreter.minor && !interpreter.is_free_threaded)
            objects_start();
    }
    dlerror();
    errno = code;
}

__attribute__((destructor)) static void finish(void)
{
    if (!is_active)
        return;
    state_flush_counts();
    blocks_check_at_exit();
}
