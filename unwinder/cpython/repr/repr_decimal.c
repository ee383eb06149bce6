/** decimal.Decimal, as written in C and as written in Python. */
#include <inttypes.h>
#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/repr/repr_forms.h"

// After the object's header: its hash, and then libmpdec's number.
enum { MPD_FLAGS = 8, MPD_EXPONENT = 16, MPD_DIGITS = 24, MPD_WORDS = 32, MPD_DATA = 48 };
enum { MPD_NEGATIVE = 1, MPD_INFINITE = 2, MPD_NAN = 4, MPD_SIGNALLING_NAN = 8 };
enum { DIGITS_PER_WORD = 19, LEAST_PLAIN_POINT = -5 };

static const int64_t max_exponent = INT64_MAX / 2;

struct decimal {
    bool is_negative;
    const char *special; // what it is, unless it is finite; a NaN's digits follow that
    const char *digits;
    int64_t exponent;
};

static void print_finite(const struct decimal *number, struct buffer *out)
{
    const char *digits = number->digits;
    int64_t count = (int64_t)strlen(digits), point = count + number->exponent;
    if (number->exponent > 0 || point < LEAST_PLAIN_POINT)
        buffer_printf(out, "%c%s%sE%+" PRId64, digits[0], count > 1 ? "." : "", digits + 1,
                      point - 1);
    else if (point <= 0)
        buffer_printf(out, "0.%.*s%s", (int)-point, "00000", digits);
    else
        buffer_printf(out, "%.*s%s%s", (int)point, digits, point < count ? "." : "",
                      digits + point);
}

static bool print_decimal(struct printer *printer, const struct decimal *number)
{
    if (strspn(number->digits, "0123456789") != strlen(number->digits) ||
        (!number->special &&
         (!*number->digits || number->exponent > max_exponent || number->exponent < -max_exponent)))
        return false;
    buffer_printf(printer->out, "Decimal('%s", number->is_negative ? "-" : "");
    if (number->special)
        buffer_printf(printer->out, "%s%s", number->special,
                      number->digits + strspn(number->digits, "0"));
    else
        print_finite(number, printer->out);
    buffer_puts(printer->out, "')");
    return true;
}

/** A number that is cut short would mislead, so it gets all its digits or none. */
static bool print_if_too_long(struct printer *printer, uint64_t digit_count)
{
    if (digit_count <= printer->limits->length)
        return false;
    buffer_printf(printer->out, "<Decimal of %" PRIu64 " digits>", digit_count);
    return true;
}

bool repr_c_decimal(struct printer *printer, uint64_t object, const struct object_type *type)
{
    (void)type;
    struct cpython *py = printer->py;
    uint8_t flags = object_word(py, object, MPD_FLAGS);
    uint64_t count = object_word(py, object, MPD_DIGITS),
             words = object_word(py, object, MPD_WORDS);
    if (count > INT64_MAX || words != (count + DIGITS_PER_WORD - 1) / DIGITS_PER_WORD)
        return false;
    if (print_if_too_long(printer, count))
        return true;
    AUTO_BUFFER struct buffer digits = {0};
    for (uint64_t data = object_word(py, object, MPD_DATA), word; words--;) {
        if (!target_read_integer(py->target, data + 8 * words, 8, &word))
            return false;
        buffer_printf(&digits, "%0*" PRIu64, digits.size ? DIGITS_PER_WORD : 1, word);
    }
    struct decimal number = {.is_negative = flags & MPD_NEGATIVE,
                             .special = flags & MPD_INFINITE         ? "Infinity"
                                        : flags & MPD_NAN            ? "NaN"
                                        : flags & MPD_SIGNALLING_NAN ? "sNaN"
                                                                     : NULL,
                             .digits = buffer_text(&digits),
                             .exponent = (int64_t)object_word(py, object, MPD_EXPONENT)};
    return digits.size == count && print_decimal(printer, &number);
}

bool repr_python_decimal(struct printer *printer, uint64_t object, const struct object_type *type)
{
    (void)type;
    struct cpython *py = printer->py;
    uint64_t digits = dict_attribute(py, object, "_int");
    uint64_t exponent = dict_attribute(py, object, "_exp");
    struct characters text;
    int64_t sign;
    if (!object_integer(py, dict_attribute(py, object, "_sign"), &sign) ||
        !object_characters(py, digits, &text))
        return false;
    if (print_if_too_long(printer, text.length))
        return true;
    struct decimal number = {.is_negative = sign,
                             .special = object_equals_text(py, exponent, "F")   ? "Infinity"
                                        : object_equals_text(py, exponent, "n") ? "NaN"
                                        : object_equals_text(py, exponent, "N") ? "sNaN"
                                                                                : NULL,
                             .digits = object_text(py, digits)};
    return number.digits && (number.special || object_integer(py, exponent, &number.exponent)) &&
           print_decimal(printer, &number);
}
