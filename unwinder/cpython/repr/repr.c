#include "unwinder/cpython/repr/repr.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/libraries/ordered_dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr/repr_forms.h"
#include "unwinder/cpython/repr/repr_library.h"
#include "unwinder/cpython/repr/repr_scalar.h"
#include "unwinder/cpython/set.h"

const struct repr_limits repr_whole = {.length = 8192, .depth = REPR_MAX_DEPTH, .attributes = true};
const struct repr_limits repr_variable = {.length = 1024, .depth = 8, .attributes = true};
const struct repr_limits repr_argument = {.length = 200, .depth = 4};

static void print(struct printer *printer, uint64_t object);

static bool print_items(struct printer *printer, uint64_t sequence, bool marks_single)
{
    uint64_t items, count;
    if (!object_items(printer->py, sequence, &items, &count))
        return false;
    for (size_t done = 0; done < count && printer_start_item(printer, &done);) {
        uint64_t item;
        if (!target_read_integer(printer->py->target, items + 8 * (done - 1), 8, &item))
            return false;
        print(printer, item);
    }
    if (marks_single && count == 1)
        buffer_putc(printer->out, ',');
    return true;
}

static void print_pair(struct printer *printer, uint64_t key, uint64_t value)
{
    print(printer, key);
    buffer_puts(printer->out, ": ");
    if (value)
        print(printer, value);
    else
        buffer_puts(printer->out, "...");
}

static bool print_ordered_items(struct printer *printer, uint64_t dict)
{
    const size_t least_item_size = strlen("1: 1, ");
    AUTO_ARENA struct arena arena = {0};
    struct ordered_items items = {0};
    bool is_ordered = ordered_dict_read(
        printer->py, dict, printer->limits->length / least_item_size + 1, &arena, &items);
    size_t done = 0;
    while (done < items.list.count + items.is_cut && printer_start_item(printer, &done))
        if (done <= items.list.count)
            print_pair(printer, items.list.items[done - 1].key, items.list.items[done - 1].value);
    return is_ordered;
}

static bool print_dict_items(struct printer *printer, uint64_t dict)
{
    struct dict_walk walk;
    dict_walk_start(printer->py, dict, &walk);
    size_t done = 0;
    for (uint64_t key, value;
         dict_walk_next(&walk, &key, &value) && printer_start_item(printer, &done);)
        print_pair(printer, key, value);
    if (walk.is_cut)
        buffer_puts(printer->out, done ? ", ..." : "...");
    return !walk.damaged;
}

static bool print_set_items(struct printer *printer, uint64_t set)
{
    struct set_walk walk = set_walk_start(printer->py, set);
    size_t done = 0;
    for (uint64_t item; set_walk_next(&walk, &item);) {
        if (!printer_start_item(printer, &done))
            return true;
        print(printer, item);
    }
    if (walk.is_cut)
        buffer_puts(printer->out, done ? ", ..." : "...");
    return walk.is_cut || !walk.left;
}

static bool print_attribute(struct printer *printer, const char *name, uint64_t value, size_t *done)
{
    if (!*done && !printer->limits->is_remote)
        buffer_putc(printer->out, ' ');
    if (!printer_start_item(printer, done))
        return false;
    printer_name(printer, name);
    buffer_putc(printer->out, '=');
    // One large attribute must not crowd out the rest.
    size_t own_end = printer->out->size + printer->limits->length / 5;
    size_t withheld = printer->end > own_end ? printer->end - own_end : 0;
    printer->end -= withheld;
    print(printer, value);
    printer->end += withheld;
    return true;
}

static bool print_attributes(struct printer *printer, uint64_t object)
{
    struct cpython *py = printer->py;
    size_t done = 0;
    struct slot_walk slots = {.py = py, .object = object};
    const char *name;
    for (uint64_t value; dict_next_slot(&slots, &name, &value);)
        if (!print_attribute(printer, name, value, &done))
            return true;
    struct dict_walk walk;
    dict_walk_attributes(py, object, &walk);
    for (uint64_t key, value; dict_walk_next(&walk, &key, &value);)
        if (!print_attribute(printer, object_text(py, key), value, &done))
            break;
    return !walk.damaged;
}

static bool print_contents(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct cpython *py = printer->py;
    switch (type->kind) {
    case OBJECT_TUPLE:
    case OBJECT_LIST:
        return print_items(printer, object, type->kind == OBJECT_TUPLE);
    case OBJECT_DICT:
        return (type->is_subclass && print_ordered_items(printer, object)) ||
               print_dict_items(printer, object);
    case OBJECT_SET:
        return print_set_items(printer, object);
    case OBJECT_EXCEPTION:
        return print_items(printer, cpython_field(py, object, py->at.exception_args),
                           !cpython_since(py, 3, 7));
    default:
        print(printer, cpython_field(py, object, py->at.cell_value));
        return true;
    }
}

static bool print_container(struct printer *printer, uint64_t object,
                            const struct object_type *type, const char *opening,
                            const char *closing)
{
    bool sound = true;
    buffer_puts(printer->out, opening);
    if (printer_enter(printer, object)) {
        sound = print_contents(printer, object, type);
        printer_leave(printer);
    }
    buffer_puts(printer->out, closing);
    return sound;
}

static bool print_set(struct printer *printer, uint64_t set, const struct object_type *type)
{
    struct cpython *py = printer->py;
    bool is_python_3 = cpython_since(py, 3, 0), is_empty = !cpython_field(py, set, py->at.set_used);
    if (is_python_3 && !is_empty && !type->is_subclass && strcmp(type->name, "set") == 0)
        return print_container(printer, set, type, "{", "}");
    printer_name(printer, type->name);
    if (!is_python_3)
        return print_container(printer, set, type, "([", "])");
    return print_container(printer, set, type, is_empty ? "(" : "({", is_empty ? ")" : "})");
}

/** A class that C makes at run time has its module in its name. */
static bool is_written_in_python(const struct object_type *type)
{
    return type->flags & TYPE_FLAG_HEAP && !strchr(type->name, '.');
}

/** With `is_remote` the attributes are in brackets, and the address follows. */
static bool print_instance(struct printer *printer, uint64_t object, const struct object_type *type)
{
    // Show an object's own attributes, but not those of the objects that it holds.
    const int max_instance_depth = 2;
    struct cpython *py = printer->py;
    bool is_remote = printer->limits->is_remote, sound = true;
    if (is_remote && printer_is_inside(printer, object)) {
        buffer_puts(printer->out, "<...>");
        return true;
    }
    uint64_t old_class =
        type->kind == OBJECT_OLD_INSTANCE ? cpython_field(py, object, py->at.instance_class) : 0;
    buffer_putc(printer->out, '<');
    printer_name(printer, old_class
                              ? object_text(py, cpython_field(py, old_class, py->at.class_name))
                              : type->name);
    if (printer->limits->attributes && printer->instance_depth < max_instance_depth &&
        printer->depth < printer->limits->depth && !printer_is_inside(printer, object) &&
        (!is_remote || old_class || is_written_in_python(type)) && printer_enter(printer, object)) {
        buffer_puts(printer->out, is_remote ? "(" : "");
        printer->instance_depth++;
        sound = print_attributes(printer, object);
        printer->instance_depth--;
        buffer_puts(printer->out, is_remote ? ")" : "");
        printer_leave(printer);
    }
    if (is_remote)
        printer_close_at(printer, object);
    else
        buffer_putc(printer->out, '>');
    return sound;
}

static bool print_type(struct printer *printer, uint64_t object)
{
    struct cpython *py = printer->py;
    const struct object_type *type = object_type_at(py, object);
    if (!type)
        return false;
    bool is_class = type->flags & TYPE_FLAG_HEAP || cpython_since(py, 3, 0);
    buffer_puts(printer->out, is_class ? "<class '" : "<type '");
    printer_qualified_name(printer, type);
    buffer_puts(printer->out, "'>");
    return true;
}

static bool print_module(struct printer *printer, uint64_t module)
{
    struct cpython *py = printer->py;
    uint64_t globals = cpython_field(py, module, py->at.module_dict);
    uint64_t name = dict_lookup(py, globals, "__name__"),
             file = dict_lookup(py, globals, "__file__");
    buffer_puts(printer->out, "<module");
    if (object_text(py, name)) {
        buffer_putc(printer->out, ' ');
        print(printer, name);
    }
    if (object_text(py, file)) {
        buffer_puts(printer->out, " from ");
        print(printer, file);
    }
    buffer_putc(printer->out, '>');
    return true;
}

static bool print_builtin_value(struct printer *printer, uint64_t object,
                                const struct object_type *type)
{
    switch (type->kind) {
    case OBJECT_TUPLE:
        return print_container(printer, object, type, "(", ")");
    case OBJECT_LIST:
        return print_container(printer, object, type, "[", "]");
    case OBJECT_DICT:
        return print_container(printer, object, type, "{", "}");
    default:
        return repr_scalar(printer->py, object, type->kind, printer->end, printer->out);
    }
}

static bool print_typed(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct cpython *py = printer->py;
    if (repr_library(printer, object, type))
        return true;
    if (printer->limits->is_remote && is_written_in_python(type) &&
        (type->kind == OBJECT_LIST || type->kind == OBJECT_TUPLE))
        return print_instance(printer, object, type);
    switch (type->kind) {
    case OBJECT_OTHER:
    case OBJECT_ARRAY:
    case OBJECT_OLD_INSTANCE:
        return print_instance(printer, object, type);
    case OBJECT_SET:
        return print_set(printer, object, type);
    case OBJECT_EXCEPTION:
        printer_name(printer, strrchr(type->name, '.') ? strrchr(type->name, '.') + 1 : type->name);
        return print_container(printer, object, type, "(", ")");
    case OBJECT_CELL:
        if (cpython_field(py, object, py->at.cell_value))
            return print_container(printer, object, type, "<cell ", ">");
        buffer_puts(printer->out, "<empty cell>");
        return true;
    case OBJECT_FUNCTION:
        return repr_function(printer, object, type);
    case OBJECT_BUILTIN:
        return repr_builtin(printer, object, type);
    case OBJECT_MODULE:
        return print_module(printer, object);
    case OBJECT_TYPE:
        return print_type(printer, object);
    default:
        if (!type->is_subclass)
            return print_builtin_value(printer, object, type);
        // A subclass may have a __repr__ of its own, so do not pass it off as the base type.
        printer_name(printer, type->name);
        buffer_putc(printer->out, '(');
        bool sound = print_builtin_value(printer, object, type);
        buffer_putc(printer->out, ')');
        return sound;
    }
}

static void print(struct printer *printer, uint64_t object)
{
    struct target *target = printer->py->target;
    size_t start = printer->out->size, unsaved = target->unsaved_reads;
    const struct object_type *type = object_type_of(printer->py, object);
    bool is_sound = type && print_typed(printer, object, type),
         is_saved = target->unsaved_reads == unsaved;
    // The object that holds this one can still be shown.
    target->unsaved_reads = unsaved;
    if (is_sound && is_saved)
        return;
    printer_discard(printer, start);
    buffer_puts(printer->out, is_saved ? "<unreadable" : "<not saved");
    printer_close_at(printer, object);
}

void repr_append(struct cpython *py, uint64_t object, const struct repr_limits *limits,
                 struct buffer *out)
{
    print(&(struct printer){.py = py,
                            .limits = limits,
                            .out = out,
                            .end = out->size + limits->length,
                            .print = print},
          object);
}

bool repr_is_value(struct cpython *py, uint64_t object)
{
    return repr_library_is_value(py, object);
}
