/** Where gdbinit/pyframes is. */
#pragma once

#include "unwinder/support/error.h"

/** The build tree's script for a program that is run from there, else the installed one. */
struct error *script_path_find(char **ret);
