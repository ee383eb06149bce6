/** The code objects of one process that a breakpoint or a step has needed. */
#pragma once

#include "debugger/control/breakpoints/inferior.h"
#include "unwinder/cpython/bytecode.h"

struct known_code {
    uint64_t address;
    uint64_t line_table; // its address, which tells it from a later one in the same place
    const char *file, *qualified_name;
    int first_line, last_line;
    struct bytecode *bytecode;
};

struct known_codes {
    struct arena arena;
    struct address_map by_address;
    VECTOR(struct known_code *) wanted; // by a breakpoint
};

typedef bool known_code_filter(const char *file, const char *qualified_name, void *context);

/** NULL if `address` is not that of a code object with instructions. */
struct known_code *known_code_at(struct known_codes *codes, struct cpython *py, uint64_t address);

bool known_code_is_alive(struct cpython *py, const struct known_code *code);

/** Add it, and the code inside it, as far as `is_wanted`. Returns whether any was new. */
bool known_code_add_tree(struct known_codes *codes, struct cpython *py, uint64_t address,
                         known_code_filter *is_wanted, void *context);

/** The same for every function and running frame. Says why some may be missed, or gives NULL. */
const char *known_code_add_all(struct known_codes *codes, struct inferior *inferior,
                               known_code_filter *is_wanted, void *context);

/** Returns whether any was dead. */
bool known_code_drop_dead(struct known_codes *codes, struct cpython *py);

void known_code_forget(struct known_codes *codes);
