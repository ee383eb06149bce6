#include "unwinder/jit/perf_map.h"

#include <stdlib.h>
#include <string.h>

#include "unwinder/arch/arch.h"
#include "unwinder/jit/object.h"
#include "unwinder/jit/synthetic.h"
#include "unwinder/target/files.h"

enum { MAX_MAP_SIZE = 256 << 20, MAX_NAME_SIZE = 4096 };

struct perf_entry {
    uint64_t start, size;
    const char *name;
};

static void read_map(struct target *target, struct perf_map *map)
{
    int pid = target->pid;
    vector_each (thread, &target->threads)
        pid = thread->tid == target->pid ? thread->inner_tid : pid;
    AUTO_BUFFER struct buffer text = {0};
    files_read(target, arena_printf(&target->arena, "/tmp/perf-%d.map", pid), MAX_MAP_SIZE, &text);
    char *rest = text.data;
    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        struct perf_entry entry = {.start = strtoull(line, &line, 16)};
        entry.size = strtoull(line, &line, 16);
        if (!entry.size || *line != ' ' || !line[1])
            continue;
        entry.name = arena_copy(&target->arena, line + 1, strnlen(line + 1, MAX_NAME_SIZE));
        *vector_push(&target->arena, &map->entries) = entry;
    }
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
