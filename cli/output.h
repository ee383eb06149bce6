/** Prints the reports of any number of processes, as one. */
#pragma once

#include "cli/options.h"
#include "report/job/job.h"
#include "report/job/json_reader.h"

/** Set `options` and `fd`, and leave the rest zero. */
struct output {
    const struct options *options;
    int fd;
    struct job job;
    struct buffer pending;  // what has yet to be written
    struct buffer failures; // as JSON
    size_t count;
    int write_error; // an errno value
};

/** `report` is JSON if the options need that, and text otherwise. */
void output_add(struct output *output, struct json_span report);

/** An item of the document's `errors`. */
void output_add_failure(struct output *output, struct json_span failure);

/** Print the rest, and free the output. Fails, with a message, if any of it could not be written.
 */
bool output_finish(struct output *output);
