/** The unwind rules that splice Python frames into the stacks of one stop. */
#pragma once

#include <stddef.h>

#include "jit-reader/interface.h"
#include "jit-reader/wire.h"

/** Replace them all. */
void unwind_rules_set(const void *rules, size_t size);
/** One more, until they are next set. It is used only if none of those fits. */
void unwind_rules_set_spare(const void *rule, size_t size);
bool unwind_rules_are_set(void);
const struct wire_rule *unwind_rules_find(uint64_t pc, uint64_t sp);
/** Whether the frame is still the one that the unwind rule was made for. */
bool unwind_rules_still_holds(const struct wire_rule *rule, reader_read_memory *read_memory);
/**
 * Call when a virtual frame has become a thread's innermost. MI's -exec-return runs no hook, and
 * so can pop a frame into a virtual one. This gives the thread the pc that was meant.
 */
void unwind_rules_mend_return(const struct wire_rule *rule, uint64_t pc_offset);
