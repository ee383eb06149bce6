/**
 * Code from LLVM's ORC JIT, which tells no debugger unless its host asks it to, as TVM does not.
 * Its unwind tables lie beside the code, and its table of exported symbols is in the heap.
 */
#pragma once

#include "unwinder/image/module.h"

/** A JIT object for the code at `address`, or NULL if no unwind table covers that. */
struct module *orc_module_at(struct target *target, uint64_t address);
