/**
 * Rewriting a symbol file that the debugger has loaded. It maps a large section, and reads
 * locations and names from there at each use, so a change costs it nothing.
 */
#pragma once

#include "unwinder/support/buffer.h"

/** Start with `fd` at -1. */
struct loaded_file {
    int fd;   // -1 unless the debugger is known to see what is written to it
    int slot; // at which the debugger has it, until it is opened; then 0
    bool has_captions;
};

/** Make a section large enough to be mapped. */
void loaded_file_pad(struct buffer *section);

/** The first write does this. It must be done before the file's slot is used again. */
void loaded_file_open(struct loaded_file *file);
/** The debugger must have loaded the file. */
bool loaded_file_write(struct loaded_file *file, size_t offset, const void *bytes, size_t size);
void loaded_file_close(struct loaded_file *file);

/** A run of bytes in a loaded file. */
struct loaded_bytes {
    struct loaded_file *file;
    size_t offset;
    uint64_t hash; // of what is there
};

/** Fails if they differ from what is there, and cannot be written. */
bool loaded_bytes_set(struct loaded_bytes *place, const void *bytes, size_t size);
