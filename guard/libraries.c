#include "guard/libraries.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr)

/** NumPy's PyDataMem_Handler, from 1.22. The default one is a variable that has no symbol. */
struct array_handler {
    char name[127];
    uint8_t version;
    void *context;
    struct array_allocator allocator;
};

struct range libraries_ranges[RANGES];
static const struct array_allocator *array_allocator;
static bool has_numpy, has_numba;

static struct {
    uintptr_t bias;
    const ElfW(Sym) * symbols;
    const char *names;
} libc;

static struct range range_of(const struct dl_phdr_info *library)
{
    struct range range = {0};
    for (const ElfW(Phdr) *segment = library->dlpi_phdr;
         segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        range.start = range.size ? range.start : library->dlpi_addr + segment->p_vaddr;
        range.size = library->dlpi_addr + segment->p_vaddr + segment->p_memsz - range.start;
    }
    return range;
}

/** Fails if the library has yet to be relocated. */
static bool hook_numpy(const struct dl_phdr_info *library)
{
    static const struct array_handler expected = {.name = "default_allocator", .version = 1};
    struct range range = range_of(library);
    for (const ElfW(Phdr) *segment = library->dlpi_phdr;
         segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
        struct array_handler *handler =
            segment->p_type == PT_LOAD && segment->p_flags & PF_W
                ? memmem((void *)(library->dlpi_addr + segment->p_vaddr), segment->p_filesz,
                         &expected, offsetof(struct array_handler, context))
                : NULL;
        if (handler && (uintptr_t)handler->allocator.release - range.start >= range.size)
            return false;
        if (handler)
            handler->allocator = *array_allocator;
    }
    return true;
}

/** The library must have its ELF header at its bias, as one that a linker has just made does. */
static struct dl_phdr_info describe(const struct link_map *library)
{
    const ElfW(Ehdr) *header = (void *)library->l_addr;
    return (struct dl_phdr_info){.dlpi_addr = library->l_addr,
                                 .dlpi_phdr = (void *)(library->l_addr + header->e_phoff),
                                 .dlpi_phnum = header->e_phnum};
}

static bool is_named(const struct link_map *library, const char *start)
{
    return library->l_addr && strncmp(basename(library->l_name), start, strlen(start)) == 0;
}

void libraries_scan(void)
{
    // dl_iterate_phdr() takes a lock, which a fork would copy, and whose holder may want the GIL.
    for (const struct link_map *library = _r_debug.r_map;
         library && _r_debug.r_state == RT_CONSISTENT; library = library->l_next) {
        struct dl_phdr_info found;
        if (!libraries_ranges[RANGE_CTYPES].size && is_named(library, "_ctypes."))
            libraries_ranges[RANGE_CTYPES] = range_of((found = describe(library), &found));
        if (!has_numpy && is_named(library, "_multiarray_umath."))
            has_numpy = hook_numpy((found = describe(library), &found));
        if (!has_numba && (has_numba = is_named(library, "_nrt_python.")))
            state_count(GUARD_NUMBA_LOADS);
    }
}

static void find_libc_symbols(const struct dl_phdr_info *library)
{
    libc.bias = library->dlpi_addr;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr;
         segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
        for (const ElfW(Dyn) *entry = (void *)(libc.bias + segment->p_vaddr);
             segment->p_type == PT_DYNAMIC && entry->d_tag; entry++) {
            if (entry->d_tag == DT_SYMTAB)
                libc.symbols = (void *)entry->d_un.d_ptr;
            else if (entry->d_tag == DT_STRTAB)
                libc.names = (void *)entry->d_un.d_ptr;
        }
    }
}

static int note_runtime(struct dl_phdr_info *library, size_t size, void *addresses)
{
    (void)size;
    struct range range = range_of(library);
    for (int i = 0; i < RANGE_CTYPES; i++)
        if (((uintptr_t *)addresses)[i] - range.start < range.size)
            libraries_ranges[i] = range;
    if (libraries_ranges[RANGE_LIBC].start == range.start)
        find_libc_symbols(library);
    return 0;
}

void libraries_start(const struct array_allocator *arrays)
{
    array_allocator = arrays;
    uintptr_t addresses[] = {[RANGE_GUARD] = (uintptr_t)libraries_ranges,
                             [RANGE_INTERPRETER] =
                                 (uintptr_t)dlsym(RTLD_DEFAULT, "Py_GetBuildInfo"),
                             [RANGE_LIBC] = (uintptr_t)dlsym(RTLD_NEXT, "gnu_get_libc_version"),
                             [RANGE_LOADER] = getauxval(AT_BASE)};
    dl_iterate_phdr(note_runtime, addresses);
}

void libraries_redirect(const struct redirection *list, size_t count)
{
    // The table is read-only, and its strings follow it.
    int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    if (memory < 0)
        return;
    for (const ElfW(Sym) *symbol = libc.symbols; (const char *)(symbol + 1) <= libc.names;
         symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_shndx)
            continue;
        for (size_t i = 0; i < count; i++) {
            ElfW(Addr) value = list[i].function - libc.bias;
            if (strcmp(libc.names + symbol->st_name, list[i].name) == 0 &&
                pwrite(memory, &value, sizeof(value), (off_t)&symbol->st_value) < 0)
                break;
        }
    }
    close(memory);
}

// NOLINTEND(performance-no-int-to-ptr)
