#include "debugger/symbol_file.h"

#include <inttypes.h>
#include <string.h>

#include "debugger/dwarf_writer.h"
#include "debugger/keywords.h"
#include "debugger/loaded_file.h"
#include "debugger/value_types.h"
#include "unwinder/image/elf_writer.h"

enum entry {
    ENTRY_END,
    ENTRY_UNIT = TYPE_ENTRY_END,
    ENTRY_CPP_UNIT,
    ENTRY_TYPES_UNIT,
    ENTRY_CAPTION_UNIT,
    ENTRY_FUNCTION,
    ENTRY_CAPTION,
    ENTRY_BLOCK,
    ENTRY_ARGUMENT,
    ENTRY_LOCAL,
    ENTRY_FRAMELESS_ARGUMENT,
    ENTRY_FRAMELESS_LOCAL,
    ENTRY_NAMESPACE,
    ENTRY_HIDDEN,
    ENTRY_IMPORT,
    ENTRY_PADDING,
};

#define NAMED DW_AT_name, DW_FORM_string
#define RANGED DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8
#define VALUED NAMED, DW_AT_type, DW_FORM_ref_addr, DW_AT_location

// clang-format off
static const uint8_t abbreviations[] = {
    ENTRY_UNIT, DW_TAG_compile_unit, 1, NAMED, DW_AT_producer, DW_FORM_string, DW_AT_comp_dir, DW_FORM_string, RANGED,
        DW_AT_language, DW_FORM_data1, DW_AT_stmt_list, DW_FORM_sec_offset, 0, 0,
    ENTRY_CPP_UNIT, DW_TAG_compile_unit, 1, NAMED, DW_AT_producer, DW_FORM_string, DW_AT_comp_dir, DW_FORM_string, RANGED,
        DW_AT_language, DW_FORM_data1, DW_AT_stmt_list, DW_FORM_sec_offset,
        DW_AT_macro_info, DW_FORM_sec_offset, 0, 0,
    ENTRY_TYPES_UNIT, DW_TAG_compile_unit, 1, NAMED, RANGED, DW_AT_language, DW_FORM_data1, 0, 0,
    ENTRY_CAPTION_UNIT, DW_TAG_compile_unit, 1, NAMED, DW_AT_low_pc, DW_FORM_data1,
        DW_AT_ranges, DW_FORM_sec_offset, DW_AT_language, DW_FORM_data1, 0, 0,
    ENTRY_FUNCTION, DW_TAG_subprogram, 1, NAMED, DW_AT_linkage_name, DW_FORM_string, RANGED, 0, 0,
    ENTRY_CAPTION, DW_TAG_subprogram, 0, DW_AT_name, DW_FORM_strp, RANGED, 0, 0,
    ENTRY_BLOCK, DW_TAG_lexical_block, 1, RANGED, 0, 0,
    ENTRY_ARGUMENT, DW_TAG_formal_parameter, 0, VALUED, DW_FORM_sec_offset, 0, 0,
    ENTRY_LOCAL, DW_TAG_variable, 0, VALUED, DW_FORM_sec_offset, 0, 0,
    ENTRY_FRAMELESS_ARGUMENT, DW_TAG_formal_parameter, 0, VALUED, DW_FORM_exprloc, 0, 0,
    ENTRY_FRAMELESS_LOCAL, DW_TAG_variable, 0, VALUED, DW_FORM_exprloc, 0, 0,
    ENTRY_NAMESPACE, DW_TAG_namespace, 1, NAMED, 0, 0,
    ENTRY_HIDDEN, DW_TAG_variable, 0, DW_AT_linkage_name, DW_FORM_string, VALUED, DW_FORM_exprloc, 0, 0,
    ENTRY_IMPORT, DW_TAG_imported_declaration, 0, DW_AT_import, DW_FORM_ref_addr, 0, 0,
    ENTRY_PADDING, DW_TAG_dwarf_procedure, 0, DW_AT_location, DW_FORM_exprloc, 0, 0,
    0,
};
// clang-format on

enum section {
    CODE,
    INFO,
    LOCATIONS,
    STRINGS,
    RANGES,
    LINES,
    MACROS,
    ABBREVIATIONS,
    SECTION_COUNT
};

struct writer {
    struct symbol_file *file;
    struct arena arena;
    struct buffer sections[SECTION_COUNT];
    struct type_writer types;
    uint64_t unit_start, function_size; // in the unit that is being written
    struct address_map hidden;          // where each hidden variable's entry is
};

static bool is_in_info(const struct symbol_variable *variable)
{
    return variable->is_followed || variable->role == SYMBOL_HIDDEN;
}

/** All of an entry but its start. */
static void put_value(struct writer *writer, struct symbol_variable *variable, uint64_t function)
{
    struct buffer *info = &writer->sections[INFO], *locations = &writer->sections[LOCATIONS];
    dwarf_writer_name(info, variable->name);
    buffer_put_integer(info, types_write(&writer->types, variable->shape), 4);
    if (is_in_info(variable)) {
        // Unlike a list of locations, this needs no frame. So the debugger still evaluates it once
        // the frame has another function.
        buffer_put_uleb(info, variable->location.left);
        variable->offset = info->size;
        buffer_append(info, variable->location.next, variable->location.left);
        return;
    }
    // It does not hold at the function's first byte, or gdb would seek each argument's value at
    // entry, and fail slowly.
    buffer_put_integer(info, locations->size, 4);
    buffer_put_integer(locations, function - writer->unit_start + 1, 8);
    buffer_put_integer(locations, function - writer->unit_start + writer->function_size, 8);
    buffer_put_integer(locations, variable->location.left, 2);
    variable->offset = locations->size;
    buffer_append(locations, variable->location.next, variable->location.left);
    buffer_extend(locations, 16); // the end of the list
}

static void put_variable(struct writer *writer, struct symbol_variable *variable, uint64_t function)
{
    int entry = is_in_info(variable) ? ENTRY_FRAMELESS_ARGUMENT : ENTRY_ARGUMENT;
    buffer_putc(&writer->sections[INFO], entry + (variable->role != SYMBOL_ARGUMENT));
    put_value(writer, variable, function);
}

static void start_function(struct buffer *info, const char *name, uint64_t address, uint64_t size)
{
    buffer_putc(info, ENTRY_FUNCTION);
    // With a linkage name, the debugger does not add the types of the arguments, as for C++.
    dwarf_writer_name(info, name);
    dwarf_writer_name(info, name);
    dwarf_writer_range(info, address, size);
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
    buffer_putc(info, ENTRY_NAMESPACE);
    const char *name = arena_printf(&writer->arena, "_python_frame_%" PRIx64, address);
    dwarf_writer_name(info, name);
    vector_each (variable, &function->variables) {
        if (variable->role != SYMBOL_HIDDEN)
            continue;
        address_map_put(&writer->arena, &writer->hidden, (uintptr_t)variable,
                        arena_copy(&writer->arena, &info->size, sizeof(info->size)));
        // cuda-gdb 12.9 takes the namespace only from a mangled name.
        buffer_putc(info, ENTRY_HIDDEN);
        dwarf_writer_name(info, arena_printf(&writer->arena, "_ZN%zu%s%zu%sE", strlen(name), name,
                                             strlen(variable->name), variable->name));
        put_value(writer, variable, address);
    }
    buffer_putc(info, ENTRY_END);
}

static void put_inner_block(struct writer *writer, struct symbol_function *function,
                            uint64_t address)
{
    struct buffer *info = &writer->sections[INFO];
    buffer_putc(info, ENTRY_BLOCK);
    dwarf_writer_range(info, address, writer->function_size);
    vector_each (variable, &function->variables) {
        const size_t *offset = address_map_get(&writer->hidden, (uintptr_t)variable);
        if (offset) {
            buffer_putc(info, ENTRY_IMPORT);
            buffer_put_integer(info, *offset, 4);
        }
    }
    buffer_putc(info, ENTRY_END);
}

static void put_function(struct writer *writer, struct symbol_function *function, uint64_t address)
{
    struct buffer *info = &writer->sections[INFO];
    start_function(info, function->name, address, writer->function_size);
    vector_each (variable, &function->variables)
        if (variable->role != SYMBOL_HIDDEN)
            put_variable(writer, variable, address);
    if (has_hidden(function))
        put_inner_block(writer, function, address);
    buffer_putc(info, ENTRY_END);
}

/** For an expression such as `done == True`. */
static void put_truth_values(struct buffer *info)
{
    struct arena arena = {0};
    struct shape_member names[] = {{.name = "False", .number = 0}, {.name = "True", .number = 1}};
    types_write(&(struct type_writer){.info = info, .arena = &arena},
                &(struct shape){.kind = SHAPE_CHOICE,
                                .size = sizeof(uint64_t),
                                .members = {.items = names, .count = COUNT_OF(names)}});
    arena_deinit(&arena);
}

static void put_padding(struct buffer *info)
{
    AUTO_BUFFER struct buffer padding = {0};
    loaded_file_pad(&padding);
    buffer_putc(info, ENTRY_PADDING);
    buffer_put_uleb(info, padding.size);
    buffer_append(info, padding.data, padding.size);
}

/** In a function that no frame is in, so that no type's name hides one of the program's. */
static void put_types_unit(struct writer *writer, uint64_t address)
{
    struct buffer *info = &writer->sections[INFO];
    size_t start = dwarf_writer_start_unit(info);
    buffer_putc(info, ENTRY_TYPES_UNIT);
    dwarf_writer_name(info, "<python types>");
    dwarf_writer_range(info, address, SYMBOL_FUNCTION_SIZE);
    buffer_putc(info, DW_LANG_Python);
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
    if (needs_padding)
        put_padding(info);
    buffer_putc(info, ENTRY_END);
    vector_each (variable, &writer->file->globals) {
        variable->role = SYMBOL_LOCAL;
        variable->is_followed = true;
        put_variable(writer, variable, 0);
    }
    buffer_putc(info, ENTRY_END);
    dwarf_writer_end_unit(info, start);
}

static uint64_t address_of(const struct symbol_file *file, size_t index)
{
    return file->base + index * SYMBOL_FUNCTION_STRIDE;
}

/** The unit of the function at `berth` or, if that is 0, of those that have virtual addresses. */
static void put_frames_unit(struct writer *writer, uint64_t berth)
{
    const struct symbol_file *file = writer->file;
    struct symbol_function **functions = file->functions.items;
    struct buffer *info = &writer->sections[INFO];
    struct line_writer lines = {0};
    bool is_cpp = file->is_for_cli;
    uint64_t size = berth ? SYMBOL_BERTH_STRIDE : file->functions.count * SYMBOL_FUNCTION_STRIDE;
    // An innermost frame is printed with its address, unless a line starts there.
    uint64_t line_offset = berth ? SYMBOL_BERTH_PC_OFFSET : 0;
    writer->unit_start = berth ? berth : file->base;
    writer->function_size = berth ? SYMBOL_BERTH_SIZE : SYMBOL_FUNCTION_SIZE;
    size_t start = dwarf_writer_start_unit(info);
    buffer_putc(info, is_cpp ? ENTRY_CPP_UNIT : ENTRY_UNIT);
    dwarf_writer_name(info, "<python>");
    dwarf_writer_name(info, "pyframes");
    dwarf_writer_name(info, file->directory ? file->directory : ".");
    dwarf_writer_range(info, writer->unit_start, size);
    buffer_putc(info, is_cpp ? DW_LANG_C_plus_plus : DW_LANG_Python);
    buffer_put_integer(info, writer->sections[LINES].size, 4);
    buffer_extend(info, is_cpp ? 4 : 0); // where its macros start
    for (size_t i = 0; i < file->functions.count; i++)
        if (functions[i]->berth == berth && has_hidden(functions[i]))
            put_namespace(writer, functions[i], address_of(file, i));
    // All else is nested in one function. That keeps it out of the tables in which expressions and
    // breakpoints look names up, so that neither can lead to a virtual address.
    start_function(info, "<python frames>", writer->unit_start, size);
    put_truth_values(info);
    for (size_t i = 0; i < file->functions.count; i++) {
        if (functions[i]->berth != berth)
            continue;
        uint64_t address = berth ? berth : address_of(file, i);
        put_function(writer, functions[i], address);
        if (functions[i]->line)
            line_writer_add(&lines, functions[i]->file, functions[i]->line, address + line_offset,
                            writer->function_size - line_offset);
    }
    buffer_extend(info, 2);
    dwarf_writer_end_unit(info, start);
    line_writer_finish(&lines, &writer->sections[LINES]);
}

/** gdb prints a pointer with the name of the function that it points to, so a caption is one. */
static void put_captions_unit(struct writer *writer, struct symbol_caption *captions, size_t count)
{
    struct buffer *info = &writer->sections[INFO], *strings = &writer->sections[STRINGS],
                  *ranges = &writer->sections[RANGES];
    size_t start = dwarf_writer_start_unit(info);
    buffer_putc(info, ENTRY_CAPTION_UNIT);
    dwarf_writer_name(info, "<python objects>");
    buffer_putc(info, 0);
    buffer_put_integer(info, ranges->size, 4);
    buffer_putc(info, DW_LANG_Python);
    start_function(info, "<python objects>", captions->address, 1);
    for (struct symbol_caption *caption = captions; caption < captions + count; caption++) {
        buffer_putc(info, ENTRY_CAPTION);
        buffer_put_integer(info, caption->offset = strings->size, 4);
        dwarf_writer_range(info, caption->address, 1);
        strncpy(buffer_extend(strings, SYMBOL_CAPTION_SIZE), caption->text,
                SYMBOL_CAPTION_SIZE - 1);
        dwarf_writer_range(ranges, caption->address, caption->address + 1);
    }
    buffer_extend(ranges, 16);
    buffer_extend(info, 2);
    dwarf_writer_end_unit(info, start);
}

uint64_t symbol_file_hash(const struct symbol_function *function)
{
    AUTO_BUFFER struct buffer parts = {0};
    buffer_printf(&parts, "%zu %s%s:%d ", strlen(function->name), function->name, function->file,
                  function->line);
    vector_each (variable, &function->variables) {
        buffer_append(&parts, variable->name, strlen(variable->name) + 1);
        buffer_putc(&parts, 2 * (int)variable->role + variable->is_followed);
        buffer_put_integer(&parts, variable->shape->hash, 8);
    }
    return address_map_hash(parts.data, parts.size);
}

static void write_sections(struct writer *writer, uint64_t size, struct buffer *out)
{
    static const char *const names[] = {
        [INFO] = ".debug_info",           [LOCATIONS] = ".debug_loc", [STRINGS] = ".debug_str",
        [RANGES] = ".debug_ranges",       [LINES] = ".debug_line",    [MACROS] = ".debug_macinfo",
        [ABBREVIATIONS] = ".debug_abbrev"};
    struct symbol_file *file = writer->file;
    struct elf_section sections[SECTION_COUNT] = {
        [CODE] = elf_writer_code(file->base, size, &writer->sections[CODE])};
    for (int i = CODE + 1; i < SECTION_COUNT; i++)
        sections[i] = elf_writer_data(names[i], &writer->sections[i]);
    elf_writer_write(file->arch, ET_EXEC, sections, SECTION_COUNT, out);
    vector_each (function, &file->functions)
        vector_each (variable, &(*function)->variables)
            variable->offset += sections[is_in_info(variable) ? INFO : LOCATIONS].header.sh_offset;
    vector_each (caption, &file->captions)
        caption->offset += sections[STRINGS].header.sh_offset;
}

uint64_t symbol_file_write(struct symbol_file *file, struct buffer *out)
{
    // One more holds the types.
    uint64_t size = (file->functions.count + 1) * SYMBOL_FUNCTION_STRIDE;
    struct writer writer = {.file = file};
    struct buffer *sections = writer.sections;
    writer.types = (struct type_writer){
        .info = &sections[INFO], .arena = &writer.arena, .is_for_cli = file->is_for_cli};
    while (sections[CODE].size < size)
        buffer_append(&sections[CODE], file->arch->no_operation_code.bytes,
                      file->arch->no_operation_code.size);
    keywords_put_macros(&sections[MACROS]);
    types_put_abbreviations(&sections[ABBREVIATIONS]);
    buffer_append(&sections[ABBREVIATIONS], abbreviations, sizeof(abbreviations));
    put_types_unit(&writer, address_of(file, file->functions.count));
    if (file->functions.count)
        put_frames_unit(&writer, 0);
    vector_each (function, &file->functions)
        if ((*function)->berth)
            put_frames_unit(&writer, (*function)->berth);
    size_t unit_size = file->has_unit_per_caption ? 1 : file->captions.count;
    for (size_t i = 0; i < file->captions.count; i += unit_size)
        put_captions_unit(&writer, &file->captions.items[i], unit_size);
    if (sections[LOCATIONS].size)
        loaded_file_pad(&sections[LOCATIONS]);
    if (sections[STRINGS].size)
        loaded_file_pad(&sections[STRINGS]);
    write_sections(&writer, size, out);
    for (int i = 0; i < SECTION_COUNT; i++)
        buffer_deinit(&sections[i]);
    arena_deinit(&writer.arena);
    return size;
}
