#include "unwinder/cpython/libraries/arrow.h"

#include <string.h>

// The members of Arrow's C++ classes. Each vector here is of shared pointers.
enum { SHARED_POINTER_SIZE = 16, MAX_CHUNKS = 4096, MAX_WRAPPER_SIZE = 48 };
enum { CHUNKED_CHUNKS = 0, CHUNKED_LENGTH = 40, ARRAY_DATA = 8 };
enum { DATA_LENGTH = 16, DATA_NULL_COUNT = 24, DATA_OFFSET = 32, DATA_BUFFERS = 40 };
enum { BUFFER_IS_ON_CPU = 9, BUFFER_DATA = 16, BUFFER_SIZE = 24 };
enum { NULLS, OFFSETS, CHARACTERS, STRING_BUFFER_COUNT };
enum { TYPE_ID = 40, LARGE_STRING = 34 };

static uint64_t vector_length(struct cpython *py, uint64_t vector)
{
    return (cpython_field(py, vector, 8) - cpython_field(py, vector, 0)) / SHARED_POINTER_SIZE;
}

static uint64_t chunk_data(struct cpython *py, const struct arrow_strings *array, uint64_t index)
{
    uint64_t chunk = target_pointer(py->target, array->chunks + index * SHARED_POINTER_SIZE);
    return cpython_field(py, chunk, ARRAY_DATA);
}

bool arrow_read(struct cpython *py, uint64_t object, struct arrow_strings *ret)
{
    const struct object_type *type = object_type_of(py, object);
    if (!type || strcmp(type->name, "pyarrow.lib.ChunkedArray") != 0)
        return false;
    // The object has a shared pointer to the C++ array, and then a plain one.
    for (int offset = 0; offset < MAX_WRAPPER_SIZE; offset += 8) {
        uint64_t chunked = object_word(py, object, offset);
        if (!chunked || chunked != object_word(py, object, offset + SHARED_POINTER_SIZE))
            continue;
        *ret = (struct arrow_strings){.chunks = cpython_field(py, chunked, CHUNKED_CHUNKS),
                                      .chunk_count = vector_length(py, chunked + CHUNKED_CHUNKS)};
        if (ret->chunk_count > MAX_CHUNKS)
            return false;
        for (uint64_t i = 0; i < ret->chunk_count; i++)
            ret->length += cpython_field(py, chunk_data(py, ret, i), DATA_LENGTH);
        return ret->length == cpython_field(py, chunked, CHUNKED_LENGTH);
    }
    return false;
}

/** The address of `size` bytes at `offset` in one of a chunk's buffers; 0 if it lacks them. */
static uint64_t buffer_range(struct cpython *py, uint64_t data, int which, uint64_t offset,
                             uint64_t size)
{
    uint64_t buffer =
        cpython_field(py, cpython_field(py, data, DATA_BUFFERS), which * SHARED_POINTER_SIZE);
    uint64_t whole = cpython_field(py, buffer, BUFFER_SIZE);
    return cpython_small_field(py, buffer, BUFFER_IS_ON_CPU, 1) == 1 && offset <= whole &&
                   size <= whole - offset
               ? cpython_field(py, buffer, BUFFER_DATA) + offset
               : 0;
}

bool arrow_string(struct cpython *py, const struct arrow_strings *array, uint64_t index,
                  struct characters *ret)
{
    uint64_t data = 0;
    for (uint64_t i = 0; i < array->chunk_count && !data; i++) {
        uint64_t length = cpython_field(py, chunk_data(py, array, i), DATA_LENGTH);
        if (index < length)
            data = chunk_data(py, array, i);
        else
            index -= length;
    }
    uint64_t bounds[2], place = cpython_field(py, data, DATA_OFFSET) + index;
    if (!data || cpython_small_field(py, cpython_field(py, data, 0), TYPE_ID, 4) != LARGE_STRING ||
        cpython_field(py, data, DATA_NULL_COUNT) ||
        vector_length(py, data + DATA_BUFFERS) != STRING_BUFFER_COUNT ||
        !target_read(py->target, buffer_range(py, data, OFFSETS, 8 * place, sizeof(bounds)), bounds,
                     sizeof(bounds)))
        return false;
    uint64_t size = bounds[1] - bounds[0];
    *ret = (struct characters){buffer_range(py, data, CHARACTERS, bounds[0], size), size, 1};
    return ret->data || !size;
}
