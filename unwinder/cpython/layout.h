/** Where each version of CPython keeps the fields of fields.def. */
#pragma once

#include "unwinder/target/target.h"

#define PYTHON_VERSION(major, minor) ((major) << 24 | (minor) << 16)

enum { LAYOUT_ABSENT = -1 };

struct offsets {
#define FIELD(name, where, debug_offset) int name;
#include "unwinder/cpython/fields.def"
#undef FIELD
};

/**
 * Fill in the offsets for `version`, spelt as PY_VERSION_HEX. Unless `debug_offsets` is 0, the
 * target's own _Py_DebugOffsets there overrides the table. Fails for an unknown version.
 */
bool layout_find(struct target *target, uint32_t version, bool free_threaded,
                 uint64_t debug_offsets, struct offsets *ret);
/** The versions that layout_find() knows, for a message. */
const char *layout_known_versions(struct arena *arena);
