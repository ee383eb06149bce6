/** A code object's instructions, from 3.10, as far as they decide where a line is reported. */
#pragma once

#include "unwinder/cpython/code.h"

enum opcode_kind {
    OPCODE_OTHER = '.',
    OPCODE_HIDDEN = 'O', // a monitoring tool or the JIT has put one of its own in its place
    OPCODE_PAIR = '2',   // it runs the next instruction too, and the frame does not record that
    OPCODE_PREFIX = 'X',
    OPCODE_RESUME = 'U',
    OPCODE_LOOP_END = 'E',
    OPCODE_CALL = 'L',
    OPCODE_CALL_WITH_NAMES = 'K',
    OPCODE_CALL_UNPACKING = 'V',
    OPCODE_RETURN = 'T',
    OPCODE_RETURN_CONSTANT = 'C',
    OPCODE_RAISE = 'Z',
    OPCODE_RERAISE = 'R',
    OPCODE_END_HANDLER = 'P',
    OPCODE_YIELD_FROM = 'Y',
    OPCODE_SEND = 'S',
    OPCODE_ITERATE = 'I',
    OPCODE_SET_HANDLER = 'H',
    OPCODE_JUMP_TO = 'A',
    OPCODE_BRANCH_TO = 'a',
    OPCODE_JUMP_ON = 'F',
    OPCODE_BRANCH_ON = 'f',
    OPCODE_JUMP_BACK = 'B',
    OPCODE_BRANCH_BACK = 'b',
    OPCODE_QUIET_JUMP_BACK = 'N',
};

/** Two bytes: an instruction, or a part of its cache. Units are known by their index. */
struct code_unit {
    int line;   // 0 if it has none
    int target; // of a jump; else -1
    char kind;  // an opcode_kind; 0 for a cache
    uint8_t argument;
    bool may_report; // from 3.12, only some instructions look for a new line
    bool is_entry;   // a line can be reported here
};

struct bytecode {
    uint32_t version;
    uint64_t address; // of the first unit
    int count;
    int start;      // the unit that begins a call; -1 in 3.10, which has none
    bool is_hidden; // it has an OPCODE_HIDDEN, so that only its lines are sure
    struct code_unit *units;
};

/** NULL if it cannot be read, or if the version is too old. */
struct bytecode *bytecode_read(struct cpython *py, const struct code *code, struct arena *arena);

/** Whether sys.settrace reports a line when unit `now` runs after unit `before`. */
bool bytecode_reports(const struct bytecode *bytecode, int before, int now);

static inline bool bytecode_is_call(enum opcode_kind kind)
{
    return kind == OPCODE_CALL || kind == OPCODE_CALL_WITH_NAMES || kind == OPCODE_CALL_UNPACKING;
}

static inline bool bytecode_is_return(enum opcode_kind kind)
{
    return kind == OPCODE_RETURN || kind == OPCODE_RETURN_CONSTANT;
}

/** Whether the next instruction can run after it. */
bool bytecode_goes_on(const struct code_unit *unit);

enum opcode_kind bytecode_kind_of(const struct bytecode *bytecode, uint8_t opcode);

/** What the unit is at this instant: the interpreter rewrites code as it warms up. */
enum opcode_kind bytecode_present_kind(struct cpython *py, const struct bytecode *bytecode,
                                       int index);

/** The first unit at which a call reports a line, or -1. */
int bytecode_first_entry(const struct bytecode *bytecode);

/** Whether going from unit `before` to unit `now` starts a call's first line. */
static inline bool bytecode_starts_call(const struct bytecode *bytecode, int before, int now)
{
    return before <= now && now == bytecode_first_entry(bytecode);
}
