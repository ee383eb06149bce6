/** Python's sources: files that have not been written since they were compiled, and Jupyter's
 * cells.
 */
#pragma once

#include "unwinder/cpython/cpython.h"

/** Set `py`, and leave the rest zero. */
struct source_files {
    struct cpython *py;
    size_t size;    // of all that has been read
    int64_t cutoff; // a file must be older than this, in nanoseconds; 0 until it is needed
    bool has_sought_cache;
    uint64_t cache; // linecache's
};

// Each gives the lines of the source that code objects call `path`, without their ends; or none.
void source_files_read_cell(struct source_files *files, const char *path, struct strings *ret);
void source_files_read(struct source_files *files, struct arena *arena, const char *path,
                       struct strings *ret);

/** When the process started, in nanoseconds. The kernel's core says only when it was written. */
int64_t source_files_cutoff(const struct target *target);
/** False for such a core, and for a small one that was made of it. */
bool source_files_know_start(const struct target *target);
