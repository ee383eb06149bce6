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
    struct {
        int number;
        int64_t offset; // from the stack pointer, before any change
    } restored[2];      // the registers that it loads from the stack
    size_t restored_count;
    uint64_t changes; // a bit for each register that it may set; only a link register's is sure
};

/** base + index * scale + displacement. A register that it lacks is -1. */
struct memory_operand {
    size_t size; // 0 if unknown
    bool writes;
    bool is_plain; // false if the address also depends on a segment or a vector
    int base, index, scale;
    enum { INDEX_WHOLE, INDEX_SIGNED_HALF, INDEX_UNSIGNED_HALF } index_part; // of its register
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
    int copied_to;            // the register that gets `constant`, plus any `source`; or -1
    uint64_t constant;        // or 0
    int loaded_to;            // the register that gets the 8 bytes of the first operand, or -1
    int added_to;             // the register that gets a sum, or -1
    int addend;               // a register in that sum; if -1, the memory operand is
    uint64_t changes;         // a bit for each register that it may set
    bool branches, transfers; // the second is for a call, a jump or a return
    bool divides, needs_alignment, is_trap;
};

static inline int64_t instruction_index(const struct memory_operand *operand, uint64_t value)
{
    return operand->index_part == INDEX_WHOLE         ? (int64_t)value
           : operand->index_part == INDEX_SIGNED_HALF ? (int32_t)value
                                                      : (int64_t)(uint32_t)value;
}
