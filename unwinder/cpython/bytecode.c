#include "unwinder/cpython/bytecode.h"

#include "unwinder/cpython/line_table.h"
#include "unwinder/cpython/object.h"

enum { MAX_UNITS = 4 << 20, MAX_HANDLERS_SIZE = 1 << 20, MAX_COVERED_UNITS = 64 << 20 };

static const struct opcode_table {
    uint32_t minor;
    const char *kinds, *cache_sizes; // a character for each opcode
} tables[] = {
#include "unwinder/cpython/opcodes.inc"
};

static const struct opcode_table *table_for(uint32_t version)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (version >> 16 == PYTHON_VERSION(3, tables[i].minor) >> 16)
            return &tables[i];
    return NULL;
}

static bool holds(const struct bytecode *bytecode, int64_t index)
{
    return index >= 0 && index < bytecode->count;
}

bool bytecode_reports(const struct bytecode *bytecode, int before, int now)
{
    if (!holds(bytecode, now) || now <= bytecode->start)
        return false;
    const struct code_unit *unit = &bytecode->units[now];
    if (!unit->line || !unit->kind || unit->kind == OPCODE_RESUME)
        return false;
    if (!holds(bytecode, before) || before <= bytecode->start)
        return true;
    const struct code_unit *last = &bytecode->units[before];
    if (bytecode->version < PYTHON_VERSION(3, 12) || bytecode->is_hidden)
        return last->line != unit->line || (now < before && unit->kind != OPCODE_SEND);
    if (last->line != unit->line || last->kind == OPCODE_RESUME)
        return unit->may_report;
    return last->kind == OPCODE_JUMP_BACK && last->target == now;
}

static int64_t target_of(char kind, int64_t next, int64_t argument)
{
    switch (kind) {
    case OPCODE_JUMP_TO:
    case OPCODE_BRANCH_TO:
        return argument;
    case OPCODE_JUMP_ON:
    case OPCODE_BRANCH_ON:
    case OPCODE_SEND:
    case OPCODE_ITERATE:
    case OPCODE_SET_HANDLER:
        return next + argument;
    case OPCODE_JUMP_BACK:
    case OPCODE_BRANCH_BACK:
    case OPCODE_QUIET_JUMP_BACK:
        return next - argument;
    default:
        return -1;
    }
}

bool bytecode_goes_on(const struct code_unit *unit)
{
    char kind = unit->kind;
    return !bytecode_is_return(kind) && kind != OPCODE_RAISE && kind != OPCODE_RERAISE &&
           kind != OPCODE_JUMP_TO && kind != OPCODE_JUMP_ON && kind != OPCODE_JUMP_BACK &&
           kind != OPCODE_QUIET_JUMP_BACK;
}

static void decode(struct bytecode *bytecode, const uint8_t *bytes, const int *lines)
{
    const struct opcode_table *table = table_for(bytecode->version);
    for (int i = 0; i < bytecode->count; i++)
        bytecode->units[i] = (struct code_unit){.line = lines[i], .target = -1};
    uint32_t argument = 0;
    int line = 0;
    for (int i = 0, next; i < bytecode->count; i = next) {
        struct code_unit *unit = &bytecode->units[i];
        uint8_t opcode = bytes[2L * i];
        unit->kind = table->kinds[opcode];
        unit->argument = bytes[2L * i + 1];
        next = i + 1 + table->cache_sizes[opcode] - '0';
        int64_t target = target_of(unit->kind, next, argument |= unit->argument);
        argument = unit->kind == OPCODE_PREFIX ? argument << 8 : 0;
        unit->target = holds(bytecode, target) ? (int)target : -1;
        bytecode->is_hidden |= unit->kind == OPCODE_HIDDEN;
        if (i > bytecode->start && unit->kind != OPCODE_RESUME && unit->kind != OPCODE_LOOP_END) {
            unit->may_report = unit->line != line;
            line = unit->line;
        }
    }
}

static void add_edge(struct bytecode *bytecode, int from, int to)
{
    if (bytecode_reports(bytecode, from, to))
        bytecode->units[to].is_entry = true;
}

static void let_report(struct bytecode *bytecode, int64_t index)
{
    if (holds(bytecode, index) && bytecode->units[index].kind != OPCODE_LOOP_END)
        bytecode->units[index].may_report = true;
}

static void follow_jumps(struct bytecode *bytecode)
{
    struct code_unit *units = bytecode->units;
    for (int i = 0; i < bytecode->count; i++)
        if (units[i].target >= 0)
            let_report(bytecode, units[i].target + (units[i].kind == OPCODE_ITERATE ||
                                                    units[i].kind == OPCODE_SEND));
    for (int i = 0, before = -1; i < bytecode->count; i++) {
        if (!units[i].kind)
            continue;
        if (before < 0 || bytecode_goes_on(&units[before]))
            add_edge(bytecode, before, i);
        add_edge(bytecode, units[i].kind == OPCODE_SET_HANDLER ? -1 : i, units[i].target);
        before = i;
    }
}

static void follow_handlers(struct cpython *py, const struct code *code, struct bytecode *bytecode)
{
    struct characters bytes;
    if (!object_characters(py, cpython_field(py, code->address, py->at.code_handlers), &bytes) ||
        !bytes.length || bytes.length > MAX_HANDLERS_SIZE)
        return;
    AUTO_FREE void *copy = memory_zeroed(bytes.length);
    struct cursor table =
        cursor_over(copy, target_read_some(py->target, bytes.data, copy, bytes.length));
    size_t covered = 0;
    for (struct handler_range range; line_table_next_handler(&table, &range);) {
        if (range.handler >= (uint64_t)bytecode->count)
            continue;
        let_report(bytecode, (int64_t)range.handler);
        for (uint64_t i = range.start;
             i - range.start < range.size && i < (uint64_t)bytecode->count &&
             covered++ < MAX_COVERED_UNITS;
             i++) {
            // A RERAISE can put the frame back at the instruction that first raised.
            const struct code_unit *unit = &bytecode->units[i];
            add_edge(bytecode, (int)i, (int)range.handler);
            if (unit->kind == OPCODE_RERAISE && unit->argument)
                bytecode->units[range.handler].is_entry |= bytecode->units[range.handler].line != 0;
        }
    }
}

static bool locate(struct cpython *py, const struct code *code, struct bytecode *ret)
{
    uint64_t count = cpython_field(py, code->address, py->at.object_size);
    ret->address = code->address + py->at.code_instructions;
    ret->start = (int)cpython_small_field(py, code->address, py->at.code_first_traceable, 4);
    if (!cpython_since(py, 3, 11)) {
        // The instructions are a bytes object, which comes just before the constants.
        struct characters bytes = {0};
        object_characters(py, cpython_field(py, code->address, py->at.code_constants - 8), &bytes);
        ret->address = bytes.data;
        ret->start = -1;
        count = bytes.length / 2;
    }
    ret->count = (int)count;
    return count && count <= MAX_UNITS;
}

struct bytecode *bytecode_read(struct cpython *py, const struct code *code, struct arena *arena)
{
    struct bytecode found = {.version = py->version};
    if (!table_for(py->version) || code->is_stub || !locate(py, code, &found))
        return NULL;
    AUTO_FREE uint8_t *bytes = memory_zeroed(2UL * found.count);
    AUTO_FREE int *lines = memory_zeroed(found.count * sizeof(int));
    if (!target_read(py->target, found.address, bytes, 2UL * found.count))
        return NULL;
    line_table_fill(py->version, code->line_table, code->first_line, lines, found.count);
    found.units = arena_alloc(arena, found.count * sizeof(*found.units));
    decode(&found, bytes, lines);
    if (found.is_hidden) {
        for (int i = 0; i < found.count; i++) {
            found.units[i].kind = OPCODE_OTHER;
            add_edge(&found, i - 1, i);
        }
    } else {
        follow_jumps(&found);
        follow_handlers(py, code, &found);
    }
    return arena_copy(arena, &found, sizeof(found));
}

enum opcode_kind bytecode_kind_of(const struct bytecode *bytecode, uint8_t opcode)
{
    return table_for(bytecode->version)->kinds[opcode];
}

enum opcode_kind bytecode_present_kind(struct cpython *py, const struct bytecode *bytecode,
                                       int index)
{
    if (!holds(bytecode, index) || !bytecode->units[index].kind)
        return OPCODE_OTHER;
    return table_for(bytecode->version)
        ->kinds[cpython_small_field(py, bytecode->address + 2L * index, 0, 1)];
}

int bytecode_first_entry(const struct bytecode *bytecode)
{
    for (int i = 0; i < bytecode->count; i++)
        if (bytecode->units[i].is_entry)
            return i;
    return -1;
}
