#include "unwinder/jit/numba_name.h"

#include <string.h>

#include "unwinder/jit/numba_word.h"
#include "unwinder/support/text.h"

static const char *const labels[] = {"", "cpython::", "cfunc::", "", "gufunc::"};

/** The first ABI tag is Numba's serial number for the function, which no C++ name has. */
static bool skip_tags(const char **mangled)
{
    AUTO_BUFFER struct buffer word = {0};
    if (!numba_word_skip(mangled, "B") || !numba_word_next(mangled, &word) || word.data[0] != 'v' ||
        word.size < 2 || strspn(word.data + 1, "0123456789") != word.size - 1)
        return false;
    while (numba_word_skip(mangled, "B"))
        if (!numba_word_next(mangled, &word))
            return false;
    return true;
}

bool numba_name_parse(struct arena *arena, const char *mangled, const char *main_module,
                      struct numba_name *ret)
{
    *ret = (struct numba_name){0};
    if (numba_word_skip(&mangled, "cfunc."))
        ret->wrapper = NUMBA_CFUNC_WRAPPER;
    while (numba_word_skip(&mangled, "__gufunc__.") || numba_word_skip(&mangled, "__ufunc__."))
        ret->wrapper = NUMBA_GUFUNC_WRAPPER;
    if (!numba_word_skip(&mangled, "_ZN"))
        return false;
    if (numba_word_skip(&mangled, "7cpython"))
        ret->wrapper = NUMBA_CPYTHON_WRAPPER;
    // Numba-CUDA's kernel is the function itself, under this namespace.
    numba_word_skip(&mangled, "6cudapy");

    const char *start = mangled;
    AUTO_BUFFER struct buffer word = {0};
    AUTO_BUFFER struct buffer path = {0};
    while (numba_word_next(&mangled, &word)) {
        buffer_puts(&path, path.size ? "." : "");
        numba_word_append_name(word.data, &path);
    }
    if (!path.size || !skip_tags(&mangled))
        return false;
    if (numba_word_skip(&mangled, "E"))
        numba_signature_parse(arena, mangled, &ret->signature);
    ret->body = arena_printf(arena, "_ZN%.*s", (int)strcspn(start, "."), start);
    ret->function = ret->path = arena_strdup(arena, path.data);
    ret->is_prange = strstr(ret->path, NUMBA_PRANGE_MARK);
    ret->in_main = text_starts_with(ret->path, "__main__.");
    if (ret->in_main && main_module) {
        AUTO_BUFFER struct buffer module = {0};
        text_append_escaped(&module, main_module);
        ret->function = arena_printf(arena, "%s%s", buffer_text(&module), strchr(ret->path, '.'));
    }
    ret->symbol = arena_printf(arena, "%s%s", labels[ret->wrapper], ret->function);
    return true;
}

void numba_name_adopt(struct arena *arena, struct numba_name *loop, const char *owner,
                      const char *main_module)
{
    struct numba_name name;
    bool is_known = owner && numba_name_parse(arena, owner, main_module, &name);
    loop->function = is_known ? name.function : "<prange loop>";
    loop->symbol = arena_printf(arena, "%s%s", is_known ? "prange::" : "", loop->function);
    loop->signature = is_known ? name.signature : (struct numba_signature){0};
}
