#include "jit-reader/jit_rows.h"

#include <stdlib.h>
#include <string.h>

struct function {
    struct wire_function head;
    struct wire_row rows[];
};

struct range {
    uint64_t start, end;
    struct function *function;
};

// In descending order, as the kernel hands out memory, so that adding seldom moves any.
static struct range *ranges;
static size_t count, capacity;

/** The index of the first range that starts at or below `address`. */
static size_t first_at_or_below(uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].start > address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool make_room(void)
{
    if (count < capacity)
        return true;
    struct range *grown = realloc(ranges, (capacity * 2 + 64) * sizeof(*ranges));
    if (!grown)
        return false;
    ranges = grown;
    capacity = capacity * 2 + 64;
    return true;
}

const char *jit_rows_add(const void *payload, size_t size)
{
    const struct wire_function *head = payload;
    if (size < sizeof(*head) ||
        head->row_count > (size - sizeof(*head)) / sizeof(struct wire_row) ||
        head->prologue_size > sizeof(head->prologue) || head->start >= head->end || !make_room())
        return NULL;
    size_t kept = sizeof(*head) + head->row_count * sizeof(struct wire_row);
    struct function *function = malloc(kept);
    if (!function)
        return NULL;
    memcpy(function, payload, kept);

    size_t first = first_at_or_below(head->end - 1), past = first;
    for (; past < count && ranges[past].end > head->start; past++)
        free(ranges[past].function);
    memmove(&ranges[first + 1], &ranges[past], (count - past) * sizeof(*ranges));
    count = count + 1 - (past - first);
    ranges[first] = (struct range){head->start, head->end, function};
    return (const char *)payload + kept;
}

bool jit_rows_are_set(void)
{
    return count > 0;
}

const struct wire_row *jit_rows_find(uint64_t pc, reader_read_memory *read_memory, uint64_t *entry)
{
    // `pc` may equal the end, after a call that does not return.
    size_t index = first_at_or_below(pc);
    if (index == count || pc > ranges[index].end)
        return NULL;
    const struct function *function = ranges[index].function;
    const struct wire_function *head = &function->head;
    uint8_t found[sizeof(head->prologue)];
    if (read_memory(head->start, found, (int)head->prologue_size) != READER_DONE ||
        memcmp(found, head->prologue, head->prologue_size) != 0)
        return NULL;
    const struct wire_row *row = NULL;
    for (size_t i = 0; i < head->row_count && function->rows[i].start <= pc; i++)
        row = &function->rows[i];
    *entry = head->start;
    return row;
}
