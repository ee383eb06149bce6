/** The table for AArch64. */
#pragma once

#include "unwinder/arch/arch.h"

extern const struct arch aarch64_arch;
