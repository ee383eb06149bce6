#include "debugger/symfile/frame_units.h"

#include <inttypes.h>
#include <string.h>

#include "debugger/symfile/dwarf_writer.h"
#include "debugger/symfile/keywords.h"
#include "debugger/symfile/loaded_file.h"
#include "debugger/symfile/value_types.h"

struct writer {
    struct symbol_file *file;
    struct arena arena;
    struct buffer *sections;
    struct blank_set *blanks; // may be NULL
    struct type_writer types;
    uint64_t function_size;    // in the unit that is being written
    struct address_map hidden; // where each hidden variable's entry is
};

static int language_of(enum unit_kind unit, bool is_for_cli)
{
    // In C++ an enumerator is global, and so is found sooner.
    return unit == UNIT_MARK || (is_for_cli && (unit == UNIT_FRAMES || unit == UNIT_TRAMPOLINE))
               ? DW_LANG_C_plus_plus
               : DW_LANG_Python;
}

/** Give the unit its size in the set, if it is not larger. */
static void end_in_set(struct buffer *info, const struct blank_set *set, enum unit_kind unit)
{
    if (info->size < set->starts[unit + 1])
        buffer_extend(info, set->starts[unit + 1] - info->size - 1);
    dwarf_writer_end_unit(info, set->starts[unit]);
}

/** Of an enumeration without a name, `info types` and `info variables` list nothing. */
static void put_constant(struct buffer *info, size_t name, bool value)
{
    DWARF_PUT(info, DIE_TEXT_ENUMERATION, .size = sizeof(int));
    DWARF_PUT(info, DIE_TEXT_ENUMERATOR, .string = name, .number = value);
    buffer_putc(info, DIE_END);
}

static void put_mark(struct buffer *info, const struct blank_set *set)
{
    put_constant(info, set->mark, set->contents[UNIT_MARK]);
    // The debugger also reads each unit that this one refers to.
    for (enum unit_kind unit = 0; unit < UNIT_MARK; unit++)
        if (set->contents[unit])
            DWARF_PUT(info, DIE_IMPORT, .type = set->contents[unit]);
}

void frame_units_put_blanks(const struct blank_set *set, bool is_for_cli, struct buffer *info)
{
    for (enum unit_kind unit = 0; unit < UNIT_COUNT; unit++) {
        dwarf_writer_start_unit(
            info, DIE_BLANK_UNIT,
            &(struct die){.name = "<python>", .number = language_of(unit, is_for_cli)});
        if (unit == UNIT_TYPES)
            put_constant(info, set->global, 0);
        if (unit == UNIT_MARK)
            put_mark(info, set);
        end_in_set(info, set, unit);
    }
}

static size_t start_unit(struct writer *writer, enum unit_kind unit, enum die_kind kind,
                         struct die die)
{
    struct buffer *info = &writer->sections[INFO];
    if (writer->blanks && info->size < writer->blanks->starts[unit])
        buffer_extend(info, writer->blanks->starts[unit] - info->size);
    die.number = language_of(unit, writer->file->is_for_cli);
    size_t start = dwarf_writer_start_unit(info, kind, &die);
    if (writer->blanks)
        writer->blanks->contents[unit] = info->size;
    return start;
}

static void end_unit(struct writer *writer, enum unit_kind unit, size_t start)
{
    struct buffer *info = &writer->sections[INFO];
    struct blank_set *set = writer->blanks;
    if (!set) {
        dwarf_writer_end_unit(info, start);
        return;
    }
    end_in_set(info, set, unit);
    set->is_too_small |= info->size > set->starts[unit + 1];
}

static bool is_in_info(const struct symbol_variable *variable)
{
    return variable->is_followed || variable->role == SYMBOL_HIDDEN;
}

/** Returns the offset of its entry. `linkage_name` is only for a hidden one. */
static size_t put_variable(struct writer *writer, struct symbol_variable *variable,
                           uint64_t function, const char *linkage_name)
{
    struct buffer *info = &writer->sections[INFO], *locations = &writer->sections[LOCATIONS];
    // Unlike a list of locations, an expression in the entry needs no frame. So the debugger still
    // evaluates it once the frame has another function.
    int kind = is_in_info(variable) ? DIE_FRAMELESS_ARGUMENT : DIE_ARGUMENT;
    size_t entry =
        DWARF_PUT(info, linkage_name ? DIE_HIDDEN : kind + (variable->role != SYMBOL_ARGUMENT),
                  .name = variable->name, .linkage_name = linkage_name,
                  .type = types_write(&writer->types, variable->shape), .offset = locations->size,
                  .location = variable->location);
    variable->offset = info->size - variable->location.left;
    if (is_in_info(variable))
        return entry;
    // The location does not hold at the function's first byte, or gdb would seek each argument's
    // value at entry, and fail slowly.
    dwarf_writer_range(locations, function + 1, function + writer->function_size);
    buffer_put_integer(locations, variable->location.left, 2);
    variable->offset = locations->size;
    buffer_append(locations, variable->location.next, variable->location.left);
    buffer_extend(locations, 16); // the end of the list
    return entry;
}

static void start_function(struct buffer *info, const char *name, uint64_t address, uint64_t size)
{
    // With a linkage name, the debugger does not add the types of the arguments, as for C++.
    DWARF_PUT(info, DIE_LINKED_FUNCTION, .name = name, .start = address, .size = size);
}

static bool has_hidden(const struct symbol_function *function)
{
    vector_each (variable, &function->variables)
        if (variable->role == SYMBOL_HIDDEN)
            return true;
    return false;
}

/** Only C++ has a way to hide a variable: a `using` in an inner block, which no list shows. */
static void put_namespace(struct writer *writer, struct symbol_function *function, uint64_t address)
{
    struct buffer *info = &writer->sections[INFO];
    const char *name = arena_printf(&writer->arena, "_python_frame_%" PRIx64, address);
    DWARF_PUT(info, DIE_NAMESPACE, .name = name);
    vector_each (variable, &function->variables) {
        if (variable->role != SYMBOL_HIDDEN)
            continue;
        // cuda-gdb 12.9 takes the namespace only from a mangled name.
        size_t entry = put_variable(writer, variable, address,
                                    arena_printf(&writer->arena, "_ZN%zu%s%zu%sE", strlen(name),
                                                 name, strlen(variable->name), variable->name));
        address_map_put(&writer->arena, &writer->hidden, (uintptr_t)variable,
                        arena_copy(&writer->arena, &entry, sizeof(entry)));
    }
    buffer_putc(info, DIE_END);
}

static void put_inner_block(struct writer *writer, struct symbol_function *function,
                            uint64_t address)
{
    struct buffer *info = &writer->sections[INFO];
    DWARF_PUT(info, DIE_BLOCK, .start = address, .size = writer->function_size);
    vector_each (variable, &function->variables) {
        const size_t *offset = address_map_get(&writer->hidden, (uintptr_t)variable);
        if (offset)
            DWARF_PUT(info, DIE_IMPORT, .type = *offset);
    }
    buffer_putc(info, DIE_END);
}

static void put_function(struct writer *writer, struct symbol_function *function, uint64_t address)
{
    struct buffer *info = &writer->sections[INFO];
    start_function(info, function->name, address, writer->function_size);
    vector_each (variable, &function->variables)
        if (variable->role != SYMBOL_HIDDEN)
            put_variable(writer, variable, address, NULL);
    if (has_hidden(function))
        put_inner_block(writer, function, address);
    buffer_putc(info, DIE_END);
}

/** For an expression such as `done == True`. */
static void put_truth_values(struct buffer *info)
{
    AUTO_ARENA struct arena arena = {0};
    struct shape_member names[] = {{.name = "False", .number = 0}, {.name = "True", .number = 1}};
    types_write(&(struct type_writer){.info = info, .arena = &arena},
                &(struct shape){.kind = SHAPE_CHOICE,
                                .size = sizeof(uint64_t),
                                .members = {.items = names, .count = COUNT_OF(names)}});
}

static void put_padding(struct buffer *info)
{
    AUTO_BUFFER struct buffer padding = {0};
    loaded_file_pad(&padding);
    DWARF_PUT(info, DIE_PROCEDURE,
              .location = {.next = (uint8_t *)padding.data, .left = padding.size});
}

/** In a function that no frame is in, so that no type's name hides one of the program's. */
static void put_types_unit(struct writer *writer, uint64_t address)
{
    struct buffer *info = &writer->sections[INFO];
    size_t start = start_unit(
        writer, UNIT_TYPES, DIE_UNIT,
        (struct die){.name = "<python types>", .start = address, .size = SYMBOL_FUNCTION_SIZE});
    start_function(info, "<python types>", address, SYMBOL_FUNCTION_SIZE);
    bool needs_padding = false;
    vector_each (function, &writer->file->functions) {
        vector_each (variable, &(*function)->variables) {
            types_write(&writer->types, variable->shape);
            needs_padding |= is_in_info(variable);
        }
    }
    vector_each (variable, &writer->file->globals)
        types_write(&writer->types, variable->shape);
    if (needs_padding && !writer->blanks)
        put_padding(info);
    buffer_putc(info, DIE_END);
    vector_each (variable, &writer->file->globals) {
        variable->role = SYMBOL_LOCAL;
        variable->is_followed = true;
        put_variable(writer, variable, 0, NULL);
    }
    end_unit(writer, UNIT_TYPES, start);
}

static uint64_t address_of(const struct symbol_file *file, size_t index)
{
    return file->base + index * SYMBOL_FUNCTION_STRIDE;
}

/** The unit of the function at `trampoline` or, with 0, of those at virtual addresses. */
static void put_frames_unit(struct writer *writer, uint64_t trampoline)
{
    const struct symbol_file *file = writer->file;
    struct symbol_function **functions = file->functions.items;
    struct buffer *info = &writer->sections[INFO], *ranges = &writer->sections[RANGES];
    struct line_writer lines = {0};
    uint64_t size =
        trampoline ? SYMBOL_TRAMPOLINE_STRIDE : file->functions.count * SYMBOL_FUNCTION_STRIDE;
    // An innermost frame is printed with its address, unless a line starts there.
    uint64_t line_offset = trampoline ? SYMBOL_TRAMPOLINE_PC_OFFSET : 0;
    uint64_t first = trampoline ? trampoline : file->base;
    writer->function_size = trampoline ? SYMBOL_TRAMPOLINE_SIZE : SYMBOL_FUNCTION_SIZE;
    enum unit_kind unit = trampoline ? UNIT_TRAMPOLINE : UNIT_FRAMES;
    size_t start =
        start_unit(writer, unit, file->is_for_cli ? DIE_CPP_FRAMES_UNIT : DIE_FRAMES_UNIT,
                   (struct die){.name = "<python>",
                                .directory = file->directory,
                                .ranges = ranges->size,
                                .offset = writer->sections[LINES].size});
    // The debugger seeks a pc in all its units, unless it finds it in one that has several ranges.
    dwarf_writer_range(ranges, first, first + 1);
    dwarf_writer_range(ranges, first + 1, first + size);
    buffer_extend(ranges, 16);
    for (size_t i = 0; i < file->functions.count; i++)
        if (functions[i]->trampoline == trampoline && has_hidden(functions[i]))
            put_namespace(writer, functions[i], address_of(file, i));
    // All else is nested in one function. That keeps it out of the tables in which expressions and
    // breakpoints look names up, so that neither can lead to a virtual address.
    start_function(info, "<python frames>", first, size);
    put_truth_values(info);
    for (size_t i = 0; i < file->functions.count; i++) {
        if (functions[i]->trampoline != trampoline)
            continue;
        uint64_t address = trampoline ? trampoline : address_of(file, i);
        put_function(writer, functions[i], address);
        if (functions[i]->line)
            line_writer_add(&lines, functions[i]->file, functions[i]->line, address + line_offset,
                            writer->function_size - line_offset);
    }
    buffer_putc(info, DIE_END);
    end_unit(writer, unit, start);
    line_writer_finish(&lines, &writer->sections[LINES]);
}

/** gdb prints a pointer with the name of the function that it points to, so a caption is one. */
static void put_captions_unit(struct writer *writer, struct symbol_caption *captions, size_t count)
{
    struct buffer *info = &writer->sections[INFO], *strings = &writer->sections[STRINGS],
                  *ranges = &writer->sections[RANGES];
    size_t start = start_unit(writer, UNIT_CAPTIONS, DIE_UNIT_WITH_RANGES,
                              (struct die){.name = "<python objects>", .ranges = ranges->size});
    start_function(info, "<python objects>", captions->address, 1);
    for (struct symbol_caption *caption = captions; caption < captions + count; caption++) {
        caption->offset = strings->size;
        DWARF_PUT(info, DIE_CAPTION, .string = caption->offset, .start = caption->address,
                  .size = 1);
        strncpy(buffer_extend(strings, SYMBOL_CAPTION_SIZE), caption->text,
                SYMBOL_CAPTION_SIZE - 1);
        dwarf_writer_range(ranges, caption->address, caption->address + 1);
    }
    buffer_extend(ranges, 16);
    buffer_putc(info, DIE_END);
    end_unit(writer, UNIT_CAPTIONS, start);
}

static bool has_virtual_function(const struct symbol_file *file)
{
    vector_each (function, &file->functions)
        if (!(*function)->trampoline)
            return true;
    return false;
}

void frame_units_put(struct symbol_file *file, struct buffer sections[SECTION_COUNT],
                     struct blank_set *blanks)
{
    struct writer writer = {.file = file, .sections = sections, .blanks = blanks};
    writer.types = (struct type_writer){
        .info = &sections[INFO], .arena = &writer.arena, .is_for_cli = file->is_for_cli};
    if (file->functions.count || file->globals.count)
        put_types_unit(&writer, address_of(file, file->functions.count));
    if (has_virtual_function(file))
        put_frames_unit(&writer, 0);
    vector_each (function, &file->functions)
        if ((*function)->trampoline)
            put_frames_unit(&writer, (*function)->trampoline);
    size_t unit_size = file->has_unit_per_caption ? 1 : file->captions.count;
    for (size_t i = 0; i < file->captions.count; i += unit_size)
        put_captions_unit(&writer, &file->captions.items[i], unit_size);
    if (blanks) {
        size_t start =
            start_unit(&writer, UNIT_MARK, DIE_BLANK_UNIT, (struct die){.name = "<python>"});
        put_mark(&sections[INFO], blanks);
        end_unit(&writer, UNIT_MARK, start);
    }
    arena_deinit(&writer.arena);
}

void frame_units_locate(struct symbol_file *file, const size_t offsets[SECTION_COUNT])
{
    vector_each (function, &file->functions)
        vector_each (variable, &(*function)->variables)
            variable->offset += offsets[is_in_info(variable) ? INFO : LOCATIONS];
    vector_each (caption, &file->captions)
        caption->offset += offsets[STRINGS];
}

void frame_units_write_elf(const struct arch *arch, uint64_t base, uint64_t size,
                           const struct buffer contents[SECTION_COUNT],
                           size_t offsets[SECTION_COUNT], struct buffer *out)
{
    static const char *const names[] = {[INFO] = ".debug_info",
                                        [LOCATIONS] = ".debug_loc",
                                        [STRINGS] = ".debug_str",
                                        [RANGES] = ".debug_ranges",
                                        [LINES] = ".debug_line"};
    enum { CODE = SECTION_COUNT, MACROS, ABBREVIATIONS };
    AUTO_BUFFER struct buffer code = {0}, macros = {0};
    while (code.size < size)
        buffer_append(&code, arch->no_operation_code.bytes, arch->no_operation_code.size);
    keywords_put_macros(&macros);
    struct elf_section sections[] = {[CODE] = elf_writer_code(base, size, &code),
                                     [MACROS] = elf_writer_data(".debug_macinfo", &macros),
                                     [ABBREVIATIONS] = dwarf_writer_abbreviations()};
    for (int i = 0; i < SECTION_COUNT; i++)
        sections[i] = elf_writer_data(names[i], &contents[i]);
    elf_writer_write(arch, ET_EXEC, sections, COUNT_OF(sections), out);
    for (int i = 0; i < SECTION_COUNT; i++)
        offsets[i] = sections[i].header.sh_offset;
}

uint64_t frame_units_write_file(struct symbol_file *file, struct buffer *out)
{
    struct buffer sections[SECTION_COUNT] = {0};
    size_t offsets[SECTION_COUNT];
    frame_units_put(file, sections, NULL);
    if (sections[LOCATIONS].size)
        loaded_file_pad(&sections[LOCATIONS]);
    if (sections[STRINGS].size)
        loaded_file_pad(&sections[STRINGS]);
    frame_units_write_elf(file->arch, file->base, symbol_file_size(file), sections, offsets, out);
    frame_units_locate(file, offsets);
    for (int i = 0; i < SECTION_COUNT; i++)
        buffer_deinit(&sections[i]);
    return symbol_file_size(file);
}
