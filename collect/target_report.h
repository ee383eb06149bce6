/** Reading one target of many, in a process of the pool. */
#pragma once

#include "collect/pool.h"
#include "collect/selection.h"

enum target_part {
    PART_REPORT,      // text, or one process as JSON
    PART_MESSAGES,    // for stderr
    PART_FAILURE,     // an item of the document's `errors`
    PART_JSON,        // beside a report in text, for the findings across processes
    PART_LEADS,       // see follow.h
    PART_HAS_PEERS,   // not empty if it waits for another process
    PART_LACKS_PROOF, // not empty if a wait with no timeout was not shown to last
};

struct target_reader {
    const struct options *options;
    const struct selection *selection;
    bool has_colour;
    bool relates_text; // findings across processes go around the reports in text
    bool has_company;  // other targets were asked for too
};

void target_report_make(const struct target_reader *reader, const struct selected *selected,
                        struct buffer parts[static POOL_PARTS]);

/** Set PART_FAILURE and add the message. This destroys the error. `rank` may be NULL. */
void target_report_failure(const struct selected *target, struct error *error,
                           const struct rank *rank, struct buffer parts[static POOL_PARTS]);
