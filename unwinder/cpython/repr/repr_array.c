/** NumPy's arrays and scalars, and PyTorch's tensors. */
#include <inttypes.h>
#include <sys/param.h>

#include "unwinder/cpython/libraries/numpy.h"
#include "unwinder/cpython/libraries/tensor.h"
#include "unwinder/cpython/repr/array.h"
#include "unwinder/cpython/repr/repr_forms.h"

// The first elements are to give an idea of an array, and not to fill the room.
enum { ROOM_PER_ELEMENT = 64 };

static bool print_element(struct printer *printer, const struct array *array, uint64_t address)
{
    uint64_t object;
    if (array->item != ITEM_OBJECT)
        return array_append_item(printer->py, array, address, printer->out);
    if (!target_read_integer(printer->py->target, address, 8, &object))
        return false;
    // NumPy takes a null pointer for None.
    if (object)
        printer->print(printer, object);
    else
        buffer_puts(printer->out, "None");
    return true;
}

/** As tolist() would read. `*left` counts down the elements and empty rows that may be shown. */
static bool print_axis(struct printer *printer, const struct array *array, int axis,
                       uint64_t address, size_t *left)
{
    if (axis == array->rank || !array->shape[axis])
        --*left;
    if (axis == array->rank)
        return print_element(printer, array, address);
    buffer_putc(printer->out, '[');
    for (int64_t index = 0; index < array->shape[axis]; index++) {
        buffer_puts(printer->out, index ? ", " : "");
        if (!*left || printer->out->size >= printer->end) {
            buffer_puts(printer->out, "...");
            break;
        }
        if (!print_axis(printer, array, axis + 1, address + (uint64_t)index * array->strides[axis],
                        left))
            return false;
    }
    buffer_putc(printer->out, ']');
    return true;
}

static void print_elements(struct printer *printer, uint64_t object, const struct array *array)
{
    if (!printer->limits->attributes || array->item == ITEM_OTHER)
        return;
    buffer_putc(printer->out, ' ');
    if (!printer_enter(printer, object))
        return;
    size_t start = printer->out->size, left = MAX(printer->limits->length / ROOM_PER_ELEMENT, 1);
    struct target *target = printer->py->target;
    size_t unsaved = target->unsaved_reads;
    if (!print_axis(printer, array, 0, array->data, &left)) {
        printer_discard(printer, start);
        buffer_puts(printer->out, target->unsaved_reads == unsaved ? "<unreadable" : "<not saved");
        target->unsaved_reads = unsaved;
        printer_close_at(printer, array->data);
    }
    printer_leave(printer);
}

static void print_dtype_and_shape(struct printer *printer, const struct array *array)
{
    buffer_puts(printer->out, " dtype=");
    printer_name(printer, array->dtype);
    buffer_puts(printer->out, " shape=(");
    for (int axis = 0; axis < array->rank; axis++)
        buffer_printf(printer->out, "%s%" PRId64, axis ? ", " : "", array->shape[axis]);
    buffer_puts(printer->out, array->rank == 1 ? ",)" : ")");
}

bool repr_numpy_array(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct array array;
    if (!numpy_read(printer->py, object, &array))
        return false;
    buffer_putc(printer->out, '<');
    printer_name(printer, type->name);
    print_dtype_and_shape(printer, &array);
    // A subclass may mean something else by its data, as a masked array does.
    if (!library_class_of(printer->py, object)->has_own_repr)
        print_elements(printer, object, &array);
    buffer_putc(printer->out, '>');
    return true;
}

bool repr_numpy_scalar(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct array scalar;
    AUTO_BUFFER struct buffer number = {0};
    if (!numpy_read(printer->py, object, &scalar) ||
        !array_append_item(printer->py, &scalar, scalar.data, &number))
        return false;
    printer_name(printer, type->name);
    buffer_printf(printer->out, number.data[0] == '(' ? "%s" : "(%s)", number.data);
    return true;
}

bool repr_tensor(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct tensor tensor;
    if (!tensor_read(printer->py, object, &tensor))
        return false;
    buffer_putc(printer->out, '<');
    printer_qualified_name(printer, type);
    print_dtype_and_shape(printer, &tensor.array);
    buffer_printf(printer->out, " device=%s", tensor.device);
    if (tensor.device_index >= 0)
        buffer_printf(printer->out, ":%d", tensor.device_index);
    if (tensor.gradient != GRADIENT_UNKNOWN)
        buffer_printf(printer->out, " requires_grad=%s",
                      tensor.gradient == GRADIENT_REQUIRED ? "True" : "False");
    if (tensor.has_elements)
        print_elements(printer, object, &tensor.array);
    buffer_putc(printer->out, '>');
    return true;
}
