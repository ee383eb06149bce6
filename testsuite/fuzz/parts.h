/** The parts of the fuzzer that have files of their own. */
#pragma once

#include "unwinder/support/cursor.h"
#include "unwinder/target/target.h"

/** The input says which words to damage in the core that FUZZ_CORE names. */
void fuzz_memory(struct cursor input);

/** The input is what the module receives from its worker. */
void fuzz_wire(struct cursor input);

/** Make every kind of report of the target, and destroy it. */
void fuzz_report(struct target *target, int gpu_dump);
