/** A module of GPU code, as the driver relocated it. Its parts are read when first needed. */
#pragma once

#include "cuda/cubin_inlines.h"
#include "cuda/cubin_lines.h"
#include "cuda/elf_file.h"
#include "unwinder/capture/state/state.h"

struct cubin_function {
    uint64_t address, size;
    uint64_t offset; // of its code in the image; 0 if that is not known
    uint32_t name;
};

struct cubin {
    struct elf_file file;
    const char *section; // of the dump, for messages
    struct target *target;
    bool has_functions, has_lines;
    uint64_t names; // the section of the functions' names
    VECTOR(struct cubin_function) functions;
    struct cubin_lines lines;
    struct cubin_inlines inlines;
};

/** The innermost function that holds `address`, or NULL. */
const struct cubin_function *cubin_function_at(struct cubin *cubin, uint64_t address);

/** Whether the instruction before `address` is a trap, or a barrier: one that stops its warp. */
bool cubin_follows_stop(const struct cubin *cubin, const struct cubin_function *function,
                        uint64_t address);

/** Append the frames at `address`, the innermost inlined one first. */
void cubin_describe(struct arena *arena, struct cubin *cubin, const struct cubin_function *function,
                    uint64_t address, const char *main_module, struct stack *stack);
