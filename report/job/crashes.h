/** A job's crashes, one entry for each signature. */
#pragma once

#include "report/job/job.h"
#include "report/page.h"

/**
 * Put the crashes in order: that of a job's first, and then the commonest. Returns the sentence
 * that heads them, or NULL if there is none.
 */
const char *crashes_sort(struct job *job);

/** `lead` is what that returned. */
void crashes_put_text(struct job *job, const char *lead, const struct page *page);
void crashes_put_json(const struct job *job, struct buffer *out);
