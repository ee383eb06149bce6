#include "unwinder/cpython/line_table.h"

#include "unwinder/cpython/layout.h"

/** Pairs of (bytes to the next change, lines to add there). The lines are signed from 3.6. */
static int64_t find_in_lnotab(struct cursor table, int64_t line, int64_t offset, bool is_signed)
{
    while (table.left >= 2) {
        offset -= (int64_t)cursor_integer(&table, 1);
        if (offset < 0)
            break;
        uint8_t change = cursor_integer(&table, 1);
        line += is_signed ? (int8_t)change : change;
    }
    return line;
}

/** From 3.10, a table is a list of ranges of instructions. */
struct ranges {
    struct cursor table;
    int64_t line;
    int64_t size; // of the last range, in bytes
    bool has_line;
};

/** 3.10: pairs of (bytes covered, lines to add for them); -128 means that they have no line. */
static void next_pair(struct ranges *ranges)
{
    ranges->size = (int64_t)cursor_integer(&ranges->table, 1);
    int8_t change = (int8_t)cursor_integer(&ranges->table, 1);
    ranges->has_line = change != INT8_MIN;
    ranges->line += ranges->has_line ? change : 0;
}

/** Six bits a byte, low ones first. */
static uint64_t read_unsigned(struct cursor *table)
{
    uint64_t value = 0, byte = 0x40;
    for (int shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
        byte = cursor_integer(table, 1);
        value |= (byte & 0x3f) << shift;
    }
    return value;
}

/** The lowest bit of the whole is the sign. */
static int64_t read_signed(struct cursor *table)
{
    uint64_t value = read_unsigned(table);
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/** The forms of an entry. Those below these are short, and keep the line. */
enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LOCATION = 15 };

/** From 3.11: entries whose first byte, alone, has the top bit, and gives a form and a length. */
static void next_location(struct ranges *ranges)
{
    struct cursor *table = &ranges->table;
    int64_t first = (int64_t)cursor_integer(table, 1), form = first >> 3 & 0xf;
    if (form == NO_COLUMNS || form == LONG)
        ranges->line += read_signed(table);
    else if (form >= ONE_LINE && form != NO_LOCATION)
        ranges->line += form - ONE_LINE;
    ranges->size = 2 * ((first & 7) + 1);
    ranges->has_line = form != NO_LOCATION;
    while (table->left && !(cursor_peek(*table, 0, 1) & 0x80))
        cursor_take(table, 1);
}

static int plausible(int64_t line)
{
    return line > 0 && line <= INT32_MAX ? (int)line : 0;
}

/** Returns the range's line, or 0. */
static int next_range(uint32_t version, struct ranges *ranges)
{
    (version >= PYTHON_VERSION(3, 11) ? next_location : next_pair)(ranges);
    return ranges->has_line && !ranges->table.failed ? plausible(ranges->line) : 0;
}

int line_table_find(uint32_t version, struct cursor table, int first_line, int64_t offset)
{
    if (offset < 0)
        return plausible(first_line);
    if (version < PYTHON_VERSION(3, 10))
        return plausible(
            find_in_lnotab(table, first_line, offset, version >= PYTHON_VERSION(3, 6)));
    for (struct ranges ranges = {.table = table, .line = first_line}; ranges.table.left;) {
        int line = next_range(version, &ranges);
        if ((offset -= ranges.size) < 0)
            return line;
    }
    return 0;
}

void line_table_fill(uint32_t version, struct cursor table, int first_line, int *lines, int count)
{
    const int *end = lines + count;
    for (struct ranges ranges = {.table = table, .line = first_line}; ranges.table.left;)
        for (int line = next_range(version, &ranges); ranges.size > 0 && lines < end;
             ranges.size -= 2)
            *lines++ = line;
}

static bool read_columns(struct cursor entry, struct columns *ret)
{
    uint64_t form = cursor_integer(&entry, 1) >> 3 & 0xf;
    if (form == NO_COLUMNS || form == NO_LOCATION)
        return false;
    if (form == LONG) {
        read_signed(&entry);
        uint64_t more_lines = read_unsigned(&entry);
        // Each is one more than its value, so that 0 can say that there is none.
        uint64_t start = read_unsigned(&entry), end = read_unsigned(&entry);
        *ret = (struct columns){start - 1, more_lines ? 0 : end - 1};
        return start && end && (more_lines || start < end) && !entry.failed;
    }
    uint64_t first = cursor_integer(&entry, 1);
    ret->start = form < ONE_LINE ? form * 8 + (first >> 4) : first;
    ret->end = form < ONE_LINE ? ret->start + (first & 0xf) : cursor_integer(&entry, 1);
    return ret->start < ret->end && !entry.failed;
}

bool line_table_columns(uint32_t version, struct cursor table, int64_t offset, struct columns *ret)
{
    for (struct ranges ranges = {.table = table};
         version >= PYTHON_VERSION(3, 11) && ranges.table.left;) {
        struct cursor entry = ranges.table;
        next_location(&ranges);
        if ((offset -= ranges.size) < 0)
            return read_columns(entry, ret);
    }
    return false;
}

/** Six bits to a byte, the high ones first. */
static uint64_t next_number(struct cursor *table)
{
    uint64_t value = 0, byte;
    do {
        byte = cursor_integer(table, 1);
        value = value << 6 | (byte & 0x3f);
    } while (byte & 0x40);
    return value;
}

bool line_table_next_handler(struct cursor *table, struct handler_range *ret)
{
    ret->start = next_number(table);
    ret->size = next_number(table);
    ret->handler = next_number(table);
    ret->depth = next_number(table) >> 1;
    return !table->failed;
}
