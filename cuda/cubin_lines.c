#include "cuda/cubin_lines.h"

#include <dwarf.h>
#include <sys/param.h>

enum {
    OPCODE_INLINED_CALL = 0x90,
    OPCODE_FUNCTION_NAME = 0x91,
    MAX_ROWS = 4 << 20,
    MAX_NAMES = 1 << 16
};

struct program {
    struct arena *arena;
    struct cursor strings; // from this unit's first name
    uint64_t instruction_size, line_range, opcode_base;
    int line_base;
    const uint8_t *operand_counts;
    VECTOR(const char *) folders, files;
    struct cubin_lines *lines;
    size_t first_row;        // of this sequence
    size_t open_row;         // one more than an index, or 0
    VECTOR(size_t) distinct; // the same, for the rows of this sequence that are no repeats
    bool counts_repeats;
    struct cubin_row row;
    uint64_t file;
};

static const char *next_name(struct cursor *cursor)
{
    const char *name = cursor_string(cursor);
    return name && *name ? name : NULL;
}

static bool read_header(struct cursor *unit, struct program *program)
{
    uint64_t version = cursor_integer(unit, 2), size = cursor_integer(unit, 4);
    struct cursor header = cursor_over(cursor_take(unit, size), size);
    program->instruction_size = cursor_integer(&header, 1);
    cursor_take(&header, version >= 4 ? 2 : 1);
    program->line_base = (int)(cursor_integer(&header, 1) ^ 0x80) - 0x80;
    program->line_range = cursor_integer(&header, 1);
    program->opcode_base = cursor_integer(&header, 1);
    program->operand_counts = cursor_take(&header, program->opcode_base - 1);
    for (const char *name; program->folders.count < MAX_NAMES && (name = next_name(&header));)
        *vector_push(program->arena, &program->folders) = name;
    for (const char *name; program->files.count < MAX_NAMES && (name = next_name(&header));) {
        uint64_t folder = cursor_uleb(&header) - 1;
        cursor_uleb(&header); // its time
        cursor_uleb(&header); // its size
        *vector_push(program->arena, &program->files) =
            folder < program->folders.count && *name != '/'
                ? arena_printf(program->arena, "%.4096s/%.4096s", program->folders.items[folder],
                               name)
                : name;
    }
    bool is_sound = !header.failed && version >= 2 && version <= 4 && program->line_range;
    cursor_take(&program->strings, cursor_integer(&header, 4));
    return is_sound;
}

/**
 * A caller is named by its row's number in the sequence. ptxas sometimes writes a row twice and
 * counts it once, which misleads nvdisasm too. A number beyond the distinct rows shows that repeats
 * do count.
 */
static size_t row_numbered(struct program *program, uint64_t number)
{
    if (!number || number > program->lines->rows.count - program->first_row)
        return 0;
    program->counts_repeats |= number > program->distinct.count;
    return program->counts_repeats ? program->first_row + number
                                   : program->distinct.items[number - 1];
}

static void add_row(struct program *program, bool ends_sequence)
{
    struct cubin_lines *lines = program->lines;
    struct cubin_row *last = program->open_row ? &lines->rows.items[program->open_row - 1] : NULL,
                     *row = &program->row;
    program->row.file =
        program->file - 1 < program->files.count ? program->files.items[program->file - 1] : NULL;
    if (last)
        last->end = row->address;
    if (!last || last->address != row->address || last->line != row->line ||
        last->file != row->file || last->caller != row->caller)
        *vector_push(program->arena, &program->distinct) = lines->rows.count + 1;
    *vector_push(program->arena, &lines->rows) = program->row;
    program->open_row = ends_sequence ? 0 : lines->rows.count;
    if (ends_sequence) {
        program->row = (struct cubin_row){.line = 1};
        program->file = 1;
        program->first_row = lines->rows.count;
        program->distinct.count = 0;
    }
}

static void run_extended(struct program *program, struct cursor *unit)
{
    uint64_t size = cursor_uleb(unit);
    struct cursor operands = cursor_over(cursor_take(unit, size), size), names = program->strings;
    uint64_t opcode = cursor_integer(&operands, 1);
    if (opcode == DW_LNE_end_sequence) {
        add_row(program, true);
    } else if (opcode == DW_LNE_set_address) {
        program->row.address = cursor_integer(&operands, MIN(operands.left, 8));
    } else if (opcode == OPCODE_INLINED_CALL || opcode == OPCODE_FUNCTION_NAME) {
        if (opcode == OPCODE_INLINED_CALL)
            program->row.caller = row_numbered(program, cursor_uleb(&operands));
        cursor_take(&names, cursor_uleb(&operands));
        program->row.function = next_name(&names);
    }
}

static void advance_line(struct program *program, int64_t change)
{
    program->row.line = (int)((uint64_t)program->row.line + change);
}

static void run(struct program *program, struct cursor *unit)
{
    uint64_t opcode = cursor_integer(unit, 1), special = opcode - program->opcode_base;
    if (opcode >= program->opcode_base) {
        program->row.address += special / program->line_range * program->instruction_size;
        advance_line(program, program->line_base + (int64_t)(special % program->line_range));
        add_row(program, false);
        return;
    }
    switch (opcode) {
    case 0:
        run_extended(program, unit);
        break;
    case DW_LNS_copy:
        add_row(program, false);
        break;
    case DW_LNS_advance_pc:
        program->row.address += cursor_uleb(unit) * program->instruction_size;
        break;
    case DW_LNS_advance_line:
        advance_line(program, cursor_sleb(unit));
        break;
    case DW_LNS_set_file:
        program->file = cursor_uleb(unit);
        break;
    case DW_LNS_const_add_pc:
        program->row.address +=
            (255 - program->opcode_base) / program->line_range * program->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        program->row.address += cursor_integer(unit, 2);
        break;
    default:
        for (int i = 0; i < program->operand_counts[opcode - 1]; i++)
            cursor_uleb(unit);
    }
}

bool cubin_lines_read(struct arena *arena, struct cursor table, struct cursor strings,
                      struct cubin_lines *ret)
{
    while (table.left) {
        uint64_t size = cursor_integer(&table, 4);
        struct cursor unit = cursor_over(cursor_take(&table, size), size);
        struct program program = {.arena = arena,
                                  .strings = strings,
                                  .lines = ret,
                                  .first_row = ret->rows.count,
                                  .row.line = 1,
                                  .file = 1};
        if (!size)
            continue;
        if (!read_header(&unit, &program))
            return false;
        while (unit.left && ret->rows.count < MAX_ROWS)
            run(&program, &unit);
        if (unit.failed || unit.left)
            return false;
    }
    return true;
}

const struct cubin_row *cubin_lines_at(const struct cubin_lines *lines, uint64_t address)
{
    vector_each (row, &lines->rows)
        if (address >= row->address && address < row->end)
            return row;
    return NULL;
}
