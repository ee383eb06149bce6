/**
 * The ELF file that gives a Numba function without debug information its parameters and its line of
 * definition. The values are in two sections of their own, which can be rewritten at each stop.
 */
#pragma once

#include "unwinder/arch/arch.h"
#include "unwinder/snapshot/stack.h"
#include "unwinder/support/buffer.h"

enum { NUMBA_FILE_MAX_PARAMETERS = 64, NUMBA_FILE_MAX_CALLS = 64 };

struct numba_parameter {
    const char *name;
    const char *type; // in Numba's notation
};

/** One frame of the function. */
struct numba_call {
    uint64_t sp;
    const struct local *arguments; // one for each parameter
};

struct numba_function {
    const struct arch *arch;
    const char *name;
    const char *file, *directory; // each may be NULL
    int line;
    uint64_t start, size;
    const uint8_t *code;
    bool can_run;        // it is not in a core, so stepping must be left as it is
    bool has_elf_symbol; // the debugger knows the function by one
    VECTOR(struct numba_parameter) parameters;
    VECTOR(struct numba_call) calls;
};

/** How an argument that is no number is shown. */
enum numba_text_form {
    /** As the name of a type that has no arithmetic. A parameter has one text for all its frames.
     */
    NUMBA_TEXT_TYPE_NAME,
    /** As an enumerator's name. Each frame can have its own, but arithmetic takes it for a number.
     */
    NUMBA_TEXT_ENUMERATOR,
};

/** What the worker keeps of a file that the debugger has. */
struct numba_file {
    enum numba_text_form form;
    size_t locations_offset, locations_size, texts_offset;
    uint64_t locations_hash, texts_hash; // of what those sections hold
};

/** The two sections. Their sizes depend only on the parameters and the form. */
struct numba_values {
    struct buffer locations, texts;
    bool is_short_of_texts; // the form has no room for some frame's
};

/** The values of `function->calls`. Any other frame's are `<optimized out>`, as are all where
 * `locations` is zeroed. */
void numba_file_encode_values(const struct numba_function *function, enum numba_text_form form,
                              struct numba_values *ret);
void numba_values_deinit(struct numba_values *values);

/** `values` must be in that form. */
struct numba_file numba_file_write(const struct numba_function *function, enum numba_text_form form,
                                   const struct numba_values *values, struct buffer *out);
