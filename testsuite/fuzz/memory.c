/** Damages the words of a real core that the engine reads, and so reaches every walk of it. */

#include <sys/mman.h>

#include "testsuite/fuzz/parts.h"
#include "unwinder/target/core.h"

enum { MAX_PATCHES = 64 };

static struct arena arena;
static VECTOR(uint64_t) places;
static struct address_map is_listed;
static bool is_recording;

static const struct target_ops *real_ops;
static struct patch {
    uint64_t address, value;
} patches[MAX_PATCHES];
static size_t patch_count;

static void record(struct target *target, uint64_t address)
{
    address &= ~7UL;
    const struct mapping *mapping = is_recording ? target_mapping(target, address) : NULL;
    if (mapping && mapping->protection & PROT_WRITE && !address_map_get(&is_listed, address)) {
        address_map_put(&arena, &is_listed, address, &places);
        *vector_push(&arena, &places) = address;
    }
}

// NOLINTBEGIN(bugprone-reserved-identifier)
bool __real_target_read_integer(struct target *target, uint64_t address, size_t size,
                                uint64_t *ret);

bool __wrap_target_read_integer(struct target *target, uint64_t address, size_t size, uint64_t *ret)
{
    record(target, address);
    return __real_target_read_integer(target, address, size, ret);
}

uint64_t __wrap_target_pointer(struct target *target, uint64_t address)
{
    uint64_t value;
    __wrap_target_read_integer(target, address, 8, &value);
    return value;
}
// NOLINTEND(bugprone-reserved-identifier)

static bool read_damaged_page(struct target *target, uint64_t address, uint8_t *page)
{
    bool found = real_ops->read_page(target, address, page);
    for (const struct patch *patch = patches; found && patch < patches + patch_count; patch++)
        if (patch->address - address < TARGET_PAGE_SIZE)
            memcpy(page + (patch->address - address), &patch->value, 8);
    return found;
}

static struct target *open_core(void)
{
    struct target *target;
    if (core_open(getenv("FUZZ_CORE"), NULL, &target))
        abort();
    return target;
}

static struct patch next_patch(struct target *sound, struct cursor *input)
{
    uint64_t address = places.items[cursor_integer(input, 3) % places.count],
             kind = cursor_integer(input, 1);
    uint64_t number = cursor_integer(input, 4), other = places.items[number % places.count],
             old = target_pointer(sound, address);
    const uint64_t values[] = {0,
                               number,
                               (uint64_t)(int32_t)number,
                               number << 32,
                               other,
                               target_pointer(sound, other),
                               old + (number & 0xff) - 0x80,
                               old ^ 1UL << number % 64};
    return (struct patch){address, values[kind % COUNT_OF(values)]};
}

void fuzz_memory(struct cursor input)
{
    static struct target *sound;
    static struct target_ops ops;
    if (!sound) {
        sound = open_core();
        is_recording = true;
        fuzz_report(open_core(), -1);
        is_recording = false;
        real_ops = sound->ops;
        ops = *real_ops;
        ops.read_page = read_damaged_page;
    }
    for (patch_count = 0; input.left && patch_count < MAX_PATCHES;)
        patches[patch_count++] = next_patch(sound, &input);
    struct target *target = open_core();
    target->ops = &ops;
    target_forget_memory(target);
    fuzz_report(target, -1);
}
