/**
 * The unused bytes between the end of a file's code and the end of that page. Nothing runs or reads
 * them, and no symbol covers them, so they can hold our few instructions and have our names.
 */
#pragma once

#include "unwinder/image/modules.h"

enum { PADDING_MAX_STRETCHES = 64 };

/** Without pointers, so that a new worker can take it over as bytes. */
struct padding {
    struct stretch {
        uint64_t start, end;
        uint64_t low, high; // what lies between these is free
        bool is_mapped;
    } stretches[PADDING_MAX_STRETCHES];
};

/** Start anew on another process, or on another program of the same one. */
void padding_forget(struct padding *padding);

/** Put bytes in the process of thread `tid`; whole words are aligned. Returns their address, or 0.
 */
uint64_t padding_put(struct padding *padding, struct modules *modules, int tid, const void *data,
                     size_t size);

/**
 * The same, at an address that is never given again: the debugger keeps a symbol for it, and the
 * next run may have its files in the same places.
 */
uint64_t padding_put_once(struct padding *padding, struct modules *modules, int tid,
                          const void *data, size_t size);

/** Whether padding_put_once() has given it. */
bool padding_is_spent(const struct padding *padding, uint64_t address);

bool padding_holds(const struct padding *padding, uint64_t address);
