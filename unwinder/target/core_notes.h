/** What a core's notes and initial stack say of the process. */
#pragma once

#include "unwinder/support/cursor.h"
#include "unwinder/target/target.h"

/** Kept from the notes until memory can be read. */
struct core_notes {
    uint64_t first_auxv[2];
    uint64_t random_bytes; // AT_RANDOM, just above the auxiliary vector on the stack
    const char *short_command;
    uint64_t loader, program_headers, program_name; // AT_BASE, AT_PHDR and AT_EXECFN
    bool has_siginfo, has_files;
};

/** Add the threads, mapped files and signal of one note segment to `target`. */
void core_notes_read(struct target *target, struct cursor segment, struct core_notes *notes);
/** Fill in the command and the directory. */
void core_notes_finish(struct target *target, const struct core_notes *notes);
