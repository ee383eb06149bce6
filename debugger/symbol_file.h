/** The ELF file that gives Python frames their names, lines and variables in a debugger. */
#pragma once

#include "unwinder/arch/arch.h"
#include "unwinder/capture/stack.h"
#include "unwinder/support/buffer.h"

/** Each Python frame is a function of this size, with its pc so far in. */
enum { SYMBOL_FUNCTION_SIZE = 16, SYMBOL_PC_OFFSET = 2 };

/** An int or a float, as the file holds it. */
struct symbol_number {
    enum { NUMBER_INTEGER, NUMBER_DOUBLE, NUMBER_DECIMAL } type;
    size_t size, offset; // in the file
    uint8_t bytes[16];
};

struct symbol_function {
    const struct frame *frame;
    struct symbol_number *numbers; // to be filled in: one for each that the frame has
};

struct symbol_file {
    const struct arch *arch;
    const char *directory; // may be NULL
    uint64_t base;         // the first function's address; the rest follow in order
    const struct symbol_function *functions;
    size_t count;
    bool must_be_mapped; // make it large enough that a debugger does not copy its numbers
};

/** Returns the size of the addresses that it covers. */
uint64_t symbol_file_write(const struct symbol_file *file, struct buffer *out);

/** All but `offset`. Fails for a variable that is shown as text. */
bool symbol_file_encode_number(const struct local *local, struct symbol_number *ret);

/** A hash of all that the file says of a frame, except the values of its numbers. */
uint64_t symbol_file_shape(const struct frame *frame);
