/** Decoding the target's code. */
#pragma once

#include "unwinder/arch/arch.h"
#include "unwinder/target/target.h"

/** Whether `address` is in executable memory. */
bool instructions_are_at(const struct target *target, uint64_t address);

bool instructions_decode(struct target *target, uint64_t address, struct instruction *ret);
bool instructions_inspect(struct target *target, uint64_t address, struct operation *ret);
/** The call instruction that ends at `address`. */
bool instructions_call_before(struct target *target, uint64_t address, struct instruction *call);
bool instructions_follow_system_call(struct target *target, uint64_t address);
/** The entry of the global offset table that the call before `return_address` went through, or 0.
 */
uint64_t instructions_table_entry_of_call(struct target *target, uint64_t return_address);

/** What straight code has put in the registers. */
struct code_constants {
    struct registers values;
    struct registers loaded_from; // the address from which each was loaded
};

/** By the last few instructions before `address`. */
void instructions_constants_at(struct target *target, uint64_t address, struct code_constants *ret);
