/**
 * The debugger parses the `if` of its own breakpoints as C, and knows no Python variable. So at a
 * Python line each name is a macro, which makes the whole condition true there; the worker tests it
 * before it parks a thread. At the line's other locations, such as Numba's, it means what it says.
 */
#pragma once

#include "unwinder/support/address_map.h"
#include "unwinder/support/buffer.h"

/** The struct that the macros lead to, and its member, which is true but is no number to print. */
#define STAND_IN_SYMBOL "python_variable"
/** A macro that is true, whatever string it is given. */
#define STAND_IN_QUOTE "py"

enum { STAND_IN_MAX_NAME_SIZE = 200 };

struct stand_ins {
    VECTOR(const char *) names;
    VECTOR(const char *) quoted; // 'text', which the debugger takes for a symbol
    struct address_map known;
};

/** Add what a condition needs. Returns whether it names any variable. */
bool stand_ins_add_condition(struct arena *arena, struct stand_ins *set, const char *condition);

/** Add the names in a source file, for conditions that are yet to come. */
void stand_ins_add_source(struct arena *arena, struct stand_ins *set, const char *source);

void stand_ins_add_all(struct arena *arena, struct stand_ins *set, const struct stand_ins *others);
bool stand_ins_include(const struct stand_ins *set, const struct stand_ins *others);

/** As a .debug_macinfo section. */
void stand_ins_put_macros(const struct stand_ins *set, struct buffer *out);
