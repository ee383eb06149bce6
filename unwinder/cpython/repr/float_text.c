#include "unwinder/cpython/repr/float_text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static const struct {
    int exponent_bits, fraction_bits;
} formats[] = {
    [FLOAT_DOUBLE] = {11, 52},
    [FLOAT_SINGLE] = {8, 23},
    [FLOAT_HALF] = {5, 10},
    [FLOAT_BRAIN] = {8, 7},
};

/** The power of two that the format's least number is. */
static int least_exponent(enum float_format format)
{
    return 2 - (1 << (formats[format].exponent_bits - 1)) - formats[format].fraction_bits;
}

double float_text_decode(uint64_t bits, enum float_format format)
{
    int fraction_bits = formats[format].fraction_bits,
        exponent_bits = formats[format].exponent_bits;
    uint64_t leading_one = 1UL << fraction_bits, fraction = bits & (leading_one - 1);
    int all_ones = (1 << exponent_bits) - 1, exponent = (int)(bits >> fraction_bits) & all_ones;
    double size;
    if (exponent == all_ones)
        size = fraction ? NAN : INFINITY;
    else if (exponent)
        size = ldexp((double)(leading_one | fraction), least_exponent(format) + exponent - 1);
    else
        size = ldexp((double)fraction, least_exponent(format));
    return bits >> (exponent_bits + fraction_bits) & 1 ? -size : size;
}

/** The number of that format which is nearest to the text. */
static double read_back(const char *text, enum float_format format)
{
    if (format == FLOAT_SINGLE)
        return strtof(text, NULL);
    double value = strtod(text, NULL);
    if (format == FLOAT_DOUBLE)
        return value;
    int exponent;
    frexp(value, &exponent);
    int last_place = MAX(exponent - 1 - formats[format].fraction_bits, least_exponent(format));
    // Adding 2^52 rounds to a whole number, and a tie to the even one.
    return ldexp(ldexp(value, -last_place) + 0x1p52 - 0x1p52, last_place);
}

/** Fails, and leaves the results, unless one digit and `precision` more can read back as `value`.
 */
static bool try_digits(double value, enum float_format format, int precision,
                       char digits[static 32], int *exponent)
{
    char text[40];
    snprintf(text, sizeof(text), "%.*e", precision, value);
    char *mark = strchr(text, 'e');
    int power = (int)strtol(mark + 1, NULL, 10), ignored;
    uint64_t significand = 0;
    for (const char *c = text; c < mark; c++)
        significand = *c == '.' ? significand : significand * 10 + (*c - '0');
    if (read_back(text, format) != value) {
        // Above a power of two the gap is wider, so the next string up may do where the nearest
        // fails.
        if (frexp(value, &ignored) != 0.5)
            return false;
        snprintf(text, sizeof(text), "%" PRIu64 "e%d", ++significand, power - precision);
        if (read_back(text, format) != value)
            return false;
    }
    snprintf(digits, 32, "%" PRIu64, significand);
    *exponent = power;
    return true;
}

/** The fewest digits that read back as `value`, which is finite and not negative. */
static void shortest_digits(double value, enum float_format format, char digits[static 32],
                            int *exponent)
{
    // If some number of digits will do, so will any more.
    for (int least = 0, end = format == FLOAT_DOUBLE ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
         least < end;) {
        int middle = (least + end) / 2;
        if (try_digits(value, format, middle, digits, exponent))
            end = middle;
        else
            least = middle + 1;
    }
}

static void append_float(double value, enum float_format format, bool needs_point,
                         struct buffer *out)
{
    static const char zeros[] = "0000000000000000";
    if (!isnan(value) && signbit(value)) {
        buffer_putc(out, '-');
        value = -value;
    }
    if (!isfinite(value)) {
        buffer_puts(out, isnan(value) ? "nan" : "inf");
        return;
    }
    char digits[32] = "";
    int exponent = 0;
    shortest_digits(value, format, digits, &exponent);
    int count = (int)strlen(digits);
    if (exponent < -4 || exponent >= 16)
        buffer_printf(out, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, exponent);
    else if (exponent < 0)
        buffer_printf(out, "0.%.*s%s", -exponent - 1, zeros, digits);
    else if (count > exponent + 1)
        buffer_printf(out, "%.*s.%s", exponent + 1, digits, digits + exponent + 1);
    else
        buffer_printf(out, "%s%.*s%s", digits, exponent + 1 - count, zeros,
                      needs_point ? ".0" : "");
}

void float_text_append(double number, enum float_format format, struct buffer *out)
{
    append_float(number, format, true, out);
}

void float_text_append_complex(double real, double imaginary, enum float_format format,
                               struct buffer *out)
{
    bool has_real = real != 0 || signbit(real);
    if (has_real) {
        buffer_putc(out, '(');
        append_float(real, format, false, out);
        if (isnan(imaginary) || !signbit(imaginary))
            buffer_putc(out, '+');
    }
    append_float(imaginary, format, false, out);
    buffer_puts(out, has_real ? "j)" : "j");
}
