/*
 * A name is a prefix for its layer, then its scopes, each as its length, its name and `_`, and then
 * its own name. In a `def`, a counter comes before that, unless it is 0. Each scope counts for
 * itself: a body takes a number, its wrapper the next, and a generator's code the one after.
 */
#include "unwinder/languages/cython_name.h"

#include <ctype.h>
#include <string.h>

#include "unwinder/image/method_table.h"
#include "unwinder/image/module_files.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"

enum { MAX_NAME_SIZE = 1024 };

static const char digits[] = "0123456789";
static const char def_prefix[] = "__pyx_pf_", wrapper_prefix[] = "__pyx_pw_",
                  lambda_prefix[] = "__pyx_lambda_funcdef_";

static bool skip(const char **text, const char *prefix)
{
    bool is_there = text_starts_with(*text, prefix);
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

/** A function with fused types is compiled for each choice of them, under a prefix that says which.
 */
static const char *without_fused_prefix(const char *name)
{
    if (skip(&name, "__pyx_fuse_"))
        while (isdigit((unsigned char)*name) || (*name == '_' && isdigit((unsigned char)name[1])))
            name++;
    return name;
}

/** The C function's name, without C++'s mangling or a compiler's suffix. Fails if it is not
 * Cython's.
 */
static bool identifier_of(const char *symbol, char ret[static MAX_NAME_SIZE])
{
    size_t size = strcspn(symbol, ".");
    if (skip(&symbol, "_ZL") || skip(&symbol, "_Z")) {
        char *end;
        size = strtoul(symbol, &end, 10);
        symbol = end;
    }
    if (size >= MAX_NAME_SIZE || !text_starts_with(symbol, "__pyx_") || memchr(symbol, 0, size))
        return false;
    *(char *)mempcpy(ret, symbol, size) = '\0';
    return true;
}

struct search {
    bool (*matches)(const char *identifier, const void *context);
    const void *context;
    char found[MAX_NAME_SIZE];
    uint64_t address; // of what was found
    bool is_ambiguous;
};

static void consider(const struct symbol *symbol, void *context)
{
    struct search *search = context;
    char identifier[MAX_NAME_SIZE];
    if (!identifier_of(symbol->name, identifier) ||
        !search->matches(without_fused_prefix(identifier), search->context))
        return;
    search->is_ambiguous |= *search->found && strcmp(search->found, identifier) != 0;
    memcpy(search->found, identifier, strlen(identifier) + 1);
    if (!strchr(symbol->name, '.'))
        search->address = symbol->address;
}

static bool search_functions(struct module *module, struct search *search)
{
    symbols_each_function(module, consider, search);
    return *search->found;
}

/** What follows the scope that `text` starts with, and its name's place. NULL if there is none. */
static const char *after_scope(const char *text, const char **name)
{
    if (!isdigit((unsigned char)*text))
        return NULL;
    size_t size = strtoul(text, (char **)name, 10);
    return size && size < strlen(*name) && (*name)[size] == '_' && (*name)[size + 1]
               ? *name + size + 1
               : NULL;
}

static bool is_wrapper_of(const char *identifier, const void *path)
{
    return skip(&identifier, wrapper_prefix) && strcmp(identifier, path) == 0;
}

/** The start of a name, "6kernel_4load_", and the rest of it, "data". */
struct doubtful_scope {
    const char *start, *rest;
};

static bool is_other_in_scope(const char *identifier, const void *context)
{
    const struct doubtful_scope *scope = context;
    const char *at = strstr(identifier, scope->start);
    return at && strcmp(at + strlen(scope->start), scope->rest) != 0;
}

/** Whether Cython or Python gave this name to a function. */
static bool is_special(const char *name)
{
    if (skip(&name, "lambda") || skip(&name, "genexpr"))
        return !name[strspn(name, digits)];
    return text_starts_with(name, "__pyx_") ||
           (strlen(name) > 4 && text_starts_with(name, "__") && text_ends_with(name, "__"));
}

/**
 * Whether the last part of a `def`'s name that has the form of a scope is one. `4load_data` is the
 * function `data` in the scope `load`, or else `load_data` with the counter 4.
 */
static bool is_scope(struct module *module, const char *path, const char *rest)
{
    const char *own_name = rest + strspn(rest, digits);
    if (!*own_name || is_special(own_name))
        return *own_name;
    struct search wrapper = {.matches = is_wrapper_of, .context = path};
    const char *known =
        search_functions(module, &wrapper) ? method_table_name(module, wrapper.address) : NULL;
    if (known)
        return strcmp(without_fused_prefix(known), without_fused_prefix(own_name)) == 0;
    // No two functions of a scope have the same counter.
    AUTO_FREE char *start = memory_printf("%.*s", (int)(rest - path), path);
    return search_functions(module,
                            &(struct search){.matches = is_other_in_scope,
                                             .context = &(struct doubtful_scope){start, rest}});
}

/** Append the scopes of `path`, each with a dot, and return the rest. */
static const char *read_scopes(struct module *module, const char *path, bool has_counter,
                               struct buffer *out)
{
    const char *part = path, *name, *next_name;
    for (const char *rest; (rest = after_scope(part, &name)); part = rest) {
        if (has_counter && part != path && !after_scope(rest, &next_name) &&
            !is_scope(module, path, rest))
            break;
        name = without_fused_prefix(name);
        if (name < rest)
            buffer_printf(out, "%.*s.", (int)(rest - 1 - name), name);
    }
    return part;
}

/** The wrappers of lambdas and of fused `cpdef`s have the C name of their function for their own.
 */
static const char *plain_name(struct module *module, const char *name)
{
    AUTO_BUFFER struct buffer scopes = {0};
    name = without_fused_prefix(name + strspn(name, digits));
    if (skip(&name, lambda_prefix) || skip(&name, "__pyx_f_"))
        return read_scopes(module, name, false, &scopes);
    return name;
}

static bool append_function(struct module *module, const char *path, bool has_counter,
                            struct buffer *out)
{
    const char *name = plain_name(module, read_scopes(module, path, has_counter, out));
    bool has_scope = out->size;
    buffer_puts(out, name);
    return has_scope && *name;
}

static bool append_def(struct module *module, const char *identifier, struct buffer *out)
{
    return append_function(module, without_fused_prefix(identifier) + strlen(def_prefix), true,
                           out);
}

static bool wraps_lambda(const char *identifier, const void *lambda)
{
    if (!text_starts_with(identifier, wrapper_prefix) || !text_ends_with(identifier, lambda))
        return false;
    char before = identifier[strlen(identifier) - strlen(lambda) - 1];
    return isdigit((unsigned char)before) || before == '_';
}

/** The name of a lambda in a function has no scopes. Its wrapper's has. */
static bool append_lambda(struct module *module, const char *path, struct buffer *out)
{
    if (isdigit((unsigned char)*path))
        return append_function(module, path, false, out);
    struct search search = {.matches = wraps_lambda, .context = path};
    if (!text_starts_with(path, "lambda"))
        return false;
    if (search_functions(module, &search) && !search.is_ambiguous)
        return append_def(module, search.found, out);
    buffer_puts(out, path);
    return true;
}

static bool is_numbered(const char *identifier, const void *start)
{
    return skip(&identifier, start) && !isdigit((unsigned char)*identifier);
}

/** A generator's code is named `generator`. The function that makes it is known by its counter. */
static bool append_generator(struct module *module, const char *path, struct buffer *out)
{
    const char *rest = read_scopes(module, path, false, out);
    long counter = strtol(rest, NULL, 10);
    if (!out->size || counter < 2 || !text_starts_with(rest + strspn(rest, digits), "generator"))
        return false;
    int size = (int)(rest - path);
    AUTO_FREE char *wrapper = memory_printf("%s%.*s%ld", wrapper_prefix, size, path, counter - 1);
    // With a precision of 0, a counter of 0 is left out.
    AUTO_FREE char *body = memory_printf("%s%.*s%.0ld", def_prefix, size, path, counter - 2);
    const char *const starts[] = {wrapper, body};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct search search = {.matches = is_numbered, .context = starts[i]};
        if (search_functions(module, &search) && !search.is_ambiguous) {
            buffer_puts(out,
                        plain_name(module, without_fused_prefix(search.found) + strlen(starts[i])));
            return true;
        }
    }
    buffer_puts(out, "<generator>");
    return true;
}

static bool append_name(struct module *module, const char *name, enum cython_layer *layer,
                        struct buffer *out)
{
    *layer = CYTHON_DEF;
    if (text_starts_with(name, def_prefix))
        return append_def(module, name, out);
    if (skip(&name, lambda_prefix))
        return append_lambda(module, name, out);
    if (skip(&name, "__pyx_gb_"))
        return append_generator(module, name, out);
    *layer = CYTHON_WRAPPER;
    if (skip(&name, wrapper_prefix))
        return append_function(module, name, true, out);
    *layer = CYTHON_CDEF;
    if (skip(&name, "__pyx_f_"))
        return append_function(module, name, false, out);
    *layer = CYTHON_GETTER;
    if (skip(&name, "__pyx_getprop_") && append_function(module, name, false, out)) {
        buffer_puts(out, ".__get__");
        return true;
    }
    *layer = CYTHON_MODULE;
    if (!skip(&name, "__pyx_pymod_exec_"))
        return false;
    buffer_printf(out, "%s.<module>", name);
    return true;
}

bool cython_name_parse(struct module *module, const char *symbol, struct cython_name *ret)
{
    char identifier[MAX_NAME_SIZE];
    AUTO_BUFFER struct buffer name = {0};
    if (!identifier_of(symbol, identifier) ||
        !append_name(module, without_fused_prefix(identifier), &ret->layer, &name))
        return false;
    // Cython's own code for memory views, and its conversions, are compiled as the user's are.
    if (text_matches_any(name.data, "View_dot_MemoryView.* cfunc_dot_to_py.*"))
        return false;
    // This adapts a method to the signature that it has in a base class.
    char *adapter = strstr(name.data, "__pyx_wrap_");
    if (adapter) {
        *adapter = '\0';
        ret->layer = CYTHON_WRAPPER;
    }
    ret->function = arena_strdup(module->arena, name.data);
    ret->c_function = arena_strdup(module->arena, identifier);
    ret->is_outlined = strstr(symbol, ".part.") || strstr(symbol, "._omp_fn.");
    return true;
}

bool cython_name_is_in(struct module *module)
{
    // The first test spares a search of the constants of every large library.
    if (!symbols_imports(module, "PyTraceBack_Here"))
        return false;
    MODULE_READING(module, MODULE_FILE, false);
    return module_has_constant(module_elf(module), "cython_runtime");
}

bool cython_name_of_entry(struct module *module, uint64_t entry, struct cython_name *ret)
{
    // Cython's own generators, functions and memory views have methods of these names.
    static const char own_methods[] = "send throw close asend athrow aclose __await__ __aiter__ "
                                      "__anext__ __reduce__ __reduce_ex__ __set_name__ copy "
                                      "copy_fortran is_c_contig is_f_contig";
    const char *name = method_table_name(module, entry);
    if (!name || text_matches_any(name, own_methods))
        return false;
    name = plain_name(module, name);
    *ret = (struct cython_name){.function = *name ? name : NULL, .layer = CYTHON_WRAPPER};
    return ret->function;
}
