/** Working out what a small function would return, on paper: nothing runs in the target. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct emulated_memory {
    /** Read as much as there is, and return its size. */
    size_t (*read)(void *context, uint64_t address, void *ret, size_t size);
    void *context;
};

/**
 * Follow the function at `address`, called with one argument, to its result. Fails at an
 * instruction that is not simple, at a write to anything but its own stack, and after a few hundred
 * steps.
 */
bool emulate_call(const struct emulated_memory *memory, uint64_t address, uint64_t argument,
                  uint64_t *ret);
