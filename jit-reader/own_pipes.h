/**
 * `pipe` is a script's only way to keep what a command prints. The module stands in for the shell
 * of the two commands that wire.h names, so no process is started, and none can fail.
 */
#pragma once

#include <stdbool.h>

bool own_pipes_start(void);
