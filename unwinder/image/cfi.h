/** Call-frame information: the rules that lead from a frame to its caller. */
#pragma once

#include "unwinder/image/modules.h"

enum cfi_rule_kind {
    CFI_SAME,      // the caller has this frame's value
    CFI_UNDEFINED, // the caller's value is lost
    CFI_SAVED,     // it is stored at CFA + offset
    CFI_EXPRESSION,
    CFI_LINKED, // the return address is still in the link register
};

struct cfi_rule {
    enum cfi_rule_kind kind;
    int64_t offset;
    const Dwarf_Op *ops;
    size_t op_count;
};

struct cfi_row {
    uint64_t end; // of the addresses that it holds for
    bool is_signal;
    int cfa_register; // CFA = cfa_register + cfa.offset; if negative, cfa.ops gives it
    struct cfi_rule cfa;
    struct cfi_rule rules[REGISTER_COUNT];
};

bool cfi_row_in(struct module *module, uint64_t address, struct cfi_row *ret);
/** As cfi_row_in(), remembered. NULL if `module` is, or if no CFI covers `address`. */
const struct cfi_row *cfi_row_at(struct module *module, uint64_t address);
/** The extent of the function at `address`, by the module's index of its CFI. */
bool cfi_function_at(struct module *module, uint64_t address, uint64_t *start, uint64_t *size);

/** Find the frame's CFA and its caller's registers. Fails if the CFA cannot be found. */
bool cfi_step(struct target *target, const struct cfi_row *row, const struct registers *frame,
              uint64_t *cfa, struct registers *caller);
