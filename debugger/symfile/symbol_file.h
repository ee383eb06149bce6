/** What a symbol file says: the names, lines and variables of virtual frames, and captions. */
#pragma once

#include "debugger/values/types/shape.h"
#include "unwinder/arch/arch.h"

/** Each virtual frame is a function, with its pc so far in. A gap makes its unit the larger. */
enum { SYMBOL_FUNCTION_STRIDE = 16, SYMBOL_FUNCTION_SIZE = 12, SYMBOL_PC_OFFSET = 2 };

/** The same for a frame at a trampoline, where bytes are scarce. */
enum { SYMBOL_TRAMPOLINE_STRIDE = 3, SYMBOL_TRAMPOLINE_SIZE = 2, SYMBOL_TRAMPOLINE_PC_OFFSET = 1 };

/** The room for a caption, with its NUL. */
enum { SYMBOL_CAPTION_SIZE = 320 };

struct symbol_variable {
    const char *name;
    enum symbol_role {
        SYMBOL_ARGUMENT,
        SYMBOL_LOCAL,
        /** No list of the CLI has it, but an expression finds it before another of its name. */
        SYMBOL_HIDDEN,
    } role;
    /** A display or an IDE's view outlives the frame, and must be kept true. */
    bool is_followed;
    const struct shape *shape;
    const struct value *value;
    struct cursor location;
    size_t offset; // of that in the file, once it is written
};

struct symbol_function {
    const char *name, *file;
    int line;            // 0 if it has none
    uint64_t trampoline; // its address, if that is not a virtual one
    VECTOR(struct symbol_variable) variables;
};

struct symbol_caption {
    uint64_t address;
    const char *text;
    const char *long_text; // NULL unless that has been cut short
    const char *variable;  // the name that the address has without it; may be NULL
    size_t offset;         // of the text in the file, once it is written
};

struct symbol_file {
    const struct arch *arch;
    const char *directory; // may be NULL
    uint64_t base;         // the first function's address; the rest follow in order
    VECTOR(struct symbol_function *) functions;
    VECTOR(struct symbol_caption) captions;
    VECTOR(struct symbol_variable) globals;
    bool is_for_cli;           // only then may variables be hidden
    bool has_unit_per_caption; // gdb 10 takes a unit to cover the gaps between its ranges
};

/** Of the virtual addresses that it covers. Its types are in a function after those of the frames.
 */
static inline uint64_t symbol_file_size(const struct symbol_file *file)
{
    return (file->functions.count + 1) * SYMBOL_FUNCTION_STRIDE;
}

/** A hash of all that the file says of a function, except its variables' locations. */
uint64_t symbol_file_hash(const struct symbol_function *function);
