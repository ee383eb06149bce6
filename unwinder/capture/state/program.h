/** What lasts of a process from stop to stop: its ELF files, and where its interpreter is. */
#pragma once

#include "unwinder/cpython/cpython.h"

struct program {
    struct target *target; // the process at the latest instant
    struct modules modules;
    struct cpython interpreter; // as it was last found running; CPYTHON_ABSENT if it has not been
    uint64_t code_hash;         // of the process and of the code that it had mapped
    // The maps below are in the arena of `modules`.
    struct address_map cython_modules; // whether each is Cython's, by its start
    struct address_map cython_names;   // by the hash of a module and a symbol, or else by entry
    struct address_map cython_markers; // by the hash of a module and a generated file's path
};

/** The program owns the target. */
struct program *program_create(struct target *target);

/**
 * Take a later target in the place of the present one, or the same one once it has been described
 * anew. What is known is kept if that is the same local process, with the same files mapped.
 */
void program_update(struct program *program, struct target *target);

/** The interpreter as it is now. What is read through it goes in `arena`. */
void program_find_python(struct program *program, struct arena *arena, struct cpython *ret);

/** `program` may be NULL. */
void program_destroy(struct program *program);
