#include "unwinder/cpython/eval/text.h"

#include <string.h>

#include "unwinder/cpython/eval/items.h"
#include "unwinder/cpython/repr/float_text.h"
#include "unwinder/cpython/repr/repr_scalar.h"
#include "unwinder/support/text.h"

static void append_integer(const struct eval_value *value, size_t room, struct buffer *out)
{
    mpz_t holder;
    mpz_srcptr number = eval_as_integer(value, holder);
    // A number that is cut short would mislead, so give all or none.
    if (mpz_sizeinbase(number, 10) > 9 * room) {
        buffer_printf(out, "<%sint of %zu bits>", mpz_sgn(number) < 0 ? "negative " : "",
                      mpz_sizeinbase(number, 2));
        return;
    }
    AUTO_FREE char *digits = mpz_get_str(NULL, 10, number);
    buffer_puts(out, digits);
}

static void append_string(struct evaluator *ev, const struct eval_value *value, size_t room,
                          struct buffer *out)
{
    size_t count = MIN((size_t)value->items.count, room);
    uint32_t *characters = arena_alloc(ev->arena, count * sizeof(*characters) + 1);
    for (size_t i = 0; i < count; i++)
        characters[i] = items_character(ev, value, (int64_t)i);
    repr_scalar_code_points(
        ev->py, &(struct code_points){characters, count, (int64_t)count < value->items.count},
        value->kind == EVAL_STR ? OBJECT_STR : OBJECT_BYTES, out->size + room, out);
}

static void append_items(struct evaluator *ev, const struct eval_value *value,
                         const struct repr_limits *limits, struct buffer *out)
{
    const char *brackets = value->kind == EVAL_TUPLE                             ? "()"
                           : value->kind == EVAL_SET || value->kind == EVAL_DICT ? "{}"
                                                                                 : "[]";
    struct item_walk walk = {.over = value};
    struct repr_limits inner = *limits;
    size_t end = out->size + limits->length;
    buffer_putc(out, brackets[0]);
    for (struct eval_value item; items_next(ev, &walk, &item);) {
        buffer_puts(out, walk.index > 1 ? ", " : "");
        if (out->size >= end) {
            buffer_puts(out, "...");
            break;
        }
        inner.length = end - out->size;
        eval_text_append(ev, &item, &inner, out);
        if (value->kind == EVAL_DICT) {
            buffer_puts(out, ": ");
            eval_text_append(ev, (struct eval_value[]){items_mapped(ev, &walk)}, &inner, out);
        }
    }
    buffer_printf(out, "%s%c", value->kind == EVAL_TUPLE && value->items.count == 1 ? "," : "",
                  brackets[1]);
}

void eval_text_append(struct evaluator *ev, const struct eval_value *value,
                      const struct repr_limits *limits, struct buffer *out)
{
    enum float_format format =
        float_text_format(value->library ? value->width : sizeof(double), value->is_bfloat);
    if (value->object)
        repr_append(ev->py, value->object, limits, out);
    else if (value->kind == EVAL_NONE || value->kind == EVAL_BOOL)
        buffer_puts(out, value->kind == EVAL_NONE ? "None" : value->only_limb ? "True" : "False");
    else if (value->kind == EVAL_INT)
        append_integer(value, MAX(limits->length, repr_argument.length), out);
    else if (value->kind == EVAL_FLOAT)
        float_text_append(value->real, format, out);
    else if (value->kind == EVAL_COMPLEX)
        float_text_append_complex(value->real, value->imaginary, format, out);
    else if (eval_is_string(value))
        append_string(ev, value, limits->length, out);
    else if (value->kind == EVAL_DTYPE) {
        buffer_puts(out, value->library == EVAL_TORCH ? "torch." : "dtype('");
        text_append_escaped(out, strcmp(value->dtype, "longlong") == 0    ? "int64"
                                 : strcmp(value->dtype, "ulonglong") == 0 ? "uint64"
                                 : strcmp(value->dtype, "object") == 0    ? "O"
                                                                          : value->dtype);
        buffer_puts(out, value->library == EVAL_TORCH ? "" : "')");
    } else
        append_items(ev, value, limits, out);
}
