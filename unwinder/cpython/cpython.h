/** The CPython in a target. */
#pragma once

#include "unwinder/cpython/layout.h"
#include "unwinder/image/modules.h"

enum cpython_state {
    CPYTHON_ABSENT,
    CPYTHON_UNSUPPORTED,
    CPYTHON_IDLE, // not started yet, or shut down
    CPYTHON_RUNNING,
};

struct cpython {
    struct target *target;
    struct arena *arena; // for all that is read
    enum cpython_state state;
    struct module *module; // the executable or library that holds the interpreter
    uint32_t version;      // as PY_VERSION_HEX; 0 if unknown
    const char *version_text;
    bool free_threaded;
    struct offsets at;
    uint64_t runtime;          // _PyRuntime; 0 before 3.7
    uint64_t interpreter_list; // where the first one's address is kept
    uint64_t first_interpreter;
    size_t unicode_width; // of a character, in 2.7

    bool has_met_builtins;
    struct address_map type_names;
    uint64_t skipped_entries; // empty ones of large dicts and sets, which have a limit in all
    struct address_map types, codes, module_names, texts, library_classes, future_classes;
    struct address_map member_offsets, method_names;
};

static inline bool cpython_since(const struct cpython *py, uint32_t major, uint32_t minor)
{
    return py->version >= PYTHON_VERSION(major, minor);
}

/** The pointer or size at `offset` in the structure at `address`; 0 if absent or unreadable. */
static inline uint64_t cpython_field(struct cpython *py, uint64_t address, int offset)
{
    return address && offset != LAYOUT_ABSENT ? target_pointer(py->target, address + offset) : 0;
}

/** As cpython_field(), for a narrower one. */
static inline uint32_t cpython_small_field(struct cpython *py, uint64_t address, int offset,
                                           size_t size)
{
    uint64_t value = 0;
    if (address && offset != LAYOUT_ABSENT)
        target_read_integer(py->target, address + offset, size, &value);
    return value;
}

/** As target_string(), in the interpreter's arena. */
static inline const char *cpython_string(struct cpython *py, uint64_t address, size_t limit)
{
    const char *text = target_string(py->target, address, limit);
    return text ? arena_strdup(py->arena, text) : NULL;
}
