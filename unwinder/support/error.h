/** A failure that ends the work on a target. Missing data is a warning instead. */
#pragma once

#include "unwinder/support/buffer.h"
#include "unwinder/support/memory.h"

struct error {
    char *message; // what failed, and why
    char *advice;  // what to try, or NULL
};

struct error *error_create(const char *format, ...) PRINTF_LIKE(1);
/** Set the advice, and return `error`. */
struct error *error_advise(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/** Append the lines that error_report() prints. */
void error_format(const struct error *error, struct buffer *out);

/** Print to stderr, and destroy. */
void error_report(struct error *error);
void error_destroy(struct error *error);
