/** Where gdbinit/pyframes is. */
#pragma once

#include "unwinder/support/error.h"

/** The script that belongs to this program: in its build tree, or in its installation. */
struct error *script_path_find(char **ret);

/** The gdb command that tells `script` its own folder. */
char *script_path_folder_command(const char *script);
/** A file of this installation, or of the build tree that the program is in; NULL if missing. */
char *script_path_find_part(const char *in_build, const char *from_program);
