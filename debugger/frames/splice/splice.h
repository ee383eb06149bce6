/** The unwind rules that take a debugger through a snapshot's frames, Python ones included. */
#pragma once

#include "jit-reader/wire.h"
#include "unwinder/capture/state/state.h"

struct splice_rule {
    struct wire_rule wire;
    uint64_t instruction; // what the debugger looks up for this frame
    bool is_hidden;       // the brief view passes over its frame
    struct registers
        shown_caller; // the next frame outwards, as it is reached from one that is shown
    bool is_natural;  // the debugger finds the same caller by itself
};

/** How well the debugger has read the file that a frame's code is in. */
enum objfile_state {
    OBJFILE_READ,
    OBJFILE_UNREAD,  // not at all; it still knows a signal frame by its code
    OBJFILE_MISREAD, // it takes a signal frame's rules for 32-bit ones, as gdb 10 does in a new
                     // libc
};

struct splice_options {
    const uint64_t *virtual_pcs; // of all the Python frames, in order
    bool brief;                  // skip the plumbing
    bool spare_innermost;        // leave each innermost frame its real caller
    bool live;
    enum objfile_state (*state_of)(const struct native_frame *frame, void *context); // may be NULL
    void *context;
};

struct splice {
    VECTOR(struct splice_rule) rules; // sorted by pc and then sp
};

void splice_plan(struct arena *arena, struct capture *capture, const struct splice_options *options,
                 struct splice *ret);
