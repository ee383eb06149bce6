/**
 * A debugger stops only at an address, and a Python line has none. So a thread that reaches one is
 * parked: it is sent through trampolines, each a `ret` in the padding, and then back to where it
 * was. A breakpoint on a Python line is at a trampoline, and so is the Python frame that a stop
 * shows on top. Whatever resumes a parked thread, it finds its own way back. Only x86-64 can do
 * this.
 */
#pragma once

#include "debugger/trampoline/padding.h"

enum { PARKING_MAX_TRAMPOLINES = 64, PARKING_RET = 0xc3 };

/** What the name of a py-break's symbol starts with. The rest is the command's argument. */
#define SITE_SYMBOL_PREFIX "py_break "

/** Without pointers, so that a new worker can take it over as bytes. */
struct parking {
    struct padding padding;
    int pid;              // 0 until it is open
    uint64_t way_back;    // the last instruction of every parked thread
    uint64_t way_in;      // a trampoline that never has a breakpoint, which gdb would step over
    uint64_t landings[2]; // trampolines at which a step ends
};

/** In the place of a frame. The offset is then a line. */
enum { PARKED_IN_CYTHON = 1 };

/** What a parked thread has on its stack. */
struct parked {
    uint64_t pc;
    uint64_t frame;     // of the Python line; 0 if it has stopped in native code
    int64_t offset;     // of that line's instruction, in bytes
    uint64_t traceback; // if not 0, `frame` is its innermost, and all its frames have ended
    // The fields below follow from those above.
    uint64_t sp;
    uint64_t trampoline_sp; // when only the way back is left
    bool is_at_rest; // its stop has been reported; else a breakpoint may still be ahead of it
};

bool parking_open(struct parking *parking, struct modules *modules, int tid);
void parking_close(struct parking *parking);

/** Returns its address, or 0. */
uint64_t parking_add_trampoline(struct parking *parking, struct modules *modules, int tid);
/** `size` bytes of trampolines for a symbol that the debugger will keep. */
uint64_t parking_add_named_trampoline(struct parking *parking, struct modules *modules, int tid,
                                      size_t size);

static inline bool parking_is_landing(const struct parking *parking, uint64_t pc)
{
    return pc == parking->landings[0] || pc == parking->landings[1];
}

/** Fails if a thread with these registers is not parked. */
bool parking_find(const struct parking *parking, struct target *target,
                  const struct registers *registers, struct parked *ret);

/**
 * Put the thread at the first of `trampolines`, with the rest to follow. If it was parked, it keeps
 * its way back. Of `line`, only the frame, the offset and the traceback count. `thread` gets its
 * new registers.
 */
bool parking_park(const struct parking *parking, struct target *target,
                  struct target_thread *thread, struct parked line, const uint64_t *trampolines,
                  size_t count);

/** Put it back where it was. Fails if it was not parked. */
bool parking_unpark(const struct parking *parking, struct target *target,
                    struct target_thread *thread);
