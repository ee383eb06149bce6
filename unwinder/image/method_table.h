/** The PyMethodDef records of an extension, which name functions even in a stripped file. */
#pragma once

#include "unwinder/image/module.h"

/**
 * The name under which the module gives Python the function that starts at `entry`, in the module's
 * arena. NULL if it has none, or several.
 */
const char *method_table_name(struct module *module, uint64_t entry);
