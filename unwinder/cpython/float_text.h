/** Floating-point numbers as Python writes them. */
#pragma once

#include "unwinder/support/buffer.h"

enum float_format { FLOAT_DOUBLE, FLOAT_SINGLE, FLOAT_HALF, FLOAT_BRAIN /* bfloat16 */ };

/** Append the shortest text that reads back as the number with these bits, in its own format. */
void float_text_append(uint64_t bits, enum float_format format, struct buffer *out);
void float_text_append_complex(uint64_t real_bits, uint64_t imaginary_bits,
                               enum float_format format, struct buffer *out);
