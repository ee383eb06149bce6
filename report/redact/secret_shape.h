/** Secrets that are known by their own text, whatever name they have. */
#pragma once

#include <stddef.h>

/** The length of the private key, token or JWT that `text` starts with; 0 if there is none. */
size_t secret_shape_match(const char *text);
