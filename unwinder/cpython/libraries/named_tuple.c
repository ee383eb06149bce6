#include "unwinder/cpython/libraries/named_tuple.h"

#include "unwinder/cpython/libraries/library_class.h"

enum { MAX_MEMBERS = 256, MAX_NAME_LENGTH = 256 };

/** The definition of a struct sequence's member; 0 past the last. */
static uint64_t member_at(struct cpython *py, uint64_t members, size_t index)
{
    for (size_t i = 0; i <= index; i++)
        if (i == MAX_MEMBERS || !cpython_field(py, members + i * py->at.member_sizeof, 0))
            return 0;
    return members + index * py->at.member_sizeof;
}

const char *named_tuple_label(struct cpython *py, uint64_t object, size_t index)
{
    const struct library_class *class = library_class_of(py, object);
    uint64_t items, count, names, name_count;
    if (!object_items(py, object, &items, &count) || index >= count)
        return NULL;
    if (class->kind == LIBRARY_STRUCT_SEQUENCE)
        return cpython_string(py, cpython_field(py, member_at(py, class->fields, index), 0),
                              MAX_NAME_LENGTH);
    if (class->kind != LIBRARY_NAMED_TUPLE ||
        !object_items(py, class->fields, &names, &name_count) || name_count != count)
        return NULL;
    return object_text(py, target_pointer(py->target, names + 8 * index));
}

const char *named_tuple_field(struct cpython *py, uint64_t object, size_t index)
{
    const struct library_class *class = library_class_of(py, object);
    if (class->kind == LIBRARY_STRUCT_SEQUENCE &&
        cpython_field(py, member_at(py, class->fields, index), py->at.member_offset) !=
            py->at.tuple_items + 8 * index)
        return NULL;
    return named_tuple_label(py, object, index);
}
