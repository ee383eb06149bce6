/** Snapshots as JSON, schema 1. docs/json.md is the contract. */
#pragma once

#include <jansson.h>

#include "report/view.h"

json_t *report_json_process(const struct snapshot *snapshot, const struct view *view);
/** Append the document, on one line. Takes over the array `processes`. */
void report_json_document(json_t *processes, struct buffer *out);
