#include "unwinder/jit/perf_map.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unwinder/jit/synthetic.h"
#include "unwinder/target/files.h"

enum { MAX_MAP_SIZE = 256 << 20, MAX_NAME_SIZE = 4096 };

struct perf_entry {
    uint64_t start, size;
    const char *name;
};

/**
 * A core does not say which machine it is from, and pids repeat. A map here counts as its own only
 * if the process's user wrote it last before the core was, and the core's executable is here too.
 */
static bool may_be_of_core(struct target *target, const char *path)
{
    const struct mapping *program = target_mapping(target, target->entry);
    struct stat status;
    if (!target->core.time.tv_sec || target->paths.sysroot || target->paths.exe ||
        stat(path, &status) != 0)
        return false;
    struct timespec written = status.st_mtim, dumped = target->core.time;
    return status.st_uid == target->core.uid && program && program->path &&
           files_find(target, program).fd >= 0 &&
           (written.tv_sec != dumped.tv_sec ? written.tv_sec < dumped.tv_sec
                                            : written.tv_nsec <= dumped.tv_nsec);
}

static void read_map(struct target *target, struct perf_map *map)
{
    const char *path = arena_printf(&target->arena, "/tmp/perf-%d.map", target_inner_pid(target));
    AUTO_BUFFER struct buffer text = {0};
    bool is_own = files_read_own(target, path, MAX_MAP_SIZE, &text);
    if (!is_own && may_be_of_core(target, path))
        files_read(target, path, MAX_MAP_SIZE, &text);
    bool fits = true;
    char *rest = text.data;
    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        struct perf_entry entry = {.start = strtoull(line, &line, 16)};
        entry.size = strtoull(line, &line, 16);
        if (!entry.size || *line != ' ' || !line[1])
            continue;
        entry.name = arena_copy(&target->arena, line + 1, strnlen(line + 1, MAX_NAME_SIZE));
        *vector_push(&target->arena, &map->entries) = entry;
        const struct mapping *mapping = target_mapping(target, entry.start);
        fits &=
            mapping && mapping->protection & PROT_EXEC && entry.size <= mapping->end - entry.start;
    }
    if (!is_own && !fits)
        map->entries.count = 0;
    if (!is_own && map->entries.count)
        target_warn(target, "JIT code is named by this machine's %s, which fits the core's memory",
                    path);
    else if (!is_own && target->core.time.tv_sec && access(path, F_OK) == 0)
        target_warn(target,
                    "%s is not used, as it may be another process's; the core's own can be "
                    "given under --sysroot",
                    path);
}

static struct module *open_entry(struct target *target, const struct perf_entry *entry)
{
    struct symbol function = {.name = entry->name, .address = entry->start, .size = entry->size};
    return synthetic_open(target, &(struct synthetic_code){.start = entry->start,
                                                           .size = entry->size,
                                                           .functions = {&function, 1, 1}});
}

struct module *perf_map_module_at(struct target *target, struct perf_map *map, uint64_t address)
{
    if (!map->was_read)
        read_map(target, map);
    map->was_read = true;
    // The file is only added to, so the last entry for an address is the one that holds.
    for (size_t i = map->entries.count; i--;) {
        struct perf_entry *entry = &map->entries.items[i];
        if (address - entry->start >= entry->size)
            continue;
        // CPython's trampolines say no more than the Python frames do.
        return strncmp(entry->name, "py::", strlen("py::")) != 0 ? open_entry(target, entry) : NULL;
    }
    return NULL;
}
