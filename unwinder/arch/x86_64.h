/** The table for x86-64. */
#pragma once

#include "unwinder/arch/arch.h"

extern const struct arch x86_64_arch;
