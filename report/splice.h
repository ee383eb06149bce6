/** The steps that take a debugger through a snapshot's frames, Python ones included. */
#pragma once

#include "jit-reader/wire.h"
#include "unwinder/snapshot.h"

/** Each Python frame is a function of this size, with its pc one byte in. */
enum { SPLICE_FUNCTION_SIZE = 16 };

struct splice_step {
    struct wire_step wire;
    uint64_t instruction; // what the debugger looks up for this frame
    bool is_natural;      // the debugger finds the same caller by itself
};

struct splice_options {
    uint64_t base;        // of the first Python frame's function; the rest follow in order
    bool brief;           // skip the plumbing
    bool spare_innermost; // leave each innermost frame its real caller
    bool live;
    /** Whether the debugger has read the file with this code. NULL means that it reads them all. */
    bool (*has_file_at)(uint64_t address, void *context);
    void *context;
};

struct splice {
    VECTOR(struct splice_step) steps; // sorted by pc and then sp
};

void splice_plan(struct arena *arena, struct snapshot *snapshot,
                 const struct splice_options *options, struct splice *ret);
/** The pc of Python frame number `index`, counting through all threads. */
uint64_t splice_virtual_pc(uint64_t base, size_t index);
