#include "unwinder/cpython/repr/repr_library.h"

#include "unwinder/cpython/repr/repr_forms.h"

static const struct form {
    repr_form *print;
    enum {
        FORM_VALUE,       // the library's repr, which says all
        FORM_CONTAINER,   // the library's repr, of items that are objects in their own right
        FORM_DESCRIPTION, // ours, which starts with the name of the object's own class
    } style;
} forms[LIBRARY_KIND_COUNT] = {
    [LIBRARY_METHOD] = {repr_method, FORM_VALUE},
    [LIBRARY_METHOD_WRAPPER] = {repr_method_wrapper, FORM_VALUE},
    [LIBRARY_DEQUE] = {repr_deque, FORM_CONTAINER},
    [LIBRARY_NAMED_TUPLE] = {repr_named_tuple, FORM_CONTAINER},
    [LIBRARY_STRUCT_SEQUENCE] = {repr_named_tuple, FORM_CONTAINER},
    [LIBRARY_ENUM] = {repr_enum_member, FORM_VALUE},
    [LIBRARY_DATE] = {repr_date, FORM_VALUE},
    [LIBRARY_DATETIME] = {repr_datetime, FORM_VALUE},
    [LIBRARY_TIME] = {repr_time, FORM_VALUE},
    [LIBRARY_TIMEDELTA] = {repr_timedelta, FORM_VALUE},
    [LIBRARY_TIMEZONE] = {repr_timezone, FORM_VALUE},
    [LIBRARY_ZONE_INFO] = {repr_zone_info, FORM_VALUE},
    [LIBRARY_C_DECIMAL] = {repr_c_decimal, FORM_VALUE},
    [LIBRARY_PYTHON_DECIMAL] = {repr_python_decimal, FORM_VALUE},
    [LIBRARY_PATH] = {repr_path, FORM_VALUE},
    [LIBRARY_NUMPY_SCALAR] = {repr_numpy_scalar, FORM_VALUE},
    [LIBRARY_NUMPY_ARRAY] = {repr_numpy_array, FORM_DESCRIPTION},
    [LIBRARY_TENSOR] = {repr_tensor, FORM_DESCRIPTION},
    [LIBRARY_DATA_FRAME] = {repr_data_frame, FORM_DESCRIPTION},
};

bool repr_library(struct printer *printer, uint64_t object, const struct object_type *type)
{
    const struct library_class *class = library_class_of(printer->py, object);
    const struct form *form = &forms[class->kind];
    if (!form->print)
        return false;
    size_t start = printer->out->size;
    // What the library's repr would give is not passed off as what a subclass's own gives.
    bool is_wrapped = class->has_own_repr && form->style != FORM_DESCRIPTION;
    if (is_wrapped) {
        printer_name(printer, type->name);
        buffer_putc(printer->out, '(');
    }
    if (!form->print(printer, object,
                     is_wrapped && class->kind != LIBRARY_ENUM ? class->base : type)) {
        printer_discard(printer, start);
        return false;
    }
    buffer_puts(printer->out, is_wrapped ? ")" : "");
    return true;
}

bool repr_library_is_value(struct cpython *py, uint64_t object)
{
    const struct form *form = &forms[library_class_of(py, object)->kind];
    return form->print && form->style == FORM_VALUE;
}
