/** Cython's functions among native frames. */
#pragma once

#include "unwinder/languages/language.h"

extern const struct language cython_language;
