/** Finding recursion, so that text can say it in a line. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/** From some item on, the first `period` items come `repeats` more times. */
struct fold {
    size_t period, repeats;
};

/** The longest repetition at the start of `keys`. One that saves under `least` items has no
 * repeats. */
struct fold fold_find(const uint64_t *keys, size_t count, size_t least);
