#include "unwinder/jit/orc.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "unwinder/jit/synthetic.h"

enum {
    MAX_DATA_SIZE = 4 << 20,
    MAX_HEAP_SIZE = 256 << 20,
    TABLE_REACH = 256 << 10,
    MAX_NAME_SIZE = 4096
};
enum { ENCODING_AT = 16, PC_RELATIVE_32 = 0x1b, PC_RELATIVE_64 = 0x1c };

/** What follows the length of a common record: its id, its version and its augmentation. */
static const char record_mark[] = "\0\0\0\0\1zR";

/** List the functions of the table at the start of `table`, and return its size. */
static size_t read_table(struct arena *arena, struct cursor table, struct synthetic_code *code)
{
    uint64_t encoding = cursor_peek(table, ENCODING_AT, 1), end = 0;
    size_t width = encoding == PC_RELATIVE_64 ? 8 : 4, size = 0;
    if (encoding != PC_RELATIVE_32 && encoding != PC_RELATIVE_64)
        return 0;
    for (uint64_t length; (length = cursor_integer(&table, 4)); size += 4 + length) {
        struct cursor record = cursor_over(cursor_take(&table, length), length);
        uint64_t back = cursor_integer(&record, 4), distance = cursor_integer(&record, width);
        if (record.failed || back > size + 4)
            break;
        if (!back)
            continue;
        uint64_t start =
            code->frames_address + size + 8 + (width == 4 ? (uint64_t)(int32_t)distance : distance);
        struct symbol *function = vector_push(arena, &code->functions);
        *function = (struct symbol){.address = start, .size = cursor_integer(&record, width)};
        code->start = end ? MIN(code->start, start) : start;
        end = MAX(end, start + function->size);
        code->size = end - code->start;
    }
    return size;
}

static bool find_table(struct target *target, const struct mapping *data, uint64_t address,
                       struct synthetic_code *ret)
{
    if (!data || data->path || data->protection != PROT_READ)
        return false;
    size_t size = MIN(data->end - data->start, MAX_DATA_SIZE);
    AUTO_FREE char *bytes = memory_zeroed(size);
    size = target_read_some(target, data->start, bytes, size);
    for (size_t at = 0; at + 4 < size; at += 4) {
        const char *mark = memmem(bytes + at + 4, size - at - 4, record_mark, sizeof(record_mark));
        if (!mark)
            break;
        at = mark - 4 - bytes;
        *ret = (struct synthetic_code){.frames_address = data->start + at};
        size_t used = read_table(&target->arena, cursor_over(bytes + at, size - at), ret);
        if (address - ret->start < ret->size &&
            target_mapping(target, ret->start) ==
                target_mapping(target, ret->start + ret->size - 1)) {
            buffer_append(&ret->frames, bytes + at, used);
            buffer_extend(&ret->frames, 4);
            return true;
        }
        at += used;
    }
    return false;
}

/** An interned name is its length, a count of references, and its text. */
static const char *interned_name(struct target *target, uint64_t entry)
{
    uint64_t length = entry % 8 ? 0 : target_pointer(target, entry);
    if (length - 1 >= MAX_NAME_SIZE || target_pointer(target, entry + 8) - 1 >= UINT16_MAX)
        return NULL;
    const char *name = target_string(target, entry + 16, length + 1);
    return name && strlen(name) == length ? name : NULL;
}

/** A row of the symbol table is a name and then an address. */
static bool name_functions_in(struct target *target, uint64_t page, struct synthetic_code *code)
{
    uint64_t words[TARGET_PAGE_SIZE / 8];
    bool found = false;
    if (!target->ops->read_page(target, page, (uint8_t *)words))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (words[i] - code->start >= code->size)
            continue;
        vector_each (function, &code->functions) {
            if (function->address == words[i] && !function->name) {
                function->name = interned_name(target, target_pointer(target, page + 8 * i - 8));
                found |= function->name != NULL;
            }
        }
    }
    return found;
}

static void name_functions(struct target *target, struct synthetic_code *code)
{
    size_t left = MAX_HEAP_SIZE;
    vector_each (mapping, &target->mappings) {
        for (uint64_t page = mapping->start;
             !mapping->path && mapping->protection & PROT_WRITE && page < mapping->end && left;
             page += TARGET_PAGE_SIZE) {
            left = name_functions_in(target, page, code) ? TABLE_REACH : left - TARGET_PAGE_SIZE;
        }
    }
    size_t count = 0;
    vector_each (function, &code->functions)
        if (function->name)
            code->functions.items[count++] = *function;
    code->functions.count = count;
}

struct module *orc_module_at(struct target *target, uint64_t address)
{
    const struct mapping *mapping = target_mapping(target, address);
    struct synthetic_code code;
    if (!mapping || mapping->path ||
        (!find_table(target, target_mapping(target, mapping->start - 1), address, &code) &&
         !find_table(target, target_mapping(target, mapping->end), address, &code)))
        return NULL;
    name_functions(target, &code);
    struct module *module = synthetic_open(target, &code);
    buffer_deinit(&code.frames);
    return module;
}
