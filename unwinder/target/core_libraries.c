#include "unwinder/target/core_libraries.h"

#include <elf.h>
#include <limits.h>

#include "unwinder/target/elf_headers.h"

// Offsets in the loader's r_debug and link_map.
enum { DEBUG_FIRST = 8, DEBUG_LOADER = 32 };
enum { LINK_BIAS = 0, LINK_NAME = 8, LINK_DYNAMIC = 16, LINK_NEXT = 24, LINK_PREVIOUS = 32 };
enum { MAX_LOADER_SIZE = 8 << 20, MAX_LIBRARIES = 10000, MAX_PIECES = 64 };

/** r_debug is among the loader's variables, and ends with the loader's own address. */
static uint64_t find_first_link(struct target *target, uint64_t loader)
{
    for (uint64_t at = loader; loader && at - loader < MAX_LOADER_SIZE; at += 8) {
        if (target_pointer(target, at + DEBUG_LOADER) != loader ||
            (uint32_t)target_pointer(target, at) - 1 > 1) // its version
            continue;
        uint64_t first = target_pointer(target, at + DEBUG_FIRST);
        if (first && target_pointer(target, target_pointer(target, first + LINK_NEXT) +
                                                LINK_PREVIOUS) == first)
            return first;
    }
    return 0;
}

/** The file offset of `address`, which is relative to the bias, by the headers in `head`. */
static uint64_t offset_of(struct cursor head, uint64_t address, uint64_t fallback)
{
    struct elf_segment segment;
    for (size_t i = 0; elf_headers_segment(head, i, &segment); i++)
        if (segment.type == PT_LOAD && address >= (segment.address & -(uint64_t)TARGET_PAGE_SIZE))
            fallback = address - (segment.address - segment.offset);
    return fallback;
}

/** A library lies from `start` to the variables that follow its dynamic section. */
static void name_library(struct target *target, uint64_t link, uint64_t start, const char *path)
{
    struct mapping *first = (struct mapping *)target_mapping(target, start);
    const struct mapping *last =
        target_mapping(target, target_pointer(target, link + LINK_DYNAMIC));
    if (!first || first->start != start || !last || last < first || last - first > MAX_PIECES ||
        !path || *path != '/')
        return;
    // If the next mapping really starts another library, naming that library corrects it.
    if (last + 1 < vector_end(&target->mappings) && last[1].start == last->end && !last[1].path)
        last++;
    for (struct mapping *mapping = first; mapping <= last; mapping++) {
        mapping->path = path;
        mapping->offset = mapping->start - start;
    }
    uint8_t head[TARGET_PAGE_SIZE];
    if (!target->ops->read_page(target, start, head) &&
        !target->ops->read_file_page(target, start, head))
        return;
    for (struct mapping *mapping = first + 1; mapping <= last; mapping++)
        mapping->offset =
            offset_of(cursor_over(head, sizeof(head)),
                      mapping->start - target_pointer(target, link + LINK_BIAS), mapping->offset);
}

/** The list does not name the program. The auxiliary vector does, unless it names a script. */
static const char *program_path(struct target *target, const struct core_notes *notes)
{
    const char *path = target->command.count && *target->command.items[0] == '/'
                           ? target->command.items[0]
                           : target_string(target, notes->program_name, PATH_MAX);
    return !path || *path == '/' ? path
                                 : arena_printf(&target->arena, "%s/%s",
                                                target->directory ? target->directory : "", path);
}

void core_libraries_name_mappings(struct target *target, const struct core_notes *notes)
{
    uint64_t link = find_first_link(target, notes->loader);
    if (!link) {
        target_warn(target, "the core does not name its files, so native frames may be missing");
        return;
    }
    name_library(target, link, notes->program_headers & -(uint64_t)TARGET_PAGE_SIZE,
                 program_path(target, notes));
    for (int i = 0; i < MAX_LIBRARIES && (link = target_pointer(target, link + LINK_NEXT)); i++)
        name_library(target, link, target_pointer(target, link + LINK_BIAS),
                     target_string(target, target_pointer(target, link + LINK_NAME), PATH_MAX));
    // Pages that were missing may now come from the files.
    target_forget_memory(target);
}
