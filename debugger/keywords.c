#include "debugger/keywords.h"

#include <dwarf.h>
#include <string.h>

static const char *const keywords[] = {"alignof", "bitand", "bitor",  "compl",    "delete",
                                       "false",   "new",    "not_eq", "operator", "template",
                                       "this",    "true",   "typeid", "xor"};

bool keywords_include(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strcmp(name, keywords[i]) == 0)
            return true;
    return false;
}

const char *keywords_rename(struct arena *arena, const char *name)
{
    return keywords_include(name) ? arena_printf(arena, "%s$", name) : name;
}

void keywords_put_macros(struct buffer *out)
{
    static const uint8_t main_file[] = {DW_MACINFO_start_file, 0, 1, DW_MACINFO_end_file, 0};
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        buffer_putc(out, DW_MACINFO_define);
        buffer_putc(out, 0); // before the first line
        buffer_printf(out, "%s %s$", keywords[i], keywords[i]);
        buffer_putc(out, '\0');
    }
    buffer_append(out, main_file, sizeof(main_file));
}
