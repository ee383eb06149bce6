/** A JSON report, read for a job. Only one of its processes is held as a tree at any time. */
#pragma once

#include "report/job/job.h"

/** An item of `processes`, of `followed` or of `errors`. */
struct saved_item {
    const char *text; // its JSON, inside the report's
    size_t size;
    bool is_followed;
    struct job_entry *entry;    // for a process
    struct job_failure failure; // for an error
};

struct saved_report {
    struct arena arena;
    bool is_report; // it has a schema and a list of processes
    size_t damaged; // items of that list that are no objects
    int64_t schema; // 0 unless it is a number
    VECTOR(struct saved_item) processes, failures;
};

/** Fails unless `text` is one JSON object. Nothing joins the job yet. Free `ret->arena` after. */
bool saved_report_read(struct job *job, const char *text, size_t size, struct saved_report *ret);

/** The same for a lone item of a report. Its entry is in `arena`. */
struct saved_item saved_report_read_item(struct job *job, struct arena *arena, const char *text,
                                         size_t size, bool is_process);
