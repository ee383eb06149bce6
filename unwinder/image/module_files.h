/** A module's file and its debug file, as libelf and libdw see them. Each is opened on demand. */
#pragma once

#include "unwinder/image/module.h"
#include "unwinder/support/cursor.h"

/** Each of these may be NULL. */
Elf *module_elf(struct module *module);
Elf *module_debug_elf(struct module *module);
Dwarf *module_dwarf(struct module *module);
Dwarf_CFI *module_cfi(struct module *module);

bool module_has_section_type(struct module *module, GElf_Word type);
void module_close(struct module *module);

/** The file's bytes from an address in the image to the end of their segment; may be empty. */
struct cursor module_file_bytes(struct module *module, uint64_t address);
