/** A live process as a debugger sees it, which may be on another machine. */
#pragma once

#include "unwinder/target/target.h"

/** What the debugger printed. Any text may be NULL. */
struct debugger_description {
    int inferior;
    int pid; // if 0, that of the threads
    bool is_local;
    bool may_reuse_mappings; // those that were last read, though their protections may have changed
    const char *mappings;    // `info proc mappings`
    const char *sections;    // `info target`
    const char *auxv;        // `info auxv`
    const char *threads;     // `thread apply all` of _pyframes-describe-registers
    struct target_paths paths;
};

typedef bool debugger_read_page(struct target *target, uint64_t address, uint8_t *page);

struct target *debugger_open(const struct debugger_description *description,
                             debugger_read_page *read_page);

/** Take the first fault in what `thread apply` of _pyframes-describe-signal printed. */
void debugger_note_signal(struct target *target, int inferior, char *listing);
