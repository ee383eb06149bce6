/** Finding the caller of code that has no call-frame information. */
#pragma once

#include "unwinder/arch/arch.h"
#include "unwinder/image/cfi.h"

enum recovery {
    RECOVERY_FAILED,
    RECOVERY_DECODED,  // by following the code to its return
    RECOVERY_INFERRED, // from the frame pointer or the stack's contents: frames may be missing
};

/** Whichever way it is found, a call instruction precedes the return address. */
enum recovery recover_caller(struct modules *modules, const struct registers *frame,
                             struct registers *caller);
/**
 * Set the register that `row` takes the frame's CFA from, for a thread of which only sp and pc are
 * known. RECOVERY_DECODED means that the function's prologue, or the call to it, confirms the
 * value.
 */
enum recovery recover_frame_base(struct modules *modules, struct module *module,
                                 const struct cfi_row *row, struct registers *frame);
/** Set the link register for such a thread, if the code of its caller confirms the value. */
bool recover_link(struct modules *modules, struct module *module, const struct cfi_row *row,
                  struct registers *frame);
