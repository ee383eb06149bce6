/**
 * Finds the reports in what a cluster's launcher printed. Each task's label starts a stream of its
 * own, as a launcher cuts long lines into pieces and mixes those of different tasks.
 */
#pragma once

#include "unwinder/support/address_map.h"
#include "unwinder/support/buffer.h"

struct intake {
    /** Fails if the text, now on one line, is not JSON. `where` names its file, line and task. */
    bool (*take)(const struct buffer *text, const char *where, void *context);
    void (*reject)(const char *where, const char *why, void *context);
    void *context;
    const char *name; // of the input

    struct arena arena;
    struct address_map by_label;
    VECTOR(struct intake_stream *) streams;
    struct intake_stream *current; // NULL until this line's label is known
    struct buffer line_start, held_back;
    size_t line;
};

void intake_feed(struct intake *intake, const char *data, size_t size);

/** Reject what is unfinished, and free the rest. */
void intake_finish(struct intake *intake);
