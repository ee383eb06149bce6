/**
 * Seeing a line start with a hardware watchpoint. The interpreter reads an instruction's argument
 * as it goes there, and nothing writes it, so that byte is watched at each entry of the line.
 */
#pragma once

#include "debugger/control/breakpoints/arrival.h"

static inline uint64_t watched_address(struct watched_unit watched)
{
    return watched.code->bytecode->address + 2L * watched.unit + 1;
}

/** The instructions that a site needs. Returns their number, and stores the first `room`. */
size_t line_entries_of(const struct site *site, struct watched_unit *ret, size_t room);

/**
 * What to watch for the unit now. A NOP may read the next unit before it records itself, so after a
 * step that has ended at one, only the frame's record shows that unit start.
 */
uint64_t line_entries_address(struct control *control, struct watched_unit watched);

/** The thread has touched that address. Fails unless it starts a line at the unit. */
bool line_entries_check(struct control *control, struct watched_unit watched, uint64_t address,
                        struct arrival *ret);

/** The frame's record has shown that it starts this line, perhaps before the unit is read. */
void line_entries_note(const struct arrival *arrival);
