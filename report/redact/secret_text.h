/**
 * Hides secrets in text, by the names beside them. Each function appends a copy to `out`, and adds
 * what it hid to `found`. They work on text so that a saved report can be treated as a new one is.
 */
#pragma once

#include "report/redact/secret_set.h"
#include "unwinder/support/buffer.h"

#define SECRET_MARK "<redacted>"

/** Whether the argument after this one is a secret, as after `--password`. */
bool secret_text_is_option(const char *word, size_t length);

/** Free text: `NAME=VALUE`, `NAME: VALUE`, `--NAME VALUE`, and passwords and signatures in URLs. */
void secret_text_hide_plain(struct secret_set *found, const char *text, struct buffer *out);

/** A line of Python. Only what is inside its strings and its comment can be a secret. */
void secret_text_hide_source(struct secret_set *found, const char *line, struct buffer *out);

/** A variable's repr: all of it, or attributes, the values of keys, and parts of strings. */
void secret_text_hide_variable(struct secret_set *found, const char *name, const char *repr,
                               struct buffer *out);
