#include "debugger/symfile/numba_file.h"

#include <errno.h>
#include <string.h>

#include "debugger/symfile/dwarf_writer.h"
#include "debugger/symfile/loaded_file.h"
#include "unwinder/image/elf_writer.h"
#include "unwinder/support/text.h"

enum {
    TEXT_SIZE = 320,
    ENUMERATOR_COUNT = 16,
    LOCATION_SIZE = 64 + 32 * NUMBA_FILE_MAX_CALLS,
    MAX_ENTRY_POINTS = 1000,
};

enum kind { KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT, KIND_BOOL, KIND_TEXT };

static const struct {
    const char *numba_types, *name;
    int encoding;
} kinds[KIND_TEXT] = {
    [KIND_SIGNED] = {"int8 int16 int32 int64", "long", DW_ATE_signed},
    [KIND_UNSIGNED] = {"uint8 uint16 uint32 uint64", "unsigned long", DW_ATE_unsigned},
    [KIND_FLOAT] = {"float32 float64", "double", DW_ATE_float},
    [KIND_BOOL] = {.numba_types = "bool"},
};

/** A file serves every later call, so a parameter's type comes from the signature. */
static enum kind kind_of(const struct numba_parameter *parameter)
{
    enum kind kind = 0;
    while (kind < KIND_TEXT && !text_matches_any(parameter->type, kinds[kind].numba_types))
        kind++;
    return kind;
}

/** A bool is an enumerator in either form, as it has a number of its own. */
static size_t text_count(enum kind kind, enum numba_text_form form)
{
    return kind == KIND_BOOL              ? 2
           : kind != KIND_TEXT            ? 0
           : form == NUMBA_TEXT_TYPE_NAME ? 1
                                          : ENUMERATOR_COUNT;
}

/** From the repr of a Python number, or of a NumPy one such as `numpy.int64(7)`. */
static bool parse_number(const char *text, enum kind kind, uint64_t *ret)
{
    bool is_wrapped = text_starts_with(text, "numpy.") && strchr(text, '(');
    const char *digits = is_wrapped ? strchr(text, '(') + 1 : text;
    if (kind == KIND_BOOL) {
        *ret = strcmp(digits, is_wrapped ? "True)" : "True") == 0;
        return *ret || strcmp(digits, is_wrapped ? "False)" : "False") == 0;
    }
    char *end;
    errno = 0;
    if (kind == KIND_FLOAT) {
        double value = strtod(digits, &end);
        memcpy(ret, &value, sizeof(value));
    } else {
        *ret =
            kind == KIND_SIGNED ? (uint64_t)strtoll(digits, &end, 10) : strtoull(digits, &end, 10);
        if (errno || (kind == KIND_UNSIGNED && *digits == '-'))
            return false;
    }
    return end > digits && strcmp(end, is_wrapped ? ")" : "") == 0;
}

/** Find `text` among `count` places at `texts`, or put it in the first empty one. */
static bool place_text(const char *text, char *texts, size_t count, uint64_t *ret)
{
    AUTO_BUFFER struct buffer name = {0};
    dwarf_writer_name(&name, text);
    for (*ret = 0; *ret < count && name.size <= TEXT_SIZE; ++*ret) {
        char *place = texts + *ret * TEXT_SIZE;
        if (!*place || strcmp(place, name.data) == 0) {
            memcpy(place, name.data, name.size);
            return true;
        }
    }
    return false;
}

/** Returns where the jump ends, from which its distance is counted. */
static size_t put_case(const struct arch *arch, uint64_t sp, uint64_t value, struct buffer *out)
{
    const size_t value_and_jump = 12;
    buffer_putc(out, DW_OP_breg0 + arch->registers[REGISTER_SP].dwarf_number);
    buffer_put_sleb(out, 0);
    buffer_putc(out, DW_OP_const8u);
    buffer_put_integer(out, sp, 8);
    buffer_putc(out, DW_OP_ne);
    buffer_putc(out, DW_OP_bra);
    buffer_put_integer(out, value_and_jump, 2);
    buffer_putc(out, DW_OP_const8u);
    buffer_put_integer(out, value, 8);
    buffer_putc(out, DW_OP_skip);
    buffer_extend(out, 2);
    return out->size;
}

/** A location list whose one expression picks a value by the frame's sp. */
static void encode_parameter(const struct numba_function *function, size_t index,
                             enum numba_text_form form, struct numba_values *values)
{
    enum kind kind = kind_of(&function->parameters.items[index]);
    size_t count = text_count(kind, form);
    char *texts = buffer_extend(&values->texts, count * TEXT_SIZE);
    uint64_t value;
    if (kind == KIND_BOOL) {
        place_text("False", texts, count, &value);
        place_text("True", texts, count, &value);
    }
    struct buffer *out = &values->locations;
    size_t start = out->size, jumps[NUMBA_FILE_MAX_CALLS], jump_count = 0;
    buffer_put_integer(out, UINT64_MAX, 8); // the base address follows
    buffer_put_integer(out, function->start, 8);
    dwarf_writer_range(out, 0, function->size);
    buffer_extend(out, 2);
    size_t expression = out->size;
    vector_each (call, &function->calls) {
        const char *text = call->arguments[index].text;
        if (kind == KIND_TEXT ? place_text(text, texts, count, &value)
                              : parse_number(text, kind, &value))
            jumps[jump_count++] = put_case(function->arch, call->sp, value, out);
        else
            values->is_short_of_texts |= kind == KIND_TEXT;
    }
    // For any other frame, a piece that is nowhere, and a jump over the last operation.
    static const uint8_t nowhere[] = {DW_OP_piece, 8, DW_OP_skip, 1, 0};
    buffer_append(out, nowhere, sizeof(nowhere));
    for (size_t i = 0; i < jump_count; i++)
        buffer_patch_integer(out, jumps[i] - 2, out->size - jumps[i], 2);
    buffer_putc(out, DW_OP_stack_value);
    buffer_patch_integer(out, expression - 2, out->size - expression, 2);
    buffer_extend(out, start + LOCATION_SIZE - out->size);
    // The debugger takes an empty name for none, and would never look there again.
    for (size_t i = 0; i < count; i++)
        if (!texts[i * TEXT_SIZE])
            texts[i * TEXT_SIZE] = '?';
}

void numba_file_encode_values(const struct numba_function *function, enum numba_text_form form,
                              struct numba_values *ret)
{
    *ret = (struct numba_values){0};
    for (size_t i = 0; i < function->parameters.count; i++)
        encode_parameter(function, i, form, ret);
    loaded_file_pad(&ret->locations);
    loaded_file_pad(&ret->texts);
}

void numba_values_deinit(struct numba_values *values)
{
    buffer_deinit(&values->locations);
    buffer_deinit(&values->texts);
}

struct writer {
    const struct numba_function *function;
    enum numba_text_form form;
    struct buffer info;
    size_t types[NUMBA_FILE_MAX_PARAMETERS]; // offsets in `info`
};

/** Returns its offset. `*text` is that of its first text, and becomes that of the next type's. */
static size_t put_type(struct buffer *info, const struct numba_parameter *parameter,
                       enum numba_text_form form, size_t *text)
{
    enum kind kind = kind_of(parameter);
    size_t count = text_count(kind, form), type = info->size;
    if (count > 1) {
        DWARF_PUT(info, DIE_TEXT_ENUMERATION, .size = 8);
        for (size_t i = 0; i < count; i++)
            DWARF_PUT(info, DIE_TEXT_ENUMERATOR, .string = *text + i * TEXT_SIZE, .number = i);
        buffer_putc(info, DIE_END);
    } else if (count) {
        // For a value of an encoding that it does not know, gdb prints the type's name.
        DWARF_PUT(info, DIE_TEXT_TYPE, .string = *text, .number = DW_ATE_hi_user, .size = 8);
    } else {
        DWARF_PUT(info, DIE_BASE_TYPE, .name = kinds[kind].name, .number = kinds[kind].encoding,
                  .size = 8);
    }
    *text += count * TEXT_SIZE;
    // Without a typedef, `print` refuses a variable whose encoding is unknown.
    return kind == KIND_TEXT ? DWARF_PUT(info, DIE_TYPEDEF, .name = parameter->type, .type = type)
                             : type;
}

/** The parameters are all the children of the entry before them. */
static void put_parameters(struct writer *writer, enum die_kind kind)
{
    struct buffer *info = &writer->info;
    for (size_t i = 0; i < writer->function->parameters.count; i++)
        DWARF_PUT(info, kind, .name = writer->function->parameters.items[i].name,
                  .type = writer->types[i], .offset = i * LOCATION_SIZE);
    buffer_putc(info, DIE_END);
}

/** The first unit must be the main one, which holds the types. */
static void put_unit(struct writer *writer, uint64_t start, uint64_t size, bool has_line)
{
    const struct numba_function *function = writer->function;
    struct buffer *info = &writer->info;
    size_t unit = dwarf_writer_start_unit(info, has_line ? DIE_NUMBA_UNIT : DIE_UNIT,
                                          &(struct die){.name = "<numba>",
                                                        .directory = function->directory,
                                                        .start = start,
                                                        .size = size,
                                                        .number = DW_LANG_Python});
    // What is nested in a function is in no table where an expression or a breakpoint looks a name
    // up. This one lies outside the unit, so no frame is ever in it.
    DWARF_PUT(info, DIE_FUNCTION, .name = "<numba>", .start = function->start - 1, .size = 1);
    for (size_t i = 0, text = 0; unit == 0 && i < function->parameters.count; i++)
        writer->types[i] = put_type(info, &function->parameters.items[i], writer->form, &text);
    // gdb's `until` hangs or aborts in a function that has no line, but not at a mere ELF symbol.
    bool has_function = has_line || !function->has_elf_symbol || !function->can_run;
    if (has_function) {
        DWARF_PUT(info, DIE_FUNCTION, .name = function->name, .start = function->start,
                  .size = function->size);
        put_parameters(writer, DIE_ARGUMENT);
    }
    buffer_putc(info, DIE_END);
    if (!has_function) {
        DWARF_PUT(info, DIE_BLOCK, .start = start, .size = size);
        put_parameters(writer, DIE_LOCAL);
    }
    dwarf_writer_end_unit(info, unit);
}

/**
 * The function's start and the return addresses in it, which must have no line: `step` enters a
 * function if its first byte has one, and `next` runs on through a caller if the return address
 * has. Returns 0 if there are too many.
 */
static size_t find_entry_points(const struct numba_function *function,
                                uint64_t ret[MAX_ENTRY_POINTS])
{
    size_t count = 0;
    ret[count++] = function->start;
    for (uint64_t at = 0; function->can_run && at < function->size;) {
        struct instruction instruction;
        bool is_known = function->arch->decode(function->code + at, function->size - at,
                                               function->start + at, &instruction);
        at += is_known ? instruction.size : function->arch->instruction_alignment;
        if (!is_known || instruction.kind != INSTRUCTION_CALL || at >= function->size)
            continue;
        if (count == MAX_ENTRY_POINTS)
            return 0;
        ret[count++] = function->start + at;
    }
    return count;
}

struct numba_file numba_file_write(const struct numba_function *function, enum numba_text_form form,
                                   const struct numba_values *values, struct buffer *out)
{
    uint64_t entry_points[MAX_ENTRY_POINTS];
    size_t count = find_entry_points(function, entry_points);
    bool has_line = count && function->file && function->line > 0;
    struct writer writer = {.function = function, .form = form};
    // Of the units that cover an address, gdb takes the smallest. The main one leaves out the first
    // byte, and so wins over the table that the module may have given for the function.
    put_unit(&writer, function->start + 1, function->size - 1, has_line);
    for (size_t i = 0; i < count; i++)
        put_unit(&writer, entry_points[i], 1, has_line && !function->can_run);
    // With one row for the whole function, `next` runs until it returns, as it does with none.
    struct line_writer rows = {0};
    AUTO_BUFFER struct buffer lines = {0};
    if (has_line)
        line_writer_add(&rows, function->file, function->line, function->start, function->size);
    line_writer_finish(&rows, &lines);
    struct elf_section sections[] = {
        elf_writer_data(".debug_loc", &values->locations),
        elf_writer_data(".debug_str", &values->texts),
        elf_writer_data(".debug_info", &writer.info),
        elf_writer_data(".debug_line", &lines),
        dwarf_writer_abbreviations(),
        // A debugger takes a file's offsets from its code, so there must be some.
        elf_writer_code(function->arch->virtual_code_start - 2, 1, NULL),
    };
    elf_writer_write(function->arch, ET_EXEC, sections, COUNT_OF(sections), out);
    buffer_deinit(&writer.info);
    return (struct numba_file){
        .form = form,
        .locations_offset = sections[0].header.sh_offset,
        .texts_offset = sections[1].header.sh_offset,
        .locations_size = values->locations.size,
        .locations_hash = address_map_hash(values->locations.data, values->locations.size),
        .texts_hash = address_map_hash(values->texts.data, values->texts.size)};
}
