/**
 * Confines a crash or a hang in the reading of one file, inside libdw or libelf, to that file. What
 * the libraries had allocated for it is then never touched again.
 */
#pragma once

#include <setjmp.h>

#include "unwinder/image/module.h"

enum guard_part {
    GUARD_FILE,  // a failure costs its symbols and its unwind tables
    GUARD_DEBUG, // a failure costs only its debug information
};

struct guard {
    sigjmp_buf jump;
    struct module *module;
    enum guard_part part;
    struct guard *outer;
};

/** Guard the rest of the function. It returns `failure` if the module is broken, or breaks. */
#define GUARD(guarded, which, failure)                                                             \
    if ((guarded)->is_broken[GUARD_FILE] || (guarded)->is_broken[which])                           \
        return failure;                                                                            \
    __attribute__((cleanup(guard_leave))) struct guard guard;                                      \
    guard_enter(&guard, guarded, which);                                                           \
    if (sigsetjmp(guard.jump, 0)) {                                                                \
        guard_fail(&guard);                                                                        \
        return failure;                                                                            \
    }

void guard_enter(struct guard *guard, struct module *module, enum guard_part part);
void guard_leave(const struct guard *guard);
void guard_fail(const struct guard *guard);
