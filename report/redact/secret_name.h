/** Which names suggest a secret. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/** Judges whole words, however they are joined: `apiKey` and `HF_TOKEN` do, `tokenizer` does not.
 */
bool secret_name_matches(const char *name, size_t length);
