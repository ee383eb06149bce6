/** The files of a core that has no NT_FILE note, as from a kernel before 3.7, by the loader's list.
 */
#pragma once

#include "unwinder/target/core_notes.h"

/** Give paths and offsets to the mappings of the program and of its libraries. */
void core_libraries_name_mappings(struct target *target, const struct core_notes *notes);
