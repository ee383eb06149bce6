#include "unwinder/cpython/layout.h"

enum { MAX_OFFSET = 1 << 24, RELEASE_CANDIDATE = 0xc0 };

struct table {
    uint32_t version;
    bool free_threaded;
    struct offsets at, debug; // each one more than its value, so that 0 means absent
};

#define LAYOUT(major, minor, micro, is_free_threaded, ...)                                         \
    {.version = PYTHON_VERSION(major, minor) | (micro) << 8,                                       \
     .free_threaded = (is_free_threaded),                                                          \
     __VA_ARGS__},
#define AT(name, value) .at.name = (value) + 1,
#define DEBUG(name, value) .debug.name = (value) + 1,

static const struct table x86_64_tables[] = {
#include "unwinder/cpython/layouts_x86_64.inc"
};

static const struct table aarch64_tables[] = {
#include "unwinder/cpython/layouts_aarch64.inc"
};

/** The C library's locks, and so the fields after them, differ from processor to processor. */
static const struct processor_tables {
    const char *name;
    const struct table *tables;
    size_t count;
} processors[] = {{"x86_64", x86_64_tables, COUNT_OF(x86_64_tables)},
                  {"aarch64", aarch64_tables, COUNT_OF(aarch64_tables)}};

static struct processor_tables tables_for(const struct arch *arch)
{
    for (size_t i = 0; i < COUNT_OF(processors); i++)
        if (strcmp(processors[i].name, arch->name) == 0)
            return processors[i];
    return (struct processor_tables){0};
}

static int resolve(struct target *target, uint64_t debug_offsets, int at, int debug)
{
    uint64_t declared;
    if (debug_offsets && debug &&
        target_read_integer(target, debug_offsets + debug - 1, 8, &declared) &&
        declared < MAX_OFFSET)
        return (int)declared;
    return at - 1;
}

bool layout_find(struct target *target, uint32_t version, bool free_threaded,
                 uint64_t debug_offsets, struct offsets *ret)
{
    const struct table *chosen = NULL;
    struct processor_tables known = tables_for(target->arch);
    for (const struct table *table = known.tables; known.count--; table++)
        if (table->version >> 16 == version >> 16 && table->free_threaded == free_threaded &&
            (!chosen || table->version <= version))
            chosen = table;
    // Structures still change between alphas and betas.
    if (!chosen || (version & 0xff) < RELEASE_CANDIDATE)
        return false;
#define FIELD(name, where, debug_offset)                                                           \
    ret->name = resolve(target, debug_offsets, chosen->at.name, chosen->debug.name);
#include "unwinder/cpython/fields.def"
    return true;
}

const char *layout_known_versions(struct arena *arena)
{
    return arena_printf(arena, "2.7 and 3.6 to 3.%u",
                        processors->tables[processors->count - 1].version >> 16 & 0xff);
}
