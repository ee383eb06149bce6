/** The causes of a hang, in words. */
#pragma once

#include "analysis/causes.h"
#include "unwinder/support/buffer.h"

/** Append the sentence without its full stop. */
void cause_tell(const struct cause *cause, struct buffer *out);
/** "ValueError: no labels", with one line of the message. */
void cause_tell_exception(const struct thread_exception *exception, struct buffer *out);
/** For JSON. */
const char *cause_kind_name(enum cause_kind kind);
