/** Prints the reports of any number of processes, as one. */
#pragma once

#include "cli/arguments/options.h"
#include "report/import/saved_report.h"

/** Set `options`, `fd` and perhaps `relates_text`, and leave the rest zero. */
struct output {
    const struct options *options;
    int fd;
    bool has_company;  // other targets were asked for too
    bool relates_text; // reports in text wait for the findings across processes, which go first
    struct job job;
    struct buffer pending;  // what has yet to be written
    struct buffer failures; // as JSON
    struct buffer followed; // likewise
    size_t count;
    size_t saved;    // processes that have come from saved reports
    int write_error; // an errno value
};

/** Name the file or the pid of what is added next. */
void output_set_source(struct output *output, const char *name, bool is_report);

/** `report` is JSON if the options need that, and text otherwise. */
void output_add(struct output *output, const struct buffer *report);

/** With `relates_text`: the JSON of a process whose text is added too. */
void output_add_to_job(struct output *output, const struct buffer *json);

/** A process that was read only because another led to it. */
void output_add_followed(struct output *output, const struct buffer *json);

/** An item of the document's `errors`. */
void output_add_failure(struct output *output, const struct buffer *failure, bool is_followed);

/** Add the processes and the errors of a report that was read for `output->job`. */
void output_add_saved(struct output *output, const struct saved_report *report);

/** Print the rest, and free the output. Fails, with a message, if any was not written. */
bool output_finish(struct output *output);

/** Whether waits go in a cycle through several of these processes, which are given as JSON. */
bool output_sees_cycle(const struct buffer *const *reports, size_t count);
