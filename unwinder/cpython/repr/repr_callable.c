/** Functions and methods. */
#include "unwinder/cpython/repr/repr_forms.h"

// After the object's header, in every version.
enum { METHOD_FUNCTION = 0, METHOD_SELF = 8, METHOD_CLASS = 16 /* in 2.7 */ };
enum { WRAPPER_DESCRIPTOR = 0, WRAPPER_SELF = 8, DESCRIPTOR_NAME = 8 };

static const char *function_name(struct cpython *py, uint64_t function)
{
    return object_is(py, function, OBJECT_FUNCTION)
               ? object_text(py, cpython_field(py, function, py->at.function_name))
               : NULL;
}

bool repr_function(struct printer *printer, uint64_t object, const struct object_type *type)
{
    (void)type;
    buffer_puts(printer->out, "<function ");
    printer_name(printer, function_name(printer->py, object));
    printer_close_at(printer, object);
    return true;
}

static bool close_with_owner(struct printer *printer, uint64_t self)
{
    const struct object_type *type = object_type_of(printer->py, self);
    if (!type)
        return false;
    buffer_puts(printer->out, " of ");
    printer_name(printer, type->name);
    buffer_puts(printer->out, " object");
    printer_close_at(printer, self);
    return true;
}

bool repr_builtin(struct printer *printer, uint64_t object, const struct object_type *type)
{
    (void)type;
    struct cpython *py = printer->py;
    uint64_t definition = cpython_field(py, object, py->at.builtin_definition);
    uint64_t self = cpython_field(py, object, py->at.builtin_self);
    bool is_function = !self || (!printer->limits->is_remote && cpython_since(py, 3, 0) &&
                                 object_is(py, self, OBJECT_MODULE));
    buffer_puts(printer->out, is_function ? "<built-in function " : "<built-in method ");
    printer_name(printer, target_string(py->target, cpython_field(py, definition, 0), 256));
    if (!is_function)
        return close_with_owner(printer, self);
    buffer_putc(printer->out, '>');
    return true;
}

bool repr_method_wrapper(struct printer *printer, uint64_t object, const struct object_type *type)
{
    (void)type;
    struct cpython *py = printer->py;
    uint64_t descriptor = object_word(py, object, WRAPPER_DESCRIPTOR);
    const char *name = object_text(py, object_word(py, descriptor, DESCRIPTOR_NAME));
    buffer_puts(printer->out, "<method-wrapper '");
    printer_name(printer, name);
    buffer_putc(printer->out, '\'');
    return name && close_with_owner(printer, object_word(py, object, WRAPPER_SELF));
}

static const char *python_2_class_name(struct cpython *py, uint64_t class)
{
    const struct object_type *type = object_type_at(py, class);
    return type ? type->name : object_text(py, cpython_field(py, class, py->at.class_name));
}

bool repr_method(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct cpython *py = printer->py;
    uint64_t function = object_word(py, object, METHOD_FUNCTION);
    uint64_t self = object_word(py, object, METHOD_SELF);
    // Python 3 has a type of 2.7's name too, which binds nothing.
    if (!object_type_of(py, function) || cpython_since(py, 3, 0) != (type->name[0] == 'm'))
        return false;
    buffer_puts(printer->out, self ? "<bound method " : "<unbound method ");
    if (!cpython_since(py, 3, 0)) {
        printer_name(printer, python_2_class_name(py, object_word(py, object, METHOD_CLASS)));
        buffer_putc(printer->out, '.');
    }
    printer_name(printer, function_name(py, function));
    if (self) {
        buffer_puts(printer->out, " of ");
        printer_held(printer, object, self);
    }
    buffer_putc(printer->out, '>');
    return true;
}
