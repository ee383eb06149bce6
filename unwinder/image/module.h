/** One ELF image in a target: a mapped file, or an object that a JIT registered. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "unwinder/target/elf_headers.h"
#include "unwinder/target/target.h"

struct module {
    struct target *target;
    const char *path; // NULL for a JIT object, or where a core does not say
    const struct mapping *first_mapping;
    uint64_t start, end;
    uint64_t bias; // added to the image's addresses
    VECTOR(struct elf_segment) segments;
    struct jit_object *jit;

    // Each is opened when first asked for.
    bool tried_elf, tried_cfi;
    int debug_search_effort;
    const char *soname, *debug_path;
    bool is_broken[2]; // by enum guard_part
    Elf *elf, *debug_elf, *dwarf_source;
    Dwarf *dwarf;
    Dwarf_CFI *cfi;
    void *image; // behind `elf`, if that was copied from memory
    size_t image_size;
};

/** The image that starts at `first`, or NULL if that is not the start of a loaded ELF file. */
struct module *module_create(struct target *target, const struct mapping *first);

/** Whether the file is at hand, so that module_elf() need not copy it from the target. */
bool module_has_file(struct module *module);

/** Say once that a part of the file or, with `in_debug_file`, of its debug information cannot be
 * read. */
void module_warn_damaged(struct module *module, bool in_debug_file, const char *part);

/** The file's name without its folder, or "". */
const char *module_name(const struct module *module);
/** The first section of that name, or NULL. */
Elf_Scn *module_find_section(Elf *elf, const char *name);
/** Whether the file has this text among its constants. `elf` may be NULL. */
bool module_has_constant(Elf *elf, const char *text);
