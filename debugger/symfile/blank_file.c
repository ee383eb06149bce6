#include "debugger/symfile/blank_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { KIB = 1024, NAME_SIZE = 32, LEAST_UNIT_SIZE = 64 };

static size_t unit_size(const struct blank_file *blanks, enum unit_kind unit)
{
    static const size_t sizes[] = {[UNIT_TYPES] = 16 * KIB,
                                   [UNIT_FRAMES] = 24 * KIB,
                                   [UNIT_TRAMPOLINE] = 24 * KIB,
                                   [UNIT_CAPTIONS] = 2 * KIB,
                                   [UNIT_MARK] = LEAST_UNIT_SIZE};
    return blanks->is_for_globals && unit != UNIT_TYPES ? LEAST_UNIT_SIZE : sizes[unit];
}

/** Those that all sets share. */
static const size_t section_sizes[SECTION_COUNT] = {
    [LOCATIONS] = 256 * KIB, [STRINGS] = 256 * KIB, [RANGES] = 32 * KIB, [LINES] = 64 * KIB};

static struct blank_set set_at(const struct blank_file *blanks, size_t index)
{
    struct blank_set set = {.mark = 2 * index * NAME_SIZE, .global = (2 * index + 1) * NAME_SIZE};
    for (enum unit_kind unit = 0; unit < UNIT_COUNT; unit++)
        set.starts[0] += index * unit_size(blanks, unit);
    for (enum unit_kind unit = 0; unit < UNIT_COUNT; unit++)
        set.starts[unit + 1] = set.starts[unit] + unit_size(blanks, unit);
    return set;
}

/** Whether each part that the sets share has this many eighths left. */
static bool has_eighths(const struct blank_file *blanks, uint64_t next_address, size_t eighths)
{
    for (int i = INFO + 1; i < SECTION_COUNT; i++)
        if (8 * blanks->sections[i].size > (8 - eighths) * section_sizes[i])
            return false;
    return 8 * (next_address - blanks->base) <= (8 - eighths) * BLANK_FILE_SIZE;
}

bool blank_file_has_room(const struct blank_file *blanks)
{
    return blanks->sets_left && has_eighths(blanks, blanks->next_address, 1);
}

/** Append the file to the sections, as the next set. Fails if it does not fit. */
static bool put_set(struct blank_file *blanks, struct symbol_file *file, struct blank_set *ret)
{
    *ret = set_at(blanks, BLANK_FILE_SETS - blanks->sets_left);
    file->base = blanks->next_address;
    if (file->globals.count)
        file->globals.items->name = blanks->sections[STRINGS].data + ret->global;
    frame_units_put(file, blanks->sections, ret);
    return !ret->is_too_small && has_eighths(blanks, file->base + symbol_file_size(file), 0);
}

static const char *use_set(struct blank_file *blanks, struct symbol_file *file,
                           const struct blank_set *set)
{
    frame_units_locate(file, blanks->offsets);
    blanks->next_address += symbol_file_size(file);
    blanks->sets_left--;
    return blanks->sections[STRINGS].data + set->mark;
}

static void write_elf(struct blank_file *blanks, const struct arch *arch,
                      const struct blank_set *first, struct buffer *out)
{
    struct buffer whole[SECTION_COUNT] = {0};
    for (size_t i = 0; i < BLANK_FILE_SETS; i++) {
        struct blank_set set = set_at(blanks, i);
        frame_units_put_blanks(&set, blanks->is_for_cli, &whole[INFO]);
    }
    for (enum unit_kind unit = 0; unit < UNIT_COUNT; unit++)
        if (first->contents[unit])
            memcpy(whole[INFO].data + first->starts[unit],
                   blanks->sections[INFO].data + first->starts[unit], unit_size(blanks, unit));
    for (int i = INFO + 1; i < SECTION_COUNT; i++) {
        buffer_append(&whole[i], blanks->sections[i].data, blanks->sections[i].size);
        buffer_extend(&whole[i], section_sizes[i] - whole[i].size);
        loaded_file_pad(&whole[i]);
    }
    frame_units_write_elf(arch, blanks->base, BLANK_FILE_SIZE, whole, blanks->offsets, out);
    for (int i = 0; i < SECTION_COUNT; i++)
        buffer_deinit(&whole[i]);
}

const char *blank_file_write(struct blank_file *blanks, struct symbol_file *file,
                             struct buffer *out)
{
    blank_file_deinit(blanks);
    *blanks = (struct blank_file){.base = file->base,
                                  .next_address = file->base,
                                  .is_for_cli = file->is_for_cli,
                                  .is_for_globals = file->globals.count,
                                  .sets_left = BLANK_FILE_SETS};
    for (int i = 0; i < 2 * BLANK_FILE_SETS; i++)
        snprintf(buffer_extend(&blanks->sections[STRINGS], NAME_SIZE), NAME_SIZE,
                 "_python_%s_%" PRIx64, i % 2 ? "value" : "unit", file->base + i / 2);
    struct blank_set set;
    if (!put_set(blanks, file, &set)) {
        blank_file_deinit(blanks);
        return NULL;
    }
    write_elf(blanks, file->arch, &set, out);
    return use_set(blanks, file, &set);
}

static bool write_set(const struct blank_file *blanks, struct loaded_file *loaded,
                      const struct blank_set *set, const size_t old_sizes[SECTION_COUNT])
{
    const struct buffer *sections = blanks->sections;
    bool is_written = true;
    for (int i = INFO + 1; i < SECTION_COUNT; i++)
        if (sections[i].size > old_sizes[i])
            is_written &=
                loaded_file_write(loaded, blanks->offsets[i] + old_sizes[i],
                                  sections[i].data + old_sizes[i], sections[i].size - old_sizes[i]);
    for (enum unit_kind unit = 0; unit < UNIT_COUNT; unit++)
        if (is_written && set->contents[unit])
            is_written =
                loaded_file_write(loaded, blanks->offsets[INFO] + set->starts[unit],
                                  sections[INFO].data + set->starts[unit], unit_size(blanks, unit));
    return is_written;
}

const char *blank_file_fill(struct blank_file *blanks, struct symbol_file *file,
                            struct loaded_file *loaded)
{
    size_t old_sizes[SECTION_COUNT];
    for (int i = 0; i < SECTION_COUNT; i++)
        old_sizes[i] = blanks->sections[i].size;
    struct blank_set set;
    if (!put_set(blanks, file, &set) || !write_set(blanks, loaded, &set, old_sizes)) {
        for (int i = 0; i < SECTION_COUNT; i++)
            buffer_truncate(&blanks->sections[i], old_sizes[i]);
        return NULL;
    }
    return use_set(blanks, file, &set);
}

void blank_file_deinit(struct blank_file *blanks)
{
    for (int i = 0; i < SECTION_COUNT; i++)
        buffer_deinit(&blanks->sections[i]);
    *blanks = (struct blank_file){0};
}
