/** Floating-point numbers as Python writes them. */
#pragma once

#include "unwinder/support/buffer.h"

enum float_format { FLOAT_DOUBLE, FLOAT_SINGLE, FLOAT_HALF, FLOAT_BRAIN /* bfloat16 */ };

static inline enum float_format float_text_format(size_t size, bool is_bfloat)
{
    return size == 8   ? FLOAT_DOUBLE
           : size == 4 ? FLOAT_SINGLE
           : is_bfloat ? FLOAT_BRAIN
                       : FLOAT_HALF;
}

double float_text_decode(uint64_t bits, enum float_format format);
/** Append the shortest text that reads back as the number, in that format. */
void float_text_append(double number, enum float_format format, struct buffer *out);
void float_text_append_complex(double real, double imaginary, enum float_format format,
                               struct buffer *out);
