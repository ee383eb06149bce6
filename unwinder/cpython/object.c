#include "unwinder/cpython/object.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/support/text.h"

enum { MAX_NAME_LENGTH = 16384, TYPE_SUBCLASS_BIT = 31 };
static const uint64_t max_length = 1UL << 40;

/** tp_flags has a bit for each of these, from bit 23 up. */
static const enum object_kind flagged_kinds[] = {
    OBJECT_SMALL_INT, OBJECT_INT,  OBJECT_LIST,      OBJECT_TUPLE, OBJECT_BYTES,
    OBJECT_STR,       OBJECT_DICT, OBJECT_EXCEPTION, OBJECT_TYPE,
};

static const struct {
    const char *name;
    enum object_kind kind;
} named_kinds[] = {
    {"NoneType", OBJECT_NONE},
    {"bool", OBJECT_BOOL},
    {"float", OBJECT_FLOAT},
    {"complex", OBJECT_COMPLEX},
    {"set", OBJECT_SET},
    {"frozenset", OBJECT_SET},
    {"cell", OBJECT_CELL},
    {"function", OBJECT_FUNCTION},
    {"builtin_function_or_method", OBJECT_BUILTIN},
    {"module", OBJECT_MODULE},
    {"instance", OBJECT_OLD_INSTANCE},
    {"numpy.ndarray", OBJECT_ARRAY},
};

static enum object_kind flagged_kind(const struct cpython *py, uint64_t flags)
{
    // From 3.10, bit 23 means something else.
    for (size_t i = cpython_since(py, 3, 0); i < COUNT_OF(flagged_kinds); i++)
        if (flags >> (23 + i) & 1)
            return flagged_kinds[i];
    return OBJECT_OTHER;
}

static const char *type_name(struct cpython *py, uint64_t type)
{
    const char *name =
        cpython_string(py, cpython_field(py, type, py->at.type_name), MAX_NAME_LENGTH);
    return name ? name : address_map_get(&py->type_names, type);
}

static void classify(struct cpython *py, struct object_type *type)
{
    uint64_t base = type->address;
    for (int depth = 0; base && depth < TYPE_MAX_BASES; depth++) {
        bool is_static = !(cpython_field(py, base, py->at.type_flags) & TYPE_FLAG_HEAP);
        const char *name = !is_static ? NULL : depth ? type_name(py, base) : type->name;
        for (size_t i = 0; name && i < COUNT_OF(named_kinds); i++) {
            if (strcmp(name, named_kinds[i].name) == 0) {
                type->kind = named_kinds[i].kind;
                type->is_subclass = depth > 0;
                return;
            }
        }
        base = cpython_field(py, base, py->at.type_base);
    }
    type->kind = flagged_kind(py, type->flags);
    base = cpython_field(py, type->address, py->at.type_base);
    type->is_subclass =
        flagged_kind(py, cpython_field(py, base, py->at.type_flags)) != OBJECT_OTHER;
}

const struct object_type *object_type_at(struct cpython *py, uint64_t address)
{
    struct object_type *type = address_map_get(&py->types, address);
    if (type)
        return type;
    uint64_t metatype = cpython_field(py, address, py->at.object_type);
    uint64_t root = cpython_field(py, metatype, py->at.object_type);
    if (address % 8 || !(cpython_field(py, metatype, py->at.type_flags) >> TYPE_SUBCLASS_BIT & 1) ||
        !(cpython_field(py, root, py->at.type_flags) >> TYPE_SUBCLASS_BIT & 1))
        return NULL;
    type = arena_alloc(py->arena, sizeof(*type));
    type->address = address;
    type->flags = cpython_field(py, address, py->at.type_flags);
    type->name = type_name(py, address);
    classify(py, type);
    if (!type->name)
        type->name = "unnamed type";
    address_map_put(py->arena, &py->types, address, type);
    return type;
}

const struct object_type *object_type_of(struct cpython *py, uint64_t object)
{
    return object % 8 ? NULL : object_type_at(py, cpython_field(py, object, py->at.object_type));
}

bool object_is(struct cpython *py, uint64_t object, enum object_kind kind)
{
    const struct object_type *type = object_type_of(py, object);
    return type && type->kind == kind;
}

const struct object_type *object_base_named(struct cpython *py, const struct object_type *type,
                                            const char *names)
{
    for (int depth = 0; type && depth < TYPE_MAX_BASES; depth++) {
        if (text_matches_any(type->name, names))
            return type;
        type = object_type_at(py, cpython_field(py, type->address, py->at.type_base));
    }
    return NULL;
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void objects_sort(struct objects *objects)
{
    vector_sort(objects, compare_addresses);
}

static uint32_t bits_at(struct cpython *py, uint64_t object, int bit, int count)
{
    return cpython_small_field(py, object, bit / 8, 2) >> bit % 8 & ((1U << count) - 1);
}

bool object_characters(struct cpython *py, uint64_t object, struct characters *ret)
{
    const struct offsets *at = &py->at;
    if (object_is(py, object, OBJECT_BYTES)) {
        *ret = (struct characters){object + at->bytes_data,
                                   cpython_field(py, object, at->object_size), 1};
        return ret->length < max_length;
    }
    if (!object_is(py, object, OBJECT_STR))
        return false;
    ret->length = cpython_field(py, object, at->str_length);
    bool is_python_3 = cpython_since(py, 3, 0);
    ret->width = is_python_3 ? bits_at(py, object, at->str_kind_bit, 3) : py->unicode_width;
    if (!is_python_3 || !bits_at(py, object, at->str_compact_bit, 1))
        ret->data = cpython_field(py, object, at->str_data);
    else if (bits_at(py, object, at->str_ascii_bit, 1))
        ret->data = object + at->str_ascii_sizeof;
    else
        ret->data = object + at->str_compact_sizeof;
    return ret->length < max_length && (ret->width == 1 || ret->width == 2 || ret->width == 4);
}

bool object_next_character(struct cpython *py, const struct characters *text, uint64_t *index,
                           uint32_t *ret)
{
    uint64_t unit, low;
    if (!target_read_integer(py->target, text->data + (*index)++ * text->width, text->width, &unit))
        return false;
    // A narrow 2.7 holds UTF-16.
    if (py->unicode_width == 2 && unit >> 10 == 0xd800 >> 10 && *index < text->length &&
        target_read_integer(py->target, text->data + *index * 2, 2, &low) &&
        low >> 10 == 0xdc00 >> 10) {
        unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
        ++*index;
    }
    *ret = unit;
    return unit <= 0x10ffff;
}

static bool append_text(struct cpython *py, uint64_t object, const struct characters *text,
                        struct buffer *out)
{
    bool is_bytes = object_is(py, object, OBJECT_BYTES);
    for (uint64_t index = 0; index < text->length;) {
        uint32_t character;
        if (!object_next_character(py, text, &index, &character))
            return false;
        // Python keeps a path's undecodable bytes as U+DC80 to U+DCFF.
        if (character && (is_bytes || character >> 7 == 0xdc80 >> 7))
            buffer_putc(out, (int)character & 0xff);
        else if (!character || character >> 11 == 0xd800 >> 11)
            text_append_code_point(out, character);
        else
            text_append_utf8(out, character);
    }
    return true;
}

const char *object_text(struct cpython *py, uint64_t object)
{
    char *known = address_map_get(&py->texts, object);
    if (known)
        return known;
    struct characters text;
    AUTO_BUFFER struct buffer utf8 = {0};
    if (!object_characters(py, object, &text))
        return NULL;
    bool is_long = text.length > MAX_NAME_LENGTH;
    if (is_long)
        text.length = MAX_NAME_LENGTH;
    if (!append_text(py, object, &text, &utf8))
        return NULL;
    known = arena_printf(py->arena, "%s%s", buffer_text(&utf8), is_long ? "..." : "");
    address_map_put(py->arena, &py->texts, object, known);
    return known;
}

bool object_equals_text(struct cpython *py, uint64_t object, const char *text)
{
    struct characters found;
    size_t size = strlen(text);
    if (!object_characters(py, object, &found) || found.length > size || found.length * 4 < size)
        return false;
    AUTO_BUFFER struct buffer utf8 = {0};
    return append_text(py, object, &found, &utf8) && strcmp(buffer_text(&utf8), text) == 0;
}

bool object_items(struct cpython *py, uint64_t object, uint64_t *items, uint64_t *count)
{
    *count = 0;
    if (object_is(py, object, OBJECT_TUPLE))
        *items = object + py->at.tuple_items;
    else if (object_is(py, object, OBJECT_LIST))
        *items = cpython_field(py, object, py->at.list_items);
    else
        return false;
    *count = cpython_field(py, object, py->at.object_size);
    return *count < max_length;
}

size_t object_type_order(struct cpython *py, uint64_t type, uint64_t ret[static TYPE_MAX_BASES])
{
    // The C API fixes the order of a type's members, and tp_mro is the seventh after tp_dictoffset.
    uint64_t items, count;
    if (!object_items(py, cpython_field(py, type, py->at.type_dictoffset + 7 * 8), &items,
                      &count)) {
        // 2.7 makes some types ready only when they are first looked into.
        ret[0] = type;
        return 1;
    }
    return target_read_some(py->target, items, ret, 8 * MIN(count, TYPE_MAX_BASES)) / 8;
}

uint64_t object_count_digits(struct cpython *py, uint64_t object, bool *negative)
{
    if (py->at.long_tag != LAYOUT_ABSENT) {
        uint64_t tag = cpython_field(py, object, py->at.long_tag);
        *negative = (tag & 3) == 2;
        return tag >> 3;
    }
    uint64_t size = cpython_field(py, object, py->at.object_size);
    *negative = (int64_t)size < 0;
    return *negative ? -size : size;
}

bool object_integer(struct cpython *py, uint64_t object, int64_t *ret)
{
    const struct object_type *type = object_type_of(py, object);
    enum object_kind kind = type ? flagged_kind(py, type->flags) : OBJECT_OTHER;
    uint64_t value = 0;
    if (kind == OBJECT_SMALL_INT) {
        bool found = target_read_integer(py->target, object + py->at.int_value, 8, &value);
        *ret = (int64_t)value;
        return found;
    }
    bool negative;
    uint64_t count = kind == OBJECT_INT ? object_count_digits(py, object, &negative) : UINT64_MAX;
    if (count > 3)
        return false;
    while (count--) {
        uint64_t digit;
        if (value >> 33 ||
            !target_read_integer(py->target, object + py->at.long_digits + 4 * count, 4, &digit) ||
            digit >> 30)
            return false;
        value = value << 30 | digit;
    }
    *ret = negative ? -(int64_t)value : (int64_t)value;
    return true;
}

bool object_big_integer(struct cpython *py, uint64_t object, uint64_t max_digits, mpz_ptr ret)
{
    bool is_negative;
    uint64_t count = object_count_digits(py, object, &is_negative);
    AUTO_FREE uint32_t *digits = count <= max_digits ? memory_zeroed(4 * count + 1) : NULL;
    if (!digits || !target_read(py->target, object + py->at.long_digits, digits, 4 * count))
        return false;
    for (uint64_t i = 0; i < count; i++)
        if (digits[i] >> 30)
            return false;
    mpz_import(ret, count, -1, sizeof(*digits), 0, 2, digits);
    if (is_negative)
        mpz_neg(ret, ret);
    return true;
}

bool object_is_alive(struct cpython *py, uint64_t object)
{
    enum { OWN_COUNT = 12, SHARED_COUNT = 16, SHARED_FLAG_BITS = 2 };
    if (py->free_threaded)
        return cpython_small_field(py, object, OWN_COUNT, 4) ||
               cpython_field(py, object, SHARED_COUNT) >> SHARED_FLAG_BITS;
    uint64_t count = cpython_field(py, object, py->at.object_type - (int)sizeof(uint64_t));
    return count && !target_mapping(py->target, count);
}
