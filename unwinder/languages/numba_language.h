/** Numba's row in the table of languages. */
#pragma once

#include "unwinder/languages/language.h"

extern const struct language numba_language;
