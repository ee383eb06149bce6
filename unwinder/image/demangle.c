#include "unwinder/image/demangle.h"

#include <setjmp.h>
#include <string.h>

// libiberty's interface. It is declared here because conda-forge has the library without its
// header.
enum { DMGL_PARAMS = 1 << 0, DMGL_ANSI = 1 << 1, DMGL_TYPES = 1 << 4 };
typedef void demangle_callback(const char *text, size_t size, void *context);
int cplus_demangle_v3_callback(const char *name, int options, demangle_callback *add,
                               void *context);
int rust_demangle_callback(const char *name, int options, demangle_callback *add, void *context);

enum { MAX_DEMANGLED_SIZE = 16384 };

struct demangling {
    jmp_buf too_long;
    size_t size;
    char text[MAX_DEMANGLED_SIZE];
};

static void add_demangled(const char *text, size_t size, void *context)
{
    struct demangling *demangling = context;
    if (size > sizeof(demangling->text) - demangling->size)
        longjmp(demangling->too_long, 1);
    memcpy(demangling->text + demangling->size, text, size);
    demangling->size += size;
}

/** A short name can stand for a text of any length, so one that grows too long stays as it is. */
static const char *demangle(struct arena *arena, const char *name, int options)
{
    static struct demangling result;
    result.size = 0;
    if (setjmp(result.too_long))
        return arena_strdup(arena, name);
    // Rust's older names are valid C++ ones too, so it goes first.
    if (rust_demangle_callback(name, options, add_demangled, &result))
        return arena_copy(arena, result.text, result.size);
    result.size = 0;
    return cplus_demangle_v3_callback(name, options, add_demangled, &result)
               ? arena_copy(arena, result.text, result.size)
               : arena_strdup(arena, name);
}

const char *demangle_symbol(struct arena *arena, const char *name)
{
    static const char *const suffixes[] = {"@",         ".cold",  ".isra.",      ".constprop.",
                                           ".lto_priv", ".part.", ".localalias", ".llvm."};
    char *plain = arena_strdup(arena, name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *suffix = strstr(plain, suffixes[i]);
        if (suffix && suffix != plain)
            *suffix = '\0';
    }
    return demangle(arena, plain, DMGL_ANSI);
}

const char *demangle_type(struct arena *arena, const char *mangled)
{
    return demangle(arena, mangled, DMGL_TYPES | DMGL_PARAMS | DMGL_ANSI);
}
