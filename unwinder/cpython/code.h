/** Code objects. Each is decoded once. */
#pragma once

#include "unwinder/cpython/object.h"
#include "unwinder/support/cursor.h"

struct code {
    uint64_t address;
    const char *name;
    const char *qualified_name; // the plain one, before 3.11
    const char *file;
    int first_line;
    uint32_t flags;
    bool is_stub; // it stands for compiled code, as Nuitka's do, and has no lines but its first
    struct cursor line_table;
    struct address_map *lines; // those that have been looked up, by offset
};

enum {
    CODE_IS_COROUTINE = 0x80 | 0x200,
    CODE_OPTIMIZED = 1, // its variables are in slots, as a function's are
    CODE_IS_GENERATOR = 0x20 | CODE_IS_COROUTINE
}; // in `flags`

/** NULL if `address` is not that of a readable code object. */
const struct code *code_at(struct cpython *py, uint64_t address);
/** The line of the instruction at byte `offset`, or 0. */
int code_line(struct cpython *py, const struct code *code, int64_t offset);

/** Whether it uses a global or an attribute with one of `names`, as for text_matches_any(). */
bool code_has_name(struct cpython *py, const struct code *code, const char *names);

/** NULL unless the object is a function. */
static inline const struct code *code_of_function(struct cpython *py, uint64_t function)
{
    return object_is(py, function, OBJECT_FUNCTION)
               ? code_at(py, cpython_field(py, function, py->at.function_code))
               : NULL;
}
