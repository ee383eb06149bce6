#include "debugger/values/types/location.h"

#include <dwarf.h>
#include <string.h>

enum { LOCK_SIZE = 12, PIECES_OVERHEAD = 8 + LOCK_SIZE };

/** IEEE 754 decimal128, from the repr of a float or an int. */
static void encode_decimal(const char *text, uint64_t ret[static 2])
{
    enum { EXPONENT_BIAS = 6176, EXPONENT_SHIFT = 49, INFINITE = 0x78, NOT_A_NUMBER = 0x7c };
    uint64_t is_negative = *text == '-';
    text += is_negative;
    ret[0] = 0;
    if (*text == 'i' || *text == 'n') {
        ret[1] = is_negative << 63 | (uint64_t)(*text == 'i' ? INFINITE : NOT_A_NUMBER) << 56;
        return;
    }
    long exponent = 0;
    bool is_fraction = false;
    for (; *text && *text != 'e' && *text != 'L'; text++) {
        if (*text != '.')
            ret[0] = ret[0] * 10 + (*text - '0');
        exponent -= is_fraction;
        is_fraction |= *text == '.';
    }
    exponent += *text == 'e' ? strtol(text + 1, NULL, 10) : 0;
    ret[1] = is_negative << 63 | (uint64_t)(exponent + EXPONENT_BIAS) << EXPONENT_SHIFT;
}

/** Fails if the value is not of that shape. */
static bool encode_scalar(struct value_reader *reader, const struct shape *shape,
                          const struct value *value, uint64_t ret[static 2])
{
    if (shape->kind == SHAPE_DECIMAL &&
        (value->kind == VALUE_FLOAT || value->kind == VALUE_INTEGER)) {
        encode_decimal(value->text, ret);
        return true;
    }
    if (shape->kind == SHAPE_DOUBLE && value->kind == VALUE_FLOAT) {
        double number = strtod(value->text, NULL);
        memcpy(ret, &number, sizeof(number));
        return true;
    }
    if (shape->kind == SHAPE_INTEGER) {
        ret[0] = value->integer;
        return value->kind == VALUE_INTEGER;
    }
    ret[0] = shape_number_of(reader, value);
    const char *text =
        shape->kind == SHAPE_TEXT ? shape->text : address_map_get(&shape->choices, ret[0]);
    return text && strcmp(text, value_text(reader, value)) == 0;
}

static void put_bytes(const void *bytes, size_t size, struct buffer *out)
{
    buffer_putc(out, DW_OP_implicit_value);
    buffer_putc(out, (int)size);
    buffer_append(out, bytes, size);
}

static void put_piece(size_t size, struct buffer *out)
{
    buffer_putc(out, DW_OP_piece);
    buffer_putc(out, (int)size);
}

static void put_padding(size_t size, struct buffer *out)
{
    memset(buffer_extend(out, size), DW_OP_nop, size);
}

/** The piece starts one bit into its place, so that gdb writes back the byte that it has read. */
static void put_lock(const struct location_lock *lock, struct buffer *out)
{
    static const uint8_t piece[] = {DW_OP_bit_piece, 0, 1};
    if (lock->kind == LOCK_NONE) {
        put_padding(LOCK_SIZE, out);
        return;
    }
    size_t size = lock->kind == LOCK_MEMORY ? 8 : 1;
    put_padding(8 - size, out);
    buffer_putc(out, lock->kind == LOCK_MEMORY ? DW_OP_addr : DW_OP_regx);
    buffer_put_integer(out, lock->place, size);
    buffer_append(out, piece, sizeof(piece));
}

static void put_scalar_pieces(const struct location_options *options, const struct shape *shape,
                              const struct value *value, struct buffer *out)
{
    uint64_t words[2];
    const uint8_t *bytes = (const uint8_t *)words;
    if (!value || !encode_scalar(options->reader, shape, value, words)) {
        put_padding(shape->size + PIECES_OVERHEAD - 2, out);
        put_piece(shape->size, out);
        return;
    }
    put_bytes(bytes, 1, out);
    put_piece(1, out);
    put_lock(&options->lock, out);
    put_bytes(bytes + 1, shape->size - 1, out);
    put_piece(shape->size - 1, out);
}

/** Whether the value has the members that the shape lists, and no others. */
static bool has_members_of(const struct shape *shape, const struct value *value)
{
    if (shape->kind == SHAPE_ARRAY)
        return value->kind == VALUE_SEQUENCE && (value->total <= shape->length || shape->is_cut);
    size_t count = 0;
    vector_each (member, &shape->members) {
        if (member->source == SOURCE_SELF)
            return true;
        if (member->source == SOURCE_CUT)
            return value->total > value->count;
        const char *name = count < value->count ? value->members[count].name : NULL;
        if (count++ == value->count ||
            (member->source == SOURCE_NAME ? !name || strcmp(name, member->name) != 0 : !!name))
            return false;
    }
    return value->total == count;
}

static const struct value *member_named(const struct value *record, size_t index, const char *name)
{
    for (size_t i = 0; record->kind == VALUE_RECORD && i < record->count; i++) {
        const struct value *member = &record->members[(index + i) % record->count];
        if (strcmp(member->name, name) == 0)
            return member;
    }
    return NULL;
}

static const struct value *source_of(struct value_reader *reader, const struct shape_member *member,
                                     size_t index, const struct value *whole, struct value *made)
{
    if (member->source == SOURCE_NAME)
        return member_named(whole, index, member->name);
    if (member->source == SOURCE_INDEX)
        return whole->kind == VALUE_SEQUENCE && index < whole->count ? &whole->members[index]
                                                                     : NULL;
    made->text = member->source == SOURCE_SELF ? value_text(reader, whole)
                                               : shape_cut_text(reader->arena, whole);
    return made->text ? made : NULL;
}

static void put_pieces(const struct location_options *options, const struct shape *shape,
                       const struct value *value, struct buffer *out)
{
    if (shape->kind == SHAPE_ARRAY) {
        // A sequence that has grown must not pass for the start of it.
        size_t count = value && has_members_of(shape, value) ? value->count : 0;
        for (size_t i = 0; i < shape->length + shape->is_cut; i++)
            put_pieces(options, shape->element,
                       i < count && i < shape->length ? &value->members[i] : NULL, out);
    } else if (shape->kind == SHAPE_STRUCT) {
        vector_each (member, &shape->members)
            put_pieces(options, member->shape,
                       value ? source_of(options->reader, member, member - shape->members.items,
                                         value, &(struct value){0})
                             : NULL,
                       out);
    } else {
        put_scalar_pieces(options, shape, value, out);
    }
}

void location_write(const struct location_options *options, const struct shape *shape,
                    const struct value *value, struct buffer *out)
{
    size_t start = out->size;
    uint64_t words[2];
    bool fits;
    if (shape->kind == SHAPE_ARRAY || shape->kind == SHAPE_STRUCT) {
        put_pieces(options, shape, value, out);
        fits = !options->absence_is_error ||
               (value && has_members_of(shape, value) &&
                (shape->kind == SHAPE_STRUCT || value->count == shape->length));
    } else if ((fits = value && encode_scalar(options->reader, shape, value, words))) {
        put_bytes(words, shape->size, out);
    } else {
        put_padding(shape->size, out);
        put_piece(shape->size, out);
    }
    // This is of a stack that is empty.
    if (!fits && options->absence_is_error)
        out->data[start] = DW_OP_dup;
}
