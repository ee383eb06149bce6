#include "unwinder/cpython/repr/printable.h"

#include "unwinder/support/memory.h"

/** From `first` to the next run, characters are printable since Python 3.`minor`; 0 for never. */
static const struct {
    uint32_t first;
    uint8_t minor;
} runs[] = {
#include "unwinder/cpython/repr/printable.inc"
};

bool printable_in(uint32_t python_version, uint32_t character)
{
    size_t low = 0, high = COUNT_OF(runs);
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (runs[middle].first <= character)
            low = middle;
        else
            high = middle;
    }
    return runs[low].minor && runs[low].minor <= (python_version >> 16 & 0xff);
}
