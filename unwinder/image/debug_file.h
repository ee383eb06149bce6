/** Separate debug files. */
#pragma once

#include "unwinder/image/module.h"

/** Find the module's by build id or debuglink, or else by debuginfod. NULL if there is none. */
Elf *debug_file_open(struct module *module);

/**
 * Let debug_file_open() ask the servers in DEBUGINFOD_URLS. That can be slow, so it must be off
 * while a target is held.
 */
void debug_file_allow_download(bool allowed);
bool debug_file_may_download(void);
