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

/** 3.10: pairs of (bytes covered, lines to add for them); -128 means that they have no line. */
static int64_t find_in_ranges(struct cursor table, int64_t line, int64_t offset)
{
    while (table.left >= 2) {
        offset -= (int64_t)cursor_integer(&table, 1);
        int8_t change = (int8_t)cursor_integer(&table, 1);
        if (change != INT8_MIN)
            line += change;
        if (offset < 0)
            return change == INT8_MIN ? 0 : line;
    }
    return 0;
}

/** Six bits a byte, low ones first; the lowest bit of the whole is the sign. */
static int64_t read_signed(struct cursor *table)
{
    uint64_t value = 0, byte = 0x40;
    for (int shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
        byte = cursor_integer(table, 1);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/** From 3.11: entries whose first byte, alone, has the top bit, and gives a form and a length. */
static int64_t find_in_locations(struct cursor table, int64_t line, int64_t offset)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LOCATION = 15 };
    while (table.left) {
        int64_t first = (int64_t)cursor_integer(&table, 1), form = first >> 3 & 0xf;
        if (form == NO_COLUMNS || form == LONG)
            line += read_signed(&table);
        else if (form >= ONE_LINE && form != NO_LOCATION)
            line += form - ONE_LINE;
        offset -= 2 * ((first & 7) + 1);
        if (offset < 0)
            return form == NO_LOCATION ? 0 : line;
        while (table.left && !(cursor_peek(table, 0, 1) & 0x80))
            cursor_take(&table, 1);
    }
    return 0;
}

int line_table_find(uint32_t version, struct cursor table, int first_line, int64_t offset)
{
    int64_t line = first_line;
    if (offset >= 0 && version >= PYTHON_VERSION(3, 11))
        line = find_in_locations(table, line, offset);
    else if (offset >= 0 && version >= PYTHON_VERSION(3, 10))
        line = find_in_ranges(table, line, offset);
    else if (offset >= 0)
        line = find_in_lnotab(table, line, offset, version >= PYTHON_VERSION(3, 6));
    return line > 0 && line <= INT32_MAX ? (int)line : 0;
}
