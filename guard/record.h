/** What the guard keeps in a program. The engine reads it from there, alive or in a core. */
#pragma once

#include <stdint.h>

#define GUARD_LIBRARY "pyframes-guard.so"
#define GUARD_SYMBOL "pyframes_guard"
/** Holds what followed `--guard=`. */
#define GUARD_PLACEMENT_VARIABLE "PYFRAMES_GUARD"
/** Holds the path of a file in memory, which has the `struct guard_tally` of all processes. */
#define GUARD_TALLY_VARIABLE "PYFRAMES_GUARD_TALLY"
#define GUARD_TALLY_NAME "pyframes-guard"

enum {
    GUARD_FORMAT = 1,
    GUARD_TRACE_FRAMES = 12,
    GUARD_TRACE_BYTES = 768,
    GUARD_MAX_BLOCKS = 1 << 15,
    GUARD_MAX_RANK = 32,
    GUARD_FREED_OBJECTS = 1 << 12,
    GUARD_FREEING_FRAMES = 2,
    GUARD_HEADER_PLACES = 3,        // an object starts 0, 16 or 32 bytes into its block
    GUARD_SHARED_COUNT_OFFSET = 16, // of the count that takes the pin, where there is no GIL
    GUARD_POISON_STRIDE = 4096,
    GUARD_POISON_SERIALS = 1 << 20,
};

/** Added to the reference count of a recorded code object, so that it stays for the engine. */
#define GUARD_PIN (UINT32_C(1) << 24)
/** A freed object's type is this, plus the stride times its serial. No process can map it. */
#define GUARD_POISON UINT64_C(0xffffdead00000000)

struct guard_frame {
    uint64_t code;  // 0 for no frame
    int32_t offset; // of its instruction, in bytes
};

/** A call of the allocator. The engine unwinds the copy of the stack. */
struct guard_trace {
    uint64_t pc, sp, frame_pointer; // of the caller
    uint64_t stack_size;
    struct guard_frame frames[GUARD_TRACE_FRAMES];
    uint8_t stack[GUARD_TRACE_BYTES];
};

enum guard_block_state {
    GUARD_UNUSED,
    GUARD_LIVE,
    GUARD_CACHED, // freed, and ready to be used again
    GUARD_SEALED, // freed, and inaccessible
};

/** A block that has pages of its own, between two guard pages. */
struct guard_block {
    uint64_t mapping, mapping_size; // with the guard pages
    uint64_t start, size;
    uint32_t state;
    struct guard_trace allocated_by, freed_by;
};

struct guard_freed_object {
    uint64_t start, pc; // of its block, and of the caller
    uint64_t types[GUARD_HEADER_PLACES];
    uint32_t serial, size;
    struct guard_frame allocated_by, freed_by[GUARD_FREEING_FRAMES];
};

enum guard_finding_kind {
    GUARD_NO_FINDING,
    GUARD_DEAD_CANARY,
    GUARD_DOUBLE_FREE,
    GUARD_INNER_FREE, // of a pointer that is not the start of its block
    GUARD_BAD_INDEX,
};

/** What the guard itself has seen. It then aborts. */
struct guard_finding {
    uint32_t kind;
    uint32_t is_at_exit;
    uint32_t is_object; // it cannot be moved to end at a guard page
    uint64_t block;     // the address of its record; 0 if it has only the three fields below
    uint64_t start, size;
    struct guard_frame allocated_by;
    int64_t offset; // in the block

    int64_t index, axis, length, rank; // `axis` is -1 and `rank` is 0 if unknown
    int64_t shape[GUARD_MAX_RANK];
    uint64_t array_name; // the address of a text, which may be empty
};

struct guard_state {
    uint64_t format;
    uint64_t blocks, block_count, block_stride; // each record starts with a struct guard_block
    uint64_t freed_objects;                     // a ring, by serial
    struct guard_finding finding;
};

enum guard_count {
    GUARD_PROCESSES,
    GUARD_PAGED_BLOCKS,
    GUARD_MARKED_BLOCKS, // they have a canary alone
    GUARD_BARE_BLOCKS,
    GUARD_OBJECTS,
    GUARD_NUMBA_LOADS,
    GUARD_NUMBA_HOOKS,
    GUARD_COUNTS
};

struct guard_tally {
    uint64_t counts[GUARD_COUNTS];
};
