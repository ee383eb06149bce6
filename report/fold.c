#include "report/fold.h"

enum { MAX_PERIOD = 48 };

struct fold fold_find(const uint64_t *keys, size_t count, size_t least)
{
    struct fold best = {.period = 1};
    for (size_t period = 1; period <= MAX_PERIOD; period++) {
        size_t end = period;
        while (end < count && keys[end] == keys[end - period])
            end++;
        size_t repeats = end / period - 1;
        if (repeats * period >= least && repeats * period > best.repeats * best.period)
            best = (struct fold){period, repeats};
    }
    return best;
}
