#include "jit-reader/steps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>

static struct wire_step *table;
static size_t count;

void steps_set(const void *steps, size_t size)
{
    free(table);
    table = size ? malloc(size) : NULL;
    count = table ? size / sizeof(*table) : 0;
    if (table)
        memcpy(table, steps, size);
}

bool steps_are_set(void)
{
    return count > 0;
}

static int compare(const void *key, const void *item)
{
    const uint64_t *wanted = key;
    const struct wire_step *step = item;
    if (wanted[0] != step->pc)
        return wanted[0] < step->pc ? -1 : 1;
    return (wanted[1] > step->sp) - (wanted[1] < step->sp);
}

const struct wire_step *steps_find(uint64_t pc, uint64_t sp)
{
    const uint64_t key[] = {pc, pc >= WIRE_VIRTUAL_START ? 0 : sp};
    return count ? bsearch(key, table, count, sizeof(*table), compare) : NULL;
}

bool steps_still_holds(const struct wire_step *step, reader_read_memory *read_memory)
{
    uint8_t found[WIRE_FINGERPRINT_SIZE];
    return !step->has_fingerprint ||
           (read_memory(step->cfa - sizeof(found), found, sizeof(found)) == READER_DONE &&
            memcmp(found, step->fingerprint, sizeof(found)) == 0);
}

void steps_mend_return(const struct wire_step *step, uint64_t pc_offset)
{
    // This runs on the debugger's tracing thread. For a remote target, the first call fails.
    if (step->tid > 0 && (uint64_t)ptrace(PTRACE_PEEKUSER, step->tid, pc_offset, 0) == step->pc)
        ptrace(PTRACE_POKEUSER, step->tid, pc_offset, step->real_return);
}
