#include "unwinder/cpython/repr/printer.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/support/text.h"

bool printer_start_item(struct printer *printer, size_t *count)
{
    if ((*count)++)
        buffer_puts(printer->out, ", ");
    if (printer->out->size < printer->end)
        return true;
    buffer_puts(printer->out, "...");
    return false;
}

bool printer_is_inside(const struct printer *printer, uint64_t object)
{
    for (int i = 0; i < printer->depth; i++)
        if (printer->path[i] == object)
            return true;
    return false;
}

bool printer_enter(struct printer *printer, uint64_t object)
{
    if (printer->depth >= MIN(printer->limits->depth, REPR_MAX_DEPTH) ||
        printer_is_inside(printer, object)) {
        buffer_puts(printer->out, "...");
        return false;
    }
    printer->path[printer->depth++] = object;
    return true;
}

void printer_leave(struct printer *printer)
{
    printer->depth--;
}

void printer_held(struct printer *printer, uint64_t holder, uint64_t object)
{
    if (printer_enter(printer, holder)) {
        printer->print(printer, object);
        printer_leave(printer);
    }
}

void printer_discard(struct printer *printer, size_t start)
{
    // If discarded text were free, nested damage could take any time.
    printer->end -= MIN(printer->out->size - start, printer->end);
    buffer_truncate(printer->out, start);
}

void printer_name(struct printer *printer, const char *name)
{
    text_append_escaped(printer->out, name ? name : "?");
}

void printer_qualified_name(struct printer *printer, const struct object_type *type)
{
    struct cpython *py = printer->py;
    const char *name = NULL, *module = NULL;
    if (type->flags & TYPE_FLAG_HEAP) {
        name = object_text(py, cpython_field(py, type->address, py->at.type_qualname));
        module = object_text(
            py, dict_lookup(py, cpython_field(py, type->address, py->at.type_dict), "__module__"));
    }
    if (module && strcmp(module, "builtins") != 0) {
        printer_name(printer, module);
        buffer_putc(printer->out, '.');
    }
    printer_name(printer, name ? name : type->name);
}

void printer_close_at(struct printer *printer, uint64_t address)
{
    buffer_printf(printer->out, " at %s0x%" PRIx64 ">", printer->limits->is_remote ? "remote " : "",
                  address);
}
