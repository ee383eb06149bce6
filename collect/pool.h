/** Work in child processes, side by side, so that one that hangs or crashes costs only its own. */
#pragma once

#include "unwinder/support/buffer.h"

enum { POOL_PARTS = 7 };

enum pool_end { POOL_DONE, POOL_TIMED_OUT, POOL_DIED };

struct pool_result {
    enum pool_end end;
    struct buffer parts[POOL_PARTS];
};

struct pool {
    size_t count;
    /** In a child, and again in another if that puts a file in quarantine. */
    void (*work)(size_t index, struct buffer parts[static POOL_PARTS], void *context);
    /** In the parent, in the order of the indices. */
    void (*take)(size_t index, const struct pool_result *result, void *context);
    /** In milliseconds; 0 for no limit. */
    int64_t (*time_limit)(size_t index, void *context);
    void *context;
};

void pool_run(const struct pool *pool);
/** For work that mostly sleeps, so that it need not take turns. */
void pool_run_at_once(const struct pool *pool);
