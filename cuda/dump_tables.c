#include "cuda/dump_tables.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    HEADERS_AT_ONCE = 1024,
    MAX_SECTIONS = 16 << 20,
    MAX_KEPT_SECTIONS = 2 << 20,
    MAX_ROWS = 1 << 16,
    MAX_ROW_SIZE = 1024
};

static int compare_sections(const void *left, const void *right)
{
    const struct dump_section *a = left, *b = right;
    if (a->type != b->type)
        return a->type < b->type ? -1 : 1;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    return (a->parent_row > b->parent_row) - (a->parent_row < b->parent_row);
}

void dump_tables_read(struct dump_tables *tables, bool (*is_wanted)(uint32_t type))
{
    AUTO_FREE Elf64_Shdr *headers = memory_zeroed(HEADERS_AT_ONCE * sizeof(*headers));
    size_t capacity = 0, got;
    uint64_t first = 0;
    tables->strings = tables->file.names;
    for (; first < MAX_SECTIONS && tables->count < MAX_KEPT_SECTIONS &&
           (got = elf_file_headers(&tables->file, first, HEADERS_AT_ONCE, headers));
         first += got) {
        if (tables->count + got > capacity) {
            capacity = 2 * capacity + got;
            tables->sections =
                memory_resize(tables->sections, capacity * sizeof(*tables->sections));
        }
        for (size_t i = 0; i < got; i++) {
            const Elf64_Shdr *header = &headers[i];
            if (header->sh_type == SHT_STRTAB && first + i != tables->file.names)
                tables->strings = first + i;
            if (is_wanted(header->sh_type))
                tables->sections[tables->count++] =
                    (struct dump_section){first + i,
                                          header->sh_type,
                                          header->sh_link,
                                          header->sh_info,
                                          MIN(header->sh_entsize, UINT32_MAX),
                                          header->sh_offset,
                                          header->sh_size};
        }
    }
    if (first < tables->file.count)
        target_warn(tables->target, "only the first %" PRIu64 " sections of the GPU dump are read",
                    first);
    if (tables->count)
        qsort(tables->sections, tables->count, sizeof(*tables->sections), compare_sections);
}

void dump_tables_deinit(struct dump_tables *tables)
{
    free(tables->sections);
}

const struct dump_section *dump_tables_child(const struct dump_tables *tables, uint32_t type,
                                             const struct dump_section *parent, uint64_t row)
{
    for (size_t i = 0; !parent && i < tables->count; i++)
        if (tables->sections[i].type == type)
            return &tables->sections[i];
    return parent ? bsearch(&(struct dump_section){.type = type,
                                                   .parent = parent->index,
                                                   .parent_row = row},
                            tables->sections, tables->count, sizeof(*tables->sections),
                            compare_sections)
                  : NULL;
}

const char *dump_tables_name(const struct dump_tables *tables, const struct dump_section *section)
{
    Elf64_Shdr header = {0};
    elf_file_headers(&tables->file, section->index, 1, &header);
    const char *name =
        elf_file_string(&tables->file, &tables->target->arena, tables->file.names, header.sh_name);
    return name ? name : arena_printf(&tables->target->arena, "number %" PRIu32, section->index);
}

struct dump_rows dump_rows_start(const struct dump_tables *tables,
                                 const struct dump_section *section, size_t least_row_size)
{
    struct dump_rows rows = {.section = section, .number = UINT64_MAX};
    if (!section || !section->size)
        return rows;
    const char *fault = NULL;
    if (section->row_size < least_row_size || section->row_size > MAX_ROW_SIZE ||
        section->size % section->row_size)
        fault = "its rows have a size that no driver writes";
    else if (section->size / section->row_size > MAX_ROWS ||
             !elf_file_read(&tables->file, section->offset, section->size, &rows.contents))
        fault = "it is too long, or lies past the end of the file";
    if (fault && !target_has_enough_warnings(tables->target))
        target_warn(tables->target, "section %s of the GPU dump is damaged: %s",
                    dump_tables_name(tables, section), fault);
    if (fault)
        buffer_deinit(&rows.contents);
    return rows;
}

bool dump_rows_next(struct dump_rows *rows)
{
    if (!rows->contents.size || ++rows->number >= rows->contents.size / rows->section->row_size) {
        buffer_deinit(&rows->contents);
        return false;
    }
    rows->row = cursor_over(rows->contents.data + rows->number * rows->section->row_size,
                            rows->section->row_size);
    return true;
}
