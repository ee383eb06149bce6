/** str.isprintable(), which follows the Unicode version of each Python. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool printable_in(uint32_t python_version, uint32_t character);
