#include "unwinder/languages/cython_variables.h"

#include <dwarf.h>
#include <inttypes.h>
#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr/float_text.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/image/lines.h"
#include "unwinder/image/parameters.h"
#include "unwinder/languages/cython_name.h"
#include "unwinder/support/text.h"

#define VARIABLE_PREFIX "__pyx_v_"

enum { MAX_ENTRIES = 4096 };

struct reader {
    struct cpython *py;
    const struct native_frame *frame;
    uint64_t base;
    struct compiled_scope *scope;
};

static bool is_object(Dwarf_Die type)
{
    const char *tag = dwarf_tag(&type) == DW_TAG_pointer_type && parameters_take_type(&type)
                          ? dwarf_diename(&type)
                          : NULL;
    return tag && text_matches_any(tag, "_object _typeobject __pyx_obj_* tagPyArrayObject*");
}

/** NULL for a type that has no literal. */
static const char *number_of(struct arena *arena, Dwarf_Die *type, uint64_t bits)
{
    Dwarf_Attribute attribute;
    Dwarf_Word encoding = 0;
    int size = dwarf_bytesize(type), unused = 64 - 8 * size;
    dwarf_formudata(dwarf_attr(type, DW_AT_encoding, &attribute), &encoding);
    if (size < 1 || size > 8)
        return NULL;
    if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
        return arena_printf(arena, "%" PRId64, (int64_t)(bits << unused) >> unused);
    if (encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char)
        return arena_printf(arena, "%" PRIu64, bits << unused >> unused);
    AUTO_BUFFER struct buffer text = {0};
    if (encoding == DW_ATE_float && size >= 4)
        float_text_append(
            float_text_decode(bits << unused >> unused, float_text_format(size, false)),
            FLOAT_DOUBLE, &text);
    return text.size ? arena_strdup(arena, text.data) : NULL;
}

/** `value` is the variable's own with `is_value`, and else its address; or NULL if neither is
 * known. */
static void add(struct reader *reader, Dwarf_Die *die, const uint64_t *value, bool is_value)
{
    struct cpython *py = reader->py;
    struct variable variable = {
        .name = arena_strdup(py->arena, dwarf_diename(die) + strlen(VARIABLE_PREFIX)),
        .is_argument = dwarf_tag(die) == DW_TAG_formal_parameter,
        .text = "<optimized out>"};
    Dwarf_Die type = *die;
    uint64_t bits = value ? *value : 0;
    if (value && parameters_take_type(&type) &&
        (is_value || target_read_integer(py->target, *value, 8, &bits))) {
        variable.object =
            is_object(type) && object_type_of(py, bits) && object_is_alive(py, bits) ? bits : 0;
        const char *number =
            dwarf_tag(&type) == DW_TAG_base_type ? number_of(py->arena, &type, bits) : NULL;
        variable.text = is_object(type) ? NULL : number ? number : "<a value of C's>";
    }
    *vector_push(py->arena, &reader->scope->variables.list) = variable;
}

/** A closure or a generator keeps its variables in a struct. */
static void add_members(struct reader *reader, Dwarf_Die type, uint64_t address)
{
    Dwarf_Die member;
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    // NOLINTNEXTLINE(misc-redundant-expression): each call takes the next type
    bool has_entry = parameters_take_type(&type) && parameters_take_type(&type) &&
                     dwarf_child(&type, &member) == 0;
    for (int i = 0; has_entry && i < MAX_ENTRIES;
         i++, has_entry = dwarf_siblingof(&member, &member) == 0)
        if (dwarf_diename(&member) && text_starts_with(dwarf_diename(&member), VARIABLE_PREFIX) &&
            dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &offset) ==
                0)
            add(reader, &member, address ? &(uint64_t){address + offset} : NULL, false);
}

static void add_all(struct reader *reader, Dwarf_Die *function)
{
    Dwarf_Die die;
    bool has_entry = dwarf_child(function, &die) == 0;
    for (int i = 0; has_entry && i < MAX_ENTRIES;
         i++, has_entry = dwarf_siblingof(&die, &die) == 0) {
        const char *name = dwarf_diename(&die);
        uint64_t value;
        bool is_value = false, is_closure = name && strcmp(name, "__pyx_cur_scope") == 0;
        // An inlined function's variables are in a block of their own.
        if (dwarf_tag(&die) == DW_TAG_lexical_block &&
            dwarf_hasattr(function, DW_AT_abstract_origin) &&
            dwarf_tag(function) != DW_TAG_lexical_block)
            add_all(reader, &die);
        if (!name || !(is_closure || text_starts_with(name, VARIABLE_PREFIX)))
            continue;
        bool is_known = parameters_evaluate(reader->frame, &die, DW_AT_location, reader->base,
                                            &value, &is_value);
        if (is_closure)
            add_members(reader, die,
                        !is_known  ? 0
                        : is_value ? value
                                   : target_pointer(reader->py->target, value));
        else
            add(reader, &die, is_known ? &value : NULL, is_value);
    }
}

/** The module's name is the longest start of the function's that has been imported. */
static uint64_t globals_of(struct cpython *py, const char *function)
{
    uint64_t globals = 0;
    char *name = arena_strdup(py->arena, function);
    for (char *dot; !globals && (dot = strrchr(name, '.'));) {
        *dot = '\0';
        globals = threads_module_globals(py, name);
    }
    return globals;
}

const struct python_frame *cython_variables_read(struct cpython *py,
                                                 const struct native_frame *frame,
                                                 const char *function, int earlier)
{
    struct function_scopes scopes;
    lines_scopes_at(frame->module, frame->instruction, &scopes);
    struct compiled_scope *names = arena_alloc(py->arena, sizeof(*names));
    names->globals = globals_of(py, function);
    names->builtins = threads_module_globals(py, "builtins");
    MODULE_READING(frame->module, MODULE_DEBUG, NULL);
    struct reader reader = {py, frame, 0, names};
    bool is_value;
    if (!scopes.count)
        return NULL;
    if (!parameters_evaluate(frame, scopes.functions, DW_AT_frame_base, 0, &reader.base, &is_value))
        reader.base = 0;
    for (size_t i = scopes.count; i--;) {
        const char *symbol = dwarf_diename(&scopes.functions[i]);
        struct cython_name name;
        if (!symbol || !cython_name_parse(frame->module, symbol, &name) ||
            strcmp(name.function, function) != 0 || earlier--)
            continue;
        add_all(&reader, &scopes.functions[i]);
        break;
    }
    const struct code code = {.name = function,
                              .qualified_name = function,
                              .file = "",
                              .flags = CODE_OPTIMIZED,
                              .is_stub = true};
    const struct python_frame made = {.address = frame->cfa,
                                      .code = arena_copy(py->arena, &code, sizeof(code)),
                                      .compiled = names};
    return arena_copy(py->arena, &made, sizeof(made));
}
