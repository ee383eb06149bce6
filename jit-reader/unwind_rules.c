#include "jit-reader/unwind_rules.h"

#include <stdlib.h>
#include <string.h>

#include "jit-reader/tracee.h"

static struct wire_rule *table;
static size_t count;
static struct wire_rule spare; // its pc is 0 if there is none

static int compare(const void *left, const void *right)
{
    const struct wire_rule *a = left, *b = right;
    if (a->pc != b->pc)
        return a->pc < b->pc ? -1 : 1;
    return (a->sp > b->sp) - (a->sp < b->sp);
}

void unwind_rules_set(const void *rules, size_t size)
{
    spare.pc = 0;
    free(table);
    table = size ? malloc(size) : NULL;
    count = table ? size / sizeof(*table) : 0;
    if (!table)
        return;
    memcpy(table, rules, size);
    qsort(table, count, sizeof(*table), compare);
}

void unwind_rules_set_spare(const void *rule, size_t size)
{
    if (size == sizeof(spare))
        memcpy(&spare, rule, size);
}

bool unwind_rules_are_set(void)
{
    return count > 0 || spare.pc;
}

const struct wire_rule *unwind_rules_find(uint64_t pc, uint64_t sp)
{
    const struct wire_rule key = {.pc = pc, .sp = pc >= WIRE_VIRTUAL_START ? 0 : sp};
    const struct wire_rule *found =
        count ? bsearch(&key, table, count, sizeof(*table), compare) : NULL;
    return found ? found : spare.pc && !compare(&key, &spare) ? &spare : NULL;
}

bool unwind_rules_still_holds(const struct wire_rule *rule, reader_read_memory *read_memory)
{
    uint8_t found[WIRE_FINGERPRINT_SIZE];
    return !rule->fingerprint_place ||
           (read_memory(rule->fingerprint_place, found, sizeof(found)) == READER_DONE &&
            memcmp(found, rule->fingerprint, sizeof(found)) == 0);
}

void unwind_rules_mend_return(const struct wire_rule *rule, uint64_t pc_offset)
{
    uint64_t set[WIRE_PAGE_SIZE / 8], *pc = &set[pc_offset / 8 % (WIRE_PAGE_SIZE / 8)];
    size_t size = rule->tid > 0 ? tracee_read_registers(rule->tid, set, sizeof(set)) : 0;
    if (!size || *pc != rule->pc)
        return;
    *pc = rule->real_return;
    tracee_write_registers(rule->tid, set, size);
}
