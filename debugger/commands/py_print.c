#include "debugger/commands/py_print.h"

#include <inttypes.h>
#include <string.h>

#include "debugger/commands/py_commands.h"
#include "unwinder/cpython/eval/eval.h"
#include "unwinder/cpython/eval/numbers.h"
#include "unwinder/cpython/eval/text.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"

/** A number before an attribute or a subscript, or alone, may be an object's address. */
static uint64_t address_in(struct cpython *py, const struct node *root)
{
    uint64_t number = root->kind == NODE_CONSTANT && root->constant.kind == EVAL_INT
                          ? numbers_clamp(&root->constant)
                          : 0;
    return number && (text_starts_with(root->text, "0x") || object_type_of(py, number)) ? number
                                                                                        : 0;
}

/** The object that a path starts from, or 0. */
static uint64_t find_root(const struct py_print *print, const struct node *root, const char **scope)
{
    *scope = "object";
    if (root->kind != NODE_NAME || !print->frame)
        return address_in(print->py, root);
    if (frame_scope(print->frame))
        return variables_lookup(print->py, frame_scope(print->frame), root->text, scope);
    *scope = "argument";
    vector_each (argument, &print->frame->arguments)
        if (strcmp(argument->name, root->text) == 0)
            return argument->object;
    return 0;
}

static void put_expression(const struct py_print *print, struct buffer *out)
{
    buffer_putc(out, '\'');
    text_append_escaped(out, print->expression);
    buffer_putc(out, '\'');
}

/** `root` may be 0. Fails, having written nothing, if C is to be asked about a name instead. */
static bool put_value(const struct py_print *print, const char *scope, uint64_t root,
                      struct node *tree, struct buffer *out)
{
    struct evaluator ev = {.py = print->py, .arena = print->arena};
    if (root && strcmp(scope, "object") == 0 && !object_type_of(ev.py, root))
        eval_raise(&ev, "", "there is no Python object at %#" PRIx64, root);
    AUTO_BUFFER struct buffer text = {0};
    struct eval_value value = {.object = root};
    // Even a damaged object has a text.
    if (!root || tree != parser_root(tree))
        value = eval_tree(&ev,
                          &(struct eval_scope){print->frame ? frame_scope(print->frame) : NULL,
                                               root ? parser_root(tree) : NULL, root, true},
                          tree);
    if (!ev.error && object_is(ev.py, value.object, OBJECT_BUILTIN))
        py_commands_callable(ev.py, value.object, &text);
    else if (!ev.error)
        eval_text_append(&ev, &value, &repr_whole, &text);
    bool is_for_c =
        !root && print->is_in_c && ev.error && text_starts_with(ev.error->message, "NameError");
    if (!is_for_c) {
        if (!ev.error)
            buffer_printf(out, "%s ", scope);
        put_expression(print, out);
        buffer_puts(out, ev.error ? " cannot be shown: " : " = ");
        text_append_escaped(out, ev.error ? ev.error->message : buffer_text(&text));
        buffer_puts(out, !ev.error && strcmp(scope, "argument") == 0 ? " (as Python passed it)\n"
                                                                     : "\n");
    }
    error_destroy(ev.error);
    return !is_for_c;
}

static void put_absence(const struct py_print *print, struct buffer *out)
{
    put_expression(print, out);
    buffer_puts(out, " not found\n");
    if (print->frame && !frame_scope(print->frame))
        py_commands_limit(print->frame, out);
}

static bool put_python_value(const struct py_print *print, bool may_be_builtin, struct buffer *out)
{
    struct parsed parsed = parser_parse(print->arena, print->expression, PARSE_EXPRESSION);
    if (!parsed.tree && !parsed.may_be_c) {
        put_expression(print, out);
        buffer_printf(out, " cannot be shown: %s\n", parsed.problem);
    }
    if (!parsed.tree)
        return !parsed.may_be_c;
    const struct node *start = parser_root(parsed.tree);
    const char *scope;
    uint64_t root = find_root(print, start, &scope);
    if (root)
        return (may_be_builtin || strcmp(scope, "builtin") != 0) &&
               put_value(print, scope, root, parsed.tree, out);
    const struct python_frame *frame = print->frame ? frame_scope(print->frame) : NULL;
    if (start->kind == NODE_NAME && frame && variables_text(frame, start->text))
        return put_value(print, "local", 0, parsed.tree, out);
    if (start->kind != NODE_NAME)
        return put_value(print, "value", 0, parsed.tree, out);
    // In a Python frame, a name is never one of C's.
    if (!print->is_in_c && print->frame && frame_scope(print->frame))
        put_absence(print, out);
    return !print->is_in_c && print->frame && frame_scope(print->frame);
}

bool py_print_as_python(const struct py_print *print, struct buffer *out)
{
    return put_python_value(print, !print->is_in_c, out);
}

const char *py_print_root(const struct py_print *print)
{
    struct node *tree = parser_parse(print->arena, print->expression, PARSE_EXPRESSION).tree;
    return tree && parser_root(tree)->kind == NODE_NAME ? parser_root(tree)->text : NULL;
}

void py_print_as_c(const struct py_print *print, struct buffer *out)
{
    bool is_path = py_print_root(print);
    // `list[0]` is Python if `list` is an object, and `args[0]` is C if `args` is none.
    if (is_path && object_type_of(print->py, print->root_address))
        put_value(print, "object", print->root_address,
                  parser_parse(print->arena, print->expression, PARSE_EXPRESSION).tree, out);
    // C may have the name of a built-in for something else, such as the function abs().
    else if (is_path && !object_type_of(print->py, print->whole_address) &&
             put_python_value(print, true, out))
        return;
    else if (print->whole_address)
        put_value(print, "object", print->whole_address, &(struct node){0}, out);
    else
        put_absence(print, out);
}
