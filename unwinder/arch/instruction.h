/** A decoded instruction, in terms that fit any processor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INSTRUCTION_MAX_SIZE = 15 };

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH,
    INSTRUCTION_RETURN,
    INSTRUCTION_TRAP,
};

struct instruction {
    enum instruction_kind kind;
    size_t size;
    uint64_t destination; // of a direct call, jump or branch, else 0
    uint64_t global;      // the address in a pc-relative or absolute memory operand, else 0
    int64_t stack_change; // what it adds to the stack pointer, calls and returns aside
    bool loses_stack;     // it sets the stack pointer in some other way
    int pops;             // the register that it pops, or -1
};

/** base + index * scale + displacement. A register that it lacks is -1. */
struct memory_operand {
    size_t size; // 0 if unknown
    bool writes;
    bool is_plain; // false if the address also depends on a segment or a vector
    int base, index, scale;
    int64_t displacement;
};

/** What an instruction does with data. */
struct operation {
    size_t size;
    char text[200];
    struct memory_operand operands[3]; // the stack's included
    size_t operand_count;
    int source;               // the register that it copies, divides by or jumps to, or -1
    size_t width;             // of that value, in bytes
    int copied_to;            // the register that gets `source` or `constant`, or -1
    uint64_t constant;        // or 0
    int added_to;             // the register that gets a sum, or -1
    int addend;               // a register in that sum; if -1, the memory operand is
    uint64_t changes;         // a bit for each register that it may set
    bool branches, transfers; // the second is for a call, a jump or a return
    bool divides, needs_alignment, is_trap;
};
