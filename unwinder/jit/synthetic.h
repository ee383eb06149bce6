/** Code that no JIT registered, as an object file: so it needs nothing of its own in a debugger. */
#pragma once

#include "unwinder/image/symbols.h"

struct synthetic_code {
    uint64_t start, size;
    VECTOR(struct symbol) functions;
    struct buffer frames; // an .eh_frame section; may be empty
    uint64_t frames_address;
};

struct module *synthetic_open(struct target *target, const struct synthetic_code *code);
