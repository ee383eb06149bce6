/** The debugger's breakpoints, as `info breakpoints` gives them on the CLI or under MI. */
#pragma once

#include "debugger/gdb/request.h"

struct listed {
    int number;
    bool is_enabled;
    const char *type;
    const char *condition;      // "" if it has none
    const char *command;        // the printf of a dprintf; may be NULL
    const char *pending;        // what it waits for; NULL if it has a location
    VECTOR(uint64_t) addresses; // of its enabled locations
};

struct listing {
    VECTOR(struct listed) list;
};

void listing_parse(struct request *request, struct listing *ret);

/** NULL if there is none. */
const struct listed *listing_find(const struct listing *listing, int number);

/** What callers.h adds to a condition starts so. There is no mailbox until Python has started, and
 * another process may have none there. */
#define LISTING_QUESTION                                                                           \
    "$pyframes_box && $pyframes_boxed & 1UL << ($_inferior & 63) && (*$pyframes_box = "            \
    "$pyframes_under_"
#define LISTING_JOINT ") && "

/** The condition that the user has given it with the debugger's own commands. */
const char *listing_own_condition(struct arena *arena, const struct listed *listed);

/** Whether it takes one of the processor's debug registers. */
bool listing_takes_register(const struct listed *listed);
