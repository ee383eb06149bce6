/** An item of a report's `processes`, read back into a snapshot. */
#pragma once

#include "report/json_reader.h"
#include "report/sentences/sentences.h"
#include "unwinder/support/address_map.h"

struct saved_process {
    /** It has what is printed, and none of the evidence: the sentences stand for that. */
    struct snapshot snapshot;
    struct sentences sentences;
    const json_t *json; // without its threads, tasks and collectives
    bool has_plumbing;

    // Of a fault.
    const char *signature;
    const struct stack *faulted; // may be NULL
};

/** A job's ranks repeat the same few frames, so the text of each is parsed only once. */
struct saved_frames {
    struct arena *arena;
    struct address_map *by_text;
};

/**
 * Read the next value. All that the result points to is in the reader's `trees`, or in `frames`.
 * What is damaged or unknown becomes a warning. NULL if the text is not JSON; `json` is whatever
 * value it is.
 */
struct saved_process *saved_process_read(struct json_reader *reader, struct saved_frames frames,
                                         bool with_tasks);
