/** Deques, named tuples and the members of enums. */
#include <inttypes.h>
#include <sys/param.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/libraries/deque.h"
#include "unwinder/cpython/libraries/named_tuple.h"
#include "unwinder/cpython/repr/repr_forms.h"

static bool print_deque_items(struct printer *printer, uint64_t deque, uint64_t length)
{
    size_t most = MIN(length, printer->limits->length / (sizeof("1, ") - 1) + 2);
    AUTO_FREE uint64_t *items = memory_zeroed(sizeof(*items) * (most + 1));
    if (deque_items(printer->py, deque, 0, most, items) != most)
        return false;
    for (size_t done = 0; done < most && printer_start_item(printer, &done);)
        printer->print(printer, items[done - 1]);
    return true;
}

bool repr_deque(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct cpython *py = printer->py;
    uint64_t length, max_length;
    if (!deque_length(py, object, &length))
        return false;
    if (printer_is_inside(printer, object)) {
        buffer_puts(printer->out, "[...]");
        return true;
    }
    bool is_base = type == library_class_of(py, object)->base, sound = true;
    printer_name(printer, is_base || !cpython_since(py, 3, 7) ? "deque" : type->name);
    buffer_puts(printer->out, "([");
    if (printer_enter(printer, object)) {
        sound = print_deque_items(printer, object, length);
        printer_leave(printer);
    }
    buffer_putc(printer->out, ']');
    if (deque_max_length(py, object, &max_length))
        buffer_printf(printer->out, ", maxlen=%" PRIu64, max_length);
    buffer_putc(printer->out, ')');
    return sound;
}

static bool print_fields(struct printer *printer, uint64_t tuple)
{
    uint64_t items, count;
    if (!object_items(printer->py, tuple, &items, &count))
        return false;
    for (size_t done = 0; done < count && printer_start_item(printer, &done);) {
        const char *label = named_tuple_label(printer->py, tuple, done - 1);
        if (!label)
            return false;
        printer_name(printer, label);
        buffer_putc(printer->out, '=');
        printer->print(printer, target_pointer(printer->py->target, items + 8 * (done - 1)));
    }
    return true;
}

bool repr_named_tuple(struct printer *printer, uint64_t object, const struct object_type *type)
{
    bool sound = true;
    if (!cpython_since(printer->py, 3, 0))
        type = library_class_of(printer->py, object)->base;
    printer_name(printer, type->name);
    buffer_putc(printer->out, '(');
    if (printer_enter(printer, object)) {
        sound = print_fields(printer, object);
        printer_leave(printer);
    }
    buffer_putc(printer->out, ')');
    return sound;
}

bool repr_enum_member(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct cpython *py = printer->py;
    uint64_t name = dict_attribute(py, object, "_name_");
    uint64_t value = dict_attribute(py, object, "_value_");
    // A mix of flags may have None for a name.
    if (!value || !(object_text(py, name) || object_is(py, name, OBJECT_NONE)))
        return false;
    buffer_putc(printer->out, '<');
    printer_name(printer, type->name);
    if (object_text(py, name)) {
        buffer_putc(printer->out, '.');
        printer_name(printer, object_text(py, name));
    }
    buffer_puts(printer->out, ": ");
    printer_held(printer, object, value);
    buffer_putc(printer->out, '>');
    return true;
}
