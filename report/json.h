/** Snapshots as JSON, schema 1. docs/json.md is the contract. */
#pragma once

#include "analysis/findings.h"
#include "report/view.h"
#include "unwinder/support/buffer.h"

enum { REPORT_SCHEMA = 1 };

/** Append one item of `processes`. */
void report_json_process(const struct snapshot *snapshot, const struct findings *findings,
                         const struct view *view, struct buffer *out);

/** The member `frames`, without variables. */
void report_json_frames(const struct stack *stack, const struct view *view, struct buffer *out);
/** The member `summary`. */
void report_json_summary(const struct strings *sentences, struct buffer *out);
