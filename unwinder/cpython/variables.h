/** The variables of a Python frame. */
#pragma once

#include "unwinder/cpython/frames.h"

struct variable {
    const char *name;
    uint64_t object;
    bool is_argument;
    const char *text; // of a value of C's, which is no object: a literal, or words in <>
};

struct variables {
    VECTOR(struct variable) list;
};

/** The names that Cython code sees. */
struct compiled_scope {
    struct variables variables; // the unbound ones too
    uint64_t globals, builtins;
};

/** The text of the frame's variable of that name, if that is no object; else NULL. */
const char *variables_text(const struct python_frame *frame, const char *name);

/**
 * The bound variables, arguments first, with cells looked through. For a module or a class body
 * they are its names, less those in double underscores.
 */
void variables_read(struct cpython *py, const struct python_frame *frame, struct variables *ret);

/** Look `name` up as Python would. `*scope` becomes "local", "global" or "builtin". 0 if unbound.
 */
uint64_t variables_lookup(struct cpython *py, const struct python_frame *frame, const char *name,
                          const char **scope);

/** The frame's own variable of that name; 0 if it is unbound. */
uint64_t variables_local(struct cpython *py, const struct python_frame *frame, const char *name);

/** The address of the word that holds it; 0 if the frame has no such variable. */
uint64_t variables_place(struct cpython *py, const struct python_frame *frame, const char *name);

/** Whether the code has a variable of that name, bound or not. */
bool variables_declares(struct cpython *py, const struct code *code, const char *name);

/** The frame's first argument, or 0. */
uint64_t variables_self(struct cpython *py, const struct python_frame *frame);

/** The frame's module. `__main__` goes by the name that it would be imported under. */
const char *variables_module_name(struct cpython *py, const struct python_frame *frame);
/** The same for the module with these globals; NULL if it has no name. */
const char *variables_name_of_globals(struct cpython *py, uint64_t globals);
