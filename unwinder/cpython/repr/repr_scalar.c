#include "unwinder/cpython/repr/repr_scalar.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/libraries/numpy.h"
#include "unwinder/cpython/repr/float_text.h"
#include "unwinder/cpython/repr/printable.h"
#include "unwinder/support/text.h"

enum { DIGIT_BITS = 30, MAX_DIGITS = 1 << 28 };
enum { ALWAYS_SHOWN = 24 }; // characters of a string, even with no room left

static bool append_big_integer(struct cpython *py, uint64_t object, size_t room, struct buffer *out)
{
    bool negative;
    uint64_t count = object_count_digits(py, object, &negative), digit;
    if (count > MAX_DIGITS ||
        !target_read_integer(py->target, object + py->at.long_digits + 4 * (count - 1), 4,
                             &digit) ||
        !digit)
        return false;
    // A number that is cut short would mislead, so give all or none. A digit makes nine decimals.
    if (count > room + 16) {
        buffer_printf(out, "<%sint of %" PRIu64 " bits>", negative ? "negative " : "",
                      (count - 1) * DIGIT_BITS + 64 - __builtin_clzl(digit));
        return true;
    }
    AUTO_INTEGER(number);
    AUTO_FREE char *text =
        object_big_integer(py, object, count, number) ? mpz_get_str(NULL, 10, number) : NULL;
    buffer_puts(out, text ? text : "");
    return text;
}

static bool append_integer(struct cpython *py, uint64_t object, enum object_kind kind, size_t end,
                           struct buffer *out)
{
    int64_t value;
    if (object_integer(py, object, &value))
        buffer_printf(out, "%" PRId64, value);
    else if (!append_big_integer(py, object, end > out->size ? end - out->size : 0, out))
        return false;
    if (kind == OBJECT_INT && !cpython_since(py, 3, 0) && out->data[out->size - 1] != '>')
        buffer_putc(out, 'L');
    return true;
}

static void append_character(uint32_t character, uint32_t quote, bool is_printable,
                             struct buffer *out)
{
    const char *special =
        character && character < 0x20 ? strchr("\tt\nn\rr", (int)character) : NULL;
    if (special)
        buffer_printf(out, "\\%c", special[1]);
    else if (character == quote || character == '\\')
        buffer_printf(out, "\\%c", (int)character);
    else if (is_printable)
        text_append_utf8(out, character);
    else
        text_append_code_point(out, character);
}

void repr_scalar_code_points(const struct cpython *py, const struct code_points *text,
                             enum object_kind kind, size_t end, struct buffer *out)
{
    bool has_single = false, has_double = false, is_python_3 = cpython_since(py, 3, 0);
    for (size_t i = 0; i < text->count; i++) {
        has_single |= text->items[i] == '\'';
        has_double |= text->items[i] == '"';
    }
    char quote = has_single && !has_double ? '"' : '\'';
    if (is_python_3 == (kind == OBJECT_BYTES))
        buffer_putc(out, is_python_3 ? 'b' : 'u');
    buffer_putc(out, quote);
    size_t done = 0;
    while (done < text->count && (done < ALWAYS_SHOWN || out->size < end)) {
        uint32_t character = text->items[done++];
        bool is_printable = character < 0x80 ? character >= 0x20 && character < 0x7f
                                             : is_python_3 && kind == OBJECT_STR &&
                                                   printable_in(py->version, character);
        append_character(character, quote, is_printable, out);
    }
    buffer_putc(out, quote);
    if (done < text->count || text->is_cut)
        buffer_puts(out, "...");
}

bool repr_scalar_string(struct cpython *py, struct characters text, enum object_kind kind,
                        size_t end, struct buffer *out)
{
    size_t room = MIN(text.length, ALWAYS_SHOWN + (end > out->size ? end - out->size : 0));
    AUTO_FREE uint32_t *characters = memory_resize(NULL, sizeof(*characters) * (room + 1));
    size_t count = 0;
    uint64_t index = 0;
    while (count < room && index < text.length)
        if (!object_next_character(py, &text, &index, &characters[count++]))
            return false;
    repr_scalar_code_points(py, &(struct code_points){characters, count, index < text.length}, kind,
                            end, out);
    return true;
}

bool repr_scalar(struct cpython *py, uint64_t object, enum object_kind kind, size_t end,
                 struct buffer *out)
{
    int64_t integer;
    double parts[2];
    struct characters text;
    switch (kind) {
    case OBJECT_NONE:
        buffer_puts(out, "None");
        return true;
    case OBJECT_BOOL:
        if (!object_integer(py, object, &integer))
            return false;
        buffer_puts(out, integer ? "True" : "False");
        return true;
    case OBJECT_SMALL_INT:
    case OBJECT_INT:
        return append_integer(py, object, kind, end, out);
    case OBJECT_FLOAT:
        if (!target_read(py->target, object + py->at.float_value, parts, sizeof(*parts)))
            return false;
        float_text_append(*parts, FLOAT_DOUBLE, out);
        return true;
    case OBJECT_COMPLEX:
        if (!target_read(py->target, object + py->at.complex_value, parts, sizeof(parts)))
            return false;
        float_text_append_complex(parts[0], parts[1], FLOAT_DOUBLE, out);
        return true;
    default:
        return object_characters(py, object, &text) && repr_scalar_string(py, text, kind, end, out);
    }
}

uint64_t repr_array_data(struct cpython *py, uint64_t object)
{
    struct array array;
    return object_is(py, object, OBJECT_ARRAY) && numpy_read(py, object, &array) ? array.data : 0;
}
