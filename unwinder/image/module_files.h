/** A module's file and its debug file, as libelf and libdw see them. Each is opened on demand. */
#pragma once

#include "unwinder/image/module.h"

/** Each of these may be NULL. */
Elf *module_elf(struct module *module);
Elf *module_debug_elf(struct module *module);
Dwarf *module_dwarf(struct module *module);
Dwarf_CFI *module_cfi(struct module *module);

bool module_has_section_type(struct module *module, GElf_Word type);
void module_close(struct module *module);
