/**
 * A failure that the caller must act on. A look-up that finds nothing gives false or NULL instead,
 * and missing data is a warning on the target. errno goes no further than the caller of a function
 * that only wraps a system call.
 */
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
