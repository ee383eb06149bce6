#include "unwinder/faults/exception.h"

#include <string.h>

#include "unwinder/image/demangle.h"

enum { MAX_NAME_SIZE = 4096, MAX_CLASSES = 64, MAX_TEXT_SIZE = 4096 };

// Offsets in the C++ ABI: from an exception's unwind header, in a type_info, and in a virtual
// table.
enum { HEADER_TYPE = -80, HEADER_HANDLERS = -40, HEADER_OBJECT = 32 };
enum { TYPE_NAME = 8, TYPE_BASE = 16, TYPE_BASE_COUNT = 20, TYPE_BASES = 24, BASE_SIZE = 16 };
enum { BASE_IS_VIRTUAL = 1, BASE_OFFSET_SHIFT = 8, TABLE_TYPE = -8, TABLE_WHAT = 16 };

static bool is_handled_exception(struct target *target, uint64_t header)
{
    char vendor[8];
    uint64_t handlers;
    return header % 16 == 0 && target_mapping(target, header) &&
           target_read(target, header, vendor, sizeof(vendor)) &&
           (memcmp(vendor, "\0++CCUNG", 8) == 0 || memcmp(vendor, "\0++CGNLC", 8) == 0) &&
           target_read_integer(target, header + HEADER_HANDLERS, 4, &handlers) && handlers;
}

static const char *name_of(struct target *target, uint64_t type)
{
    const char *name =
        target_string(target, target_pointer(target, type + TYPE_NAME), MAX_NAME_SIZE);
    return name ? name + (*name == '*') : "";
}

/** The std::exception inside the object of that type at `object`; 0 if it has none. */
static uint64_t standard_part(struct target *target, uint64_t type, uint64_t object, int *budget)
{
    if (!type || --*budget < 0)
        return 0;
    if (strcmp(name_of(target, type), "St9exception") == 0)
        return object;
    // The class of a type_info says whether its type has one base or several.
    const char *kind =
        name_of(target, target_pointer(target, target_pointer(target, type) + TABLE_TYPE));
    if (strstr(kind, "__si_class_type_info"))
        return standard_part(target, target_pointer(target, type + TYPE_BASE), object, budget);
    uint64_t count = 0, found = 0;
    if (strstr(kind, "__vmi_class_type_info"))
        target_read_integer(target, type + TYPE_BASE_COUNT, 4, &count);
    for (uint64_t i = 0; i < count && !found && i < MAX_CLASSES; i++) {
        uint64_t base = type + TYPE_BASES + i * BASE_SIZE, flags = target_pointer(target, base + 8);
        uint64_t offset = (int64_t)flags >> BASE_OFFSET_SHIFT;
        if (flags & BASE_IS_VIRTUAL)
            offset = target_pointer(target, target_pointer(target, object) + offset);
        found = standard_part(target, target_pointer(target, base), object + offset, budget);
    }
    return found;
}

static size_t read_target(void *target, uint64_t address, void *ret, size_t size)
{
    return target_read_some(target, address, ret, size);
}

/** The terminate handler has called what(), so a text that is made on demand is there by now. */
static const char *text_of(struct target *target, uint64_t header)
{
    uint64_t text, object = standard_part(target, target_pointer(target, header + HEADER_TYPE),
                                          header + HEADER_OBJECT, &(int){MAX_CLASSES});
    if (!object ||
        !target->arch->emulate_call(
            &(struct emulated_memory){read_target, target},
            target_pointer(target, target_pointer(target, object) + TABLE_WHAT), object, &text))
        return NULL;
    // PyTorch's texts go on with a whole backtrace.
    char line[MAX_TEXT_SIZE + 1] = {0};
    target_read_some(target, text, line, MAX_TEXT_SIZE);
    const char *start = line + strspn(line, "\n");
    return *start ? arena_copy(&target->arena, start, strcspn(start, "\n")) : NULL;
}

bool exception_find(struct target *target, const struct native_frame *frame,
                    struct cxx_exception *ret)
{
    uint64_t word;
    for (size_t at = 0; stack_next_word(target, frame, &at, &word);) {
        // The runtime passes around the thrown object, its unwind header and the start of both.
        const uint64_t headers[] = {word, word - HEADER_OBJECT, word - HEADER_TYPE};
        for (size_t i = 0; i < COUNT_OF(headers); i++) {
            const char *name =
                is_handled_exception(target, headers[i])
                    ? name_of(target, target_pointer(target, headers[i] + HEADER_TYPE))
                    : "";
            if (*name) {
                *ret = (struct cxx_exception){demangle_type(&target->arena, name),
                                              text_of(target, headers[i])};
                return true;
            }
        }
    }
    return false;
}
