#include "jit-reader/steps.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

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
    return !step->fingerprint_place ||
           (read_memory(step->fingerprint_place, found, sizeof(found)) == READER_DONE &&
            memcmp(found, step->fingerprint, sizeof(found)) == 0);
}

void steps_mend_return(const struct wire_step *step, uint64_t pc_offset)
{
    // This runs on the debugger's tracing thread. For a remote target, the first call fails.
    uint64_t set[WIRE_PAGE_SIZE / 8], *pc = &set[pc_offset / 8 % (WIRE_PAGE_SIZE / 8)];
    struct iovec io = {set, sizeof(set)};
    if (step->tid <= 0 || ptrace(PTRACE_GETREGSET, step->tid, NT_PRSTATUS, &io) != 0 ||
        *pc != step->pc)
        return;
    *pc = step->real_return;
    ptrace(PTRACE_SETREGSET, step->tid, NT_PRSTATUS, &io);
}
