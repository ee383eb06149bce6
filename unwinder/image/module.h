/** One ELF image in a target: a mapped file, or an object that a JIT registered. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "unwinder/support/quarantine.h"
#include "unwinder/target/elf_headers.h"
#include "unwinder/target/target.h"

enum module_part {
    MODULE_FILE,  // without it, a module has no symbols and no unwind tables
    MODULE_DEBUG, // its debug information
};

struct module {
    struct target *target;
    struct arena *arena; // owns it, and all that is learnt of it
    const char *path;    // NULL for a JIT object, or where a core does not say
    uint64_t key;        // a hash of its path or its contents
    uint64_t start, end;
    uint64_t bias; // added to the image's addresses
    VECTOR(struct elf_segment) segments;
    struct jit_object *jit;
    struct strings warnings; // they hold for as long as it lasts

    // Each is found when first asked for.
    bool tried_file, tried_elf, tried_cfi;
    int debug_search_effort;
    struct mapped_file file; // once tried; the descriptor is the module's own
    struct timespec file_change_time;
    const char *soname, *debug_path;
    Elf *elf, *debug_elf, *dwarf_source;
    Dwarf *dwarf;
    Dwarf_CFI *cfi;
    void *image; // behind `elf`, if that was copied from memory
    size_t image_size;
    struct address_map unwind_rows; // by pc
    struct address_map positions;   // what lines_at() has found, by address
    struct symbol_table *symbol_tables[3];
    struct {
        bool was_sought, may_be_nameless;
        uint64_t address; // 0 if it has no symbol
    } jit_descriptor;
};

/** The image that starts at `first`, or NULL if that is not the start of a loaded ELF file. */
struct module *module_create(struct target *target, struct arena *arena,
                             const struct mapping *first);

/** Whether that part may be read. If it is in quarantine, this warns. */
bool module_is_sound(struct module *module, enum module_part part);

/** For a function that hands that part to libdw or libelf. It returns `failure` if it must not. */
#define MODULE_READING(module, part, failure)                                                      \
    if (!module_is_sound(module, part))                                                            \
        return failure;                                                                            \
    __attribute__((cleanup(quarantine_leave))) struct quarantine_scope scope;                      \
    quarantine_enter(&scope, (module)->key + (part), &(module)->debug_path)

/** As target_warn(), for what will be as true at the next stop. */
void module_warn(struct module *module, const char *format, ...) PRINTF_LIKE(2);

/** Whether its file has been written, renamed or deleted since it was opened. */
bool module_file_has_changed(const struct module *module);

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
