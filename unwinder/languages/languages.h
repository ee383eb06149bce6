/** The languages that are recognised among native frames. */
#pragma once

#include "unwinder/languages/language.h"

/** NULL ends the list. */
extern const struct language *const languages[];
