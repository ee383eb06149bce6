/** The DWARF expressions that call-frame information uses. libdw parses but does not run them. */
#pragma once

#include <elfutils/libdw.h>

#include "unwinder/target/target.h"

struct expression_context {
    struct target *target;
    const struct registers *registers;
    uint64_t cfa;
};

/** `*is_value` says whether the result is the value itself, or the address of it. */
bool expression_evaluate(const struct expression_context *context, const Dwarf_Op *ops,
                         size_t count, uint64_t *ret, bool *is_value);
