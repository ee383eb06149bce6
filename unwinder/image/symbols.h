/** ELF symbols. */
#pragma once

#include "unwinder/image/module.h"

struct symbol {
    const char *name;
    uint64_t address, size; // in the target
    bool is_weak;
};

/** Look a name up among those that the module exports. */
bool symbols_find_exported(struct module *module, const char *name, struct symbol *ret);
/** As symbols_find_exported(), and then in its full symbol table. */
bool symbols_find(struct module *module, const char *name, struct symbol *ret);
/** Whether the module needs the symbol from another. */
bool symbols_imports(struct module *module, const char *name);

/** The function whose extent holds `address`: never a mere neighbour. Uses the debug file. */
bool symbols_at(struct module *module, uint64_t address, struct symbol *ret);
/** The variable whose extent holds `address`. */
bool symbols_variable_holding(struct module *module, uint64_t address, struct symbol *ret);
/** The variable that starts at `address`. */
bool symbols_variable_at(struct module *module, uint64_t address, struct symbol *ret);

/** Call `visit` for each function in the module's own table or else, once open, its debug file's.
 */
void symbols_each_function(struct module *module, void (*visit)(const struct symbol *, void *),
                           void *context);
/** The same for each variable, in the fullest table that it has. */
void symbols_each_variable(struct module *module, void (*visit)(const struct symbol *, void *),
                           void *context);
