/** pandas' DataFrame, by its shape and the labels of its columns. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/libraries/arrow.h"
#include "unwinder/cpython/repr/array.h"
#include "unwinder/cpython/repr/repr_forms.h"
#include "unwinder/cpython/repr/repr_scalar.h"
#include "unwinder/support/text.h"

enum { COLUMNS, ROWS, AXIS_COUNT };
enum { MAX_CYTHON_FIELDS_SIZE = 48, MAX_LABEL_SIZE = 256 };
enum { RANGE_START = 0, RANGE_STEP = 16, RANGE_LENGTH = 24 }; // ints, after the header

/** An Index. */
struct labels {
    enum { LABELS_COUNTED, LABELS_RANGE, LABELS_NUMPY, LABELS_ARROW } kind;
    int64_t count;
    int64_t start, step;
    struct array numpy;
    struct arrow_strings arrow;
};

/** The first field of a kind that an object has from a Cython class, which publishes no offsets. */
static uint64_t cython_field(struct cpython *py, uint64_t object, const char *class_names,
                             enum object_kind kind)
{
    uint64_t order[TYPE_MAX_BASES];
    for (size_t i = object_type_order(py, cpython_field(py, object, py->at.object_type), order);
         i--;) {
        const struct object_type *base = object_type_at(py, order[i]);
        if (!base || !text_matches_any(base->name, class_names))
            continue;
        uint64_t size = cpython_field(py, order[i], py->at.type_basicsize) - py->at.object_sizeof;
        for (int offset = 0; offset < (int)MIN(size, MAX_CYTHON_FIELDS_SIZE); offset += 8)
            if (object_is(py, object_word(py, object, offset), kind))
                return object_word(py, object, offset);
    }
    return 0;
}

static bool read_vector(struct cpython *py, uint64_t object, struct labels *ret)
{
    if (!array_read(py, object, &ret->numpy) || ret->numpy.rank != 1)
        return false;
    ret->count = ret->numpy.shape[0];
    return true;
}

static bool read_range(struct cpython *py, uint64_t range, struct labels *ret)
{
    const struct object_type *type = object_type_of(py, range);
    ret->kind = LABELS_RANGE;
    return type && strcmp(type->name, "range") == 0 &&
           object_integer(py, object_word(py, range, RANGE_START), &ret->start) &&
           object_integer(py, object_word(py, range, RANGE_STEP), &ret->step) &&
           object_integer(py, object_word(py, range, RANGE_LENGTH), &ret->count);
}

static bool read_labels(struct cpython *py, uint64_t index, struct labels *ret)
{
    *ret = (struct labels){0};
    uint64_t range = dict_attribute(py, index, "_range"), items, count;
    if (range)
        return read_range(py, range, ret);
    // A MultiIndex has a vector of codes for each level.
    if (object_items(py, dict_attribute(py, index, "_codes"), &items, &count))
        return count && read_vector(py, target_pointer(py->target, items), ret);
    uint64_t data = dict_attribute(py, index, "_data");
    if (arrow_read(py, dict_attribute(py, data, "_pa_array"), &ret->arrow)) {
        ret->kind = LABELS_ARROW;
        ret->count = (int64_t)ret->arrow.length;
        return true;
    }
    uint64_t backing = cython_field(py, data, "pandas._libs.arrays.NDArrayBacked", OBJECT_ARRAY);
    if (!read_vector(py, backing ? backing : data, ret))
        return false;
    // An extension array's numbers are codes, as of categories or periods.
    if (ret->numpy.item == ITEM_OBJECT || (!backing && ret->numpy.item != ITEM_OTHER))
        ret->kind = LABELS_NUMPY;
    return true;
}

static bool print_arrow_label(struct printer *printer, const struct labels *labels, uint64_t index)
{
    struct characters where;
    char bytes[MAX_LABEL_SIZE + 1] = {0};
    if (!arrow_string(printer->py, &labels->arrow, index, &where))
        return false;
    size_t size = MIN(where.length, MAX_LABEL_SIZE), count = 0;
    if (!target_read(printer->py->target, where.data, bytes, size))
        return false;
    uint32_t characters[MAX_LABEL_SIZE];
    const char *at = bytes;
    for (int32_t character;
         at < bytes + size && *at && (character = text_next_character(&at)) >= 0;)
        characters[count++] = character;
    repr_scalar_code_points(
        printer->py,
        &(struct code_points){characters, count, (uint64_t)(at - bytes) < where.length}, OBJECT_STR,
        printer->end, printer->out);
    return true;
}

static bool print_label(struct printer *printer, const struct labels *labels, uint64_t index)
{
    uint64_t address = labels->numpy.data + index * labels->numpy.strides[0];
    if (labels->kind == LABELS_ARROW)
        return print_arrow_label(printer, labels, index);
    if (labels->kind == LABELS_RANGE)
        buffer_printf(printer->out, "%" PRId64, (int64_t)(labels->start + index * labels->step));
    else if (labels->numpy.item == ITEM_OBJECT)
        printer->print(printer, target_pointer(printer->py->target, address));
    else
        return array_append_item(printer->py, &labels->numpy, address, printer->out);
    return true;
}

static void print_columns(struct printer *printer, uint64_t frame, const struct labels *columns)
{
    size_t start = printer->out->size;
    bool sound = true;
    buffer_puts(printer->out, " columns=[");
    if (printer_enter(printer, frame)) {
        for (size_t done = 0;
             sound && done < (uint64_t)columns->count && printer_start_item(printer, &done);)
            sound = print_label(printer, columns, done - 1);
        printer_leave(printer);
    }
    buffer_putc(printer->out, ']');
    if (!sound)
        printer_discard(printer, start);
}

bool repr_data_frame(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct cpython *py = printer->py;
    uint64_t manager = dict_attribute(py, object, "_mgr"), axes, count;
    uint64_t list = cython_field(py, manager, "pandas._libs.internals.BlockManager", OBJECT_LIST);
    if (!object_items(py, list, &axes, &count) || count != AXIS_COUNT)
        return false;
    struct labels labels[AXIS_COUNT];
    buffer_putc(printer->out, '<');
    printer_qualified_name(printer, type);
    for (int axis = ROWS; axis >= COLUMNS; axis--) {
        buffer_puts(printer->out, axis == ROWS ? " shape=(" : ", ");
        if (read_labels(py, cpython_field(py, axes, 8 * axis), &labels[axis]) &&
            labels[axis].count >= 0) {
            buffer_printf(printer->out, "%" PRId64, labels[axis].count);
        } else {
            labels[axis].kind = LABELS_COUNTED;
            buffer_putc(printer->out, '?');
        }
    }
    buffer_putc(printer->out, ')');
    if (labels[COLUMNS].kind != LABELS_COUNTED)
        print_columns(printer, object, &labels[COLUMNS]);
    buffer_putc(printer->out, '>');
    return true;
}
