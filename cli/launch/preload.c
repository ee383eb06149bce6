#include "cli/launch/preload.h"

#include <stdlib.h>
#include <string.h>

#include "cli/launch/script_path.h"
#include "guard/record.h"
#include "unwinder/support/text.h"

#ifndef MODULES_FROM_PROGRAM
#define MODULES_FROM_PROGRAM "../lib/pyframes"
#endif

/** The name of an allocator that is preloaded already, or NULL. */
static const char *other_allocator(void)
{
    static const char *const names[] = {"jemalloc", "tcmalloc", "mimalloc", "tbbmalloc",
                                        "snmalloc", "libhoard", "libasan",  "clang_rt.",
                                        "libtsan",  "liblsan"};
    const char *preloaded = getenv("LD_PRELOAD");
    for (size_t i = 0; preloaded && i < COUNT_OF(names); i++)
        if (strstr(preloaded, names[i]))
            return names[i];
    return NULL;
}

static const char *in_front(struct arena *arena, const char *name, const char *first)
{
    const char *rest = getenv(name);
    return arena_printf(arena, "%s=%s%s%s", name, first, rest && *rest ? ":" : "",
                        rest ? rest : "");
}

static struct error *list_settings(struct arena *arena, const char *placement, struct strings *ret)
{
    if (other_allocator())
        return error_advise(error_create("the guard cannot work beside %s, which is in LD_PRELOAD",
                                         other_allocator()),
                            "take it out of LD_PRELOAD for this run");
    AUTO_FREE char *library =
        script_path_find_part("guard/" GUARD_LIBRARY, MODULES_FROM_PROGRAM "/guard/" GUARD_LIBRARY);
    AUTO_FREE char *hook =
        script_path_find_part("guard/built/python", MODULES_FROM_PROGRAM "/guard/python");
    if (!library || !hook)
        return error_advise(error_create("%s, or the folder beside it, is missing", GUARD_LIBRARY),
                            "install pyframes again, and keep its folders together");
    bool has_blank = strchr(library, ' ');
    if (strpbrk(library, has_blank ? ":;\n" : ":\n") || strpbrk(hook, ":\n"))
        return error_advise(error_create("the loader would split the name %s", library),
                            "move the installation");
    // A blank ends a name in LD_PRELOAD, but not in a search path.
    *vector_push(arena, ret) = in_front(arena, "LD_PRELOAD", has_blank ? GUARD_LIBRARY : library);
    if (has_blank)
        *vector_push(arena, ret) = in_front(
            arena, "LD_LIBRARY_PATH", arena_copy(arena, library, text_basename(library) - library));
    *vector_push(arena, ret) = in_front(arena, "PYTHONPATH", hook);
    *vector_push(arena, ret) = arena_printf(arena, GUARD_PLACEMENT_VARIABLE "=%s", placement);
    return NULL;
}

struct error *preload_guard(const char *placement)
{
    static struct arena arena;
    struct strings settings = {0};
    struct error *error = list_settings(&arena, placement, &settings);
    vector_each (setting, &settings)
        putenv((char *)*setting);
    return error;
}

struct error *preload_commands(struct arena *arena, const char *placement, struct strings *ret)
{
    struct error *error = list_settings(arena, placement, ret);
    vector_each (setting, ret)
        *setting = arena_printf(arena, "set environment %s", *setting);
    return error;
}
