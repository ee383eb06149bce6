#include "debugger/values/subscript.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "debugger/values/attribute.h"
#include "debugger/values/members.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr.h"
#include "unwinder/cpython/repr_scalar.h"

/** Narrow `*first` and `*count` by an index or a slice. */
static struct error *narrow(const struct path_step *step, uint64_t *first, uint64_t *count)
{
    int64_t length = (int64_t)*count;
    int64_t start = step->start < 0 ? step->start + length : step->start;
    int64_t stop = step->stop < 0 ? step->stop + length : step->stop;
    if (step->kind != STEP_INDEX && step->kind != STEP_SLICE)
        return error_create("[%s] is no index, and no slice of the form START:STOP", step->text);
    if (step->kind == STEP_INDEX && (start < 0 || start >= length))
        return error_create("index %" PRId64 " is out of range for a length of %" PRId64,
                            step->start, length);
    start = MIN(MAX(start, 0), length);
    *first += start;
    *count = step->kind == STEP_INDEX ? 1 : MIN(MAX(stop, start), length) - start;
    return NULL;
}

static struct error *index_array(struct cpython *py, const struct path_step *step,
                                 struct part *part)
{
    struct array *array = &part->array;
    const struct path_step *parts = step->parts.count ? step->parts.items : step;
    int axis = 0;
    for (size_t i = 0; i < MAX(step->parts.count, 1); i++) {
        if (axis == array->rank)
            return error_create("[%s] has more indexes than the array has axes", step->text);
        uint64_t first = 0, count = array->shape[axis];
        struct error *error = narrow(&parts[i], &first, &count);
        if (error)
            return error;
        array->data += first * array->strides[axis];
        array->shape[axis] = (int64_t)count;
        if (parts[i].kind == STEP_SLICE) {
            axis++;
            continue;
        }
        size_t rest = (--array->rank - axis) * sizeof(int64_t);
        memmove(&array->shape[axis], &array->shape[axis + 1], rest);
        memmove(&array->strides[axis], &array->strides[axis + 1], rest);
    }
    part->kind = PART_ARRAY;
    if (!array->rank && array->item == ITEM_OBJECT)
        *part = (struct part){.object = target_pointer(py->target, array->data)};
    return NULL;
}

static struct error *index_shape(const struct path_step *step, struct part *part)
{
    if (part->is_one_extent)
        return error_create("an int cannot be subscripted");
    part->is_one_extent = step->kind == STEP_INDEX;
    return narrow(step, &part->first, &part->count);
}

static bool is_string(struct cpython *py, const struct path_step *step, uint64_t object)
{
    struct characters text;
    if (!object_characters(py, object, &text) ||
        (cpython_since(py, 3, 0) && step->is_bytes != object_is(py, object, OBJECT_BYTES)))
        return false;
    uint64_t index = 0;
    uint32_t character;
    vector_each (wanted, &step->characters)
        if (index == text.length || !object_next_character(py, &text, &index, &character) ||
            character != *wanted)
            return false;
    return index == text.length;
}

/** Without the blanks outside its strings, or the brackets around a tuple. */
static void append_bare(const char *text, struct buffer *out)
{
    const char *end = text + strlen(text);
    bool is_tuple = *text == '(' && end[-1] == ')' && strchr(text, ',');
    char quote = 0;
    for (text += is_tuple; text < end - is_tuple; text++) {
        if (quote ? *text == quote && text[-1] != '\\' : *text == '\'' || *text == '"')
            quote = (char)(quote ? '\0' : *text);
        if (quote || *text != ' ')
            buffer_putc(out, *text);
    }
}

static bool has_repr(struct cpython *py, uint64_t object, const char *text)
{
    AUTO_BUFFER struct buffer repr = {0};
    AUTO_BUFFER struct buffer found = {0};
    AUTO_BUFFER struct buffer wanted = {0};
    repr_append(py, object, &repr_variable, &repr);
    append_bare(repr.data, &found);
    append_bare(text, &wanted);
    return strcmp(buffer_text(&found), buffer_text(&wanted)) == 0;
}

/** `text` is the repr of a variable's value, if that says all that there is to it; else NULL. */
static bool is_key(struct cpython *py, const struct path_step *step, const char *text, uint64_t key)
{
    int64_t number;
    if (step->kind == STEP_INDEX)
        return object_integer(py, key, &number) && number == step->start;
    if (step->kind == STEP_STRING)
        return is_string(py, step, key);
    return step->kind == STEP_LITERAL ? has_repr(py, key, step->text)
                                      : text && has_repr(py, key, text);
}

static struct error *find_key(struct cpython *py, const struct path_step *step, uint64_t wanted,
                              struct part *part)
{
    AUTO_BUFFER struct buffer text = {0};
    if (wanted)
        repr_append(py, wanted, &repr_variable, &text);
    bool is_whole = wanted && *text.data != '<' && !strstr(text.data, "...");
    struct dict_walk walk;
    dict_walk_start(py, part->object, &walk);
    for (uint64_t key, value; dict_walk_next(&walk, &key, &value);) {
        if (key == wanted || is_key(py, step, is_whole ? text.data : NULL, key)) {
            part->object = value;
            return NULL;
        }
        if (py->target->progress && walk.index % 4096 == 0)
            py->target->progress();
    }
    if (walk.is_cut || walk.damaged)
        return error_create("the key %s is not among the first %" PRIu64
                            ", and no more can be read",
                            step->text, walk.index - walk.skipped);
    return error_create("there is no key %s", step->text);
}

static struct error *take_range(struct cpython *py, const struct path_step *step,
                                const struct object_type *type, struct part *part)
{
    struct arena arena = {0};
    struct characters text;
    struct members members = {0};
    bool is_text = object_characters(py, part->object, &text);
    if (!is_text)
        members_read(py, part->object, 0, 0, &arena, &members);
    if (part->kind == PART_WHOLE)
        *part = (struct part){.object = part->object,
                              .kind = PART_RANGE,
                              .count = is_text ? text.length : members.total};
    struct error *error =
        is_text || members.kind == MEMBERS_ITEMS ||
                (members.kind == MEMBERS_KEYS && step->kind == STEP_SLICE)
            ? narrow(step, &part->first, &part->count)
            : error_create("a %s cannot be subscripted without running code", type->name);
    if (!error && step->kind == STEP_INDEX && !is_text) {
        members_read(py, part->object, part->first, 1, &arena, &members);
        *part = (struct part){.object = members.list.count ? members.list.items[0].object : 0};
    } else if (!error && step->kind == STEP_INDEX && type->kind == OBJECT_BYTES &&
               cpython_since(py, 3, 0)) {
        part->kind = PART_ARRAY;
        part->array =
            (struct array){.data = text.data + part->first, .item = ITEM_UNSIGNED, .item_size = 1};
    }
    arena_deinit(&arena);
    return error;
}

struct error *subscript_apply(struct cpython *py, const struct path_step *step, uint64_t key,
                              struct part *part)
{
    const struct object_type *type = object_type_of(py, part->object);
    struct path_step index = {.kind = STEP_INDEX, .text = step->text};
    if (!type)
        return error_create("the object at %#" PRIx64 " cannot be read", part->object);
    if (attribute_is_python_method(py, part->object, "__getitem__"))
        return error_create("a %s has its own __getitem__, which is not run", type->name);
    if (key && object_integer(py, key, &index.start))
        step = &index;
    if (part->kind == PART_SHAPE)
        return index_shape(step, part);
    if (part->kind == PART_ARRAY || array_read(py, part->object, &part->array))
        return index_array(py, step, part);
    if (type->kind == OBJECT_DICT && part->kind == PART_WHOLE && step->kind != STEP_SLICE)
        return find_key(py, step, key, part);
    return take_range(py, step, type, part);
}

static void append_axis(struct cpython *py, const struct array *array, int axis, uint64_t address,
                        size_t end, struct buffer *out)
{
    if (axis < array->rank) {
        buffer_putc(out, '[');
        for (int64_t i = 0; i < array->shape[axis]; i++, address += array->strides[axis]) {
            buffer_puts(out, i ? ", " : "");
            if (out->size >= end) {
                buffer_puts(out, "...");
                break;
            }
            append_axis(py, array, axis + 1, address, end, out);
        }
        buffer_putc(out, ']');
    } else if (array->item == ITEM_OBJECT) {
        repr_append(py, target_pointer(py->target, address), &repr_argument, out);
    } else if (!array_append_item(py, array, address, out)) {
        buffer_puts(out, "<unreadable>");
    }
}

static void append_range(struct cpython *py, const struct part *part, struct buffer *out)
{
    struct arena arena = {0};
    struct members members;
    size_t end = out->size + repr_whole.length, done = 0;
    members_read(py, part->object, part->first, MIN(part->count, repr_whole.length), &arena,
                 &members);
    const char *brackets = members.kind == MEMBERS_KEYS || object_is(py, part->object, OBJECT_SET)
                               ? "{}"
                           : object_is(py, part->object, OBJECT_TUPLE) ? "()"
                                                                       : "[]";
    buffer_putc(out, brackets[0]);
    for (; done < members.list.count && out->size < end; done++) {
        buffer_puts(out, done ? ", " : "");
        if (members.list.items[done].key) {
            repr_append(py, members.list.items[done].key, &repr_variable, out);
            buffer_puts(out, ": ");
        }
        repr_append(py, members.list.items[done].object, &repr_variable, out);
    }
    if (done < part->count)
        buffer_puts(out, done ? ", ..." : "...");
    else if (done == 1 && *brackets == '(')
        buffer_putc(out, ',');
    buffer_putc(out, brackets[1]);
    arena_deinit(&arena);
}

static void append_shape(const struct part *part, struct buffer *out)
{
    buffer_puts(out, part->is_one_extent ? "" : "(");
    for (uint64_t i = 0; i < part->count; i++)
        buffer_printf(out, "%s%" PRId64, i ? ", " : "", part->array.shape[part->first + i]);
    buffer_puts(out, part->is_one_extent ? "" : part->count == 1 ? ",)" : ")");
}

void subscript_append_part(struct cpython *py, const struct part *part, struct buffer *out)
{
    size_t end = out->size + repr_whole.length;
    struct characters text;
    if (part->kind == PART_WHOLE) {
        repr_append(py, part->object, &repr_whole, out);
    } else if (part->kind == PART_ARRAY) {
        append_axis(py, &part->array, 0, part->array.data, end, out);
    } else if (part->kind == PART_SHAPE) {
        append_shape(part, out);
    } else if (object_characters(py, part->object, &text)) {
        text.data += part->first * text.width;
        text.length = part->count;
        if (!repr_scalar_string(py, text, object_type_of(py, part->object)->kind, end, out))
            buffer_puts(out, "<unreadable>");
    } else {
        append_range(py, part, out);
    }
}
