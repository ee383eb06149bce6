/** Finding the debugger's target from a callback, which is given no more than its memory. */
#pragma once

#include "unwinder/target/target.h"

struct debuggee {
    struct target *target; // NULL if there is none
    int pid;               // 0 for a core
    char core[64];         // the debugger's descriptor, as a path
    ino_t core_inode;
    uint64_t maps_hash;
};

/** Open the process or the core that has `address` mapped. A remote one cannot be found. */
bool debuggee_open(uint64_t address, struct debuggee *ret);

/** Whether the debugger still has it; with `same_mappings`, also whether those are unchanged. */
bool debuggee_is_current(const struct debuggee *debuggee, bool same_mappings);

/** Whether our debugger itself traces the process. */
bool debuggee_is_traced(int pid);
bool debuggee_is_under_cuda_gdb(void);
/** Whether the debugger has started it, or an ancestor. */
bool debuggee_was_launched(int pid);
