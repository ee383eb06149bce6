#include "debugger/symfile/keywords.h"

#include <string.h>

#include "debugger/symfile/dwarf_writer.h"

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
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        dwarf_writer_macro(out, keywords[i], keywords_rename(&arena, keywords[i]));
    dwarf_writer_end_macros(out);
}
