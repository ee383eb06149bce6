#include "debugger/control/breakpoints/dprintf.h"

#include <string.h>

#include "debugger/control/breakpoints/notices.h"
#include "debugger/trampoline/traced_thread.h"
#include "unwinder/cpython/eval/items.h"
#include "unwinder/cpython/eval/lexer.h"
#include "unwinder/cpython/eval/numbers.h"
#include "unwinder/cpython/eval/text.h"
#include "unwinder/support/text.h"

/** Gives what follows the format. */
static const char *read_format(const char *command, struct buffer *format)
{
    const char *quote = strchr(command, '"');
    return quote ? request_unquote(quote, format) : "";
}

/** Gives NULL at the end, and for a text that is not Python's. */
static const struct node *next_argument(struct arena *arena, const char **rest)
{
    struct token comma = lexer_next(*rest);
    struct parsed parsed =
        lexer_is(comma, ",") ? parser_parse(arena, comma.end, PARSE_ARGUMENT) : (struct parsed){0};
    *rest = parsed.tree ? parsed.end : *rest;
    return parsed.tree;
}

bool dprintf_is_python(const struct listed *listed)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer format = {0};
    const char *rest = listed->command && text_starts_with(listed->type, "dprintf")
                           ? read_format(listed->command, &format)
                           : "";
    bool has_name = stand_ins_add_condition(&arena, &(struct stand_ins){0}, rest);
    while (next_argument(&arena, &rest))
        continue;
    return has_name && lexer_next(rest).kind == TOKEN_END;
}

/** As str() has it, with control characters escaped. */
static const char *text_of(struct evaluator *ev, const struct eval_value *value)
{
    AUTO_BUFFER struct buffer raw = {0};
    AUTO_BUFFER struct buffer shown = {0};
    if (value->kind != EVAL_STR)
        eval_text_append(ev, value, &repr_variable, &raw);
    for (int64_t i = 0;
         value->kind == EVAL_STR && i < value->items.count && raw.size < repr_whole.length; i++)
        text_append_utf8(&raw, items_character(ev, value, i) ?: 0xfffd);
    text_append_escaped(&shown, buffer_text(&raw));
    return arena_printf(ev->arena, "%s%s", buffer_text(&shown),
                        raw.size >= repr_whole.length ? "..." : "");
}

/** `start` is a conversion's `%`, its flags, its width and its precision. */
static void convert(struct evaluator *ev, const char *start, char letter, struct eval_value value,
                    struct buffer *out)
{
    struct eval_value number = letter == 's' ? value : items_unbox(ev, value);
    mpz_t room;
    AUTO_FREE char *digits = NULL;
    if (ev->error)
        return;
    if (letter == 's')
        buffer_printf(out, arena_printf(ev->arena, "%ss", start), text_of(ev, &value));
    else if (strchr("diuxXo", letter) && eval_is_integer(&number) &&
             gmp_asprintf(&digits,
                          arena_printf(ev->arena, "%sZ%c", start, letter == 'u' ? 'd' : letter),
                          eval_as_integer(&number, room)) >= 0)
        buffer_puts(out, digits);
    else if (strchr("eEfFgG", letter) && eval_is_number(&number) && number.kind != EVAL_COMPLEX)
        buffer_printf(out, arena_printf(ev->arena, "%s%c", start, letter),
                      numbers_as_double(ev, &number));
    else
        eval_raise(ev, "TypeError", "%%%c cannot print a %s", letter, eval_type_name(ev, &value));
}

void dprintf_run(struct control *control, const char *command, const struct python_frame *frame)
{
    struct arena *arena = &control->inferior.arena;
    AUTO_BUFFER struct buffer format = {0};
    AUTO_BUFFER struct buffer out = {0};
    const char *rest = read_format(command, &format);
    for (const char *at = buffer_text(&format); *at; at++) {
        if (*at != '%' || *++at == '%' || !*at) {
            buffer_putc(&out, *(at -= !*at));
            continue;
        }
        size_t size = strspn(at, "-+ #0");
        size += MIN(strspn(at + size, "0123456789"), 3);
        size += at[size] == '.' ? 1 + MIN(strspn(at + size + 1, "0123456789"), 3) : 0;
        const char *start = arena_copy(arena, at - 1, size + 1);
        at += size + strspn(at + size, "hlzL");
        struct evaluator ev = {.py = &control->inferior.py, .arena = arena};
        const struct node *tree = *at ? next_argument(arena, &rest) : NULL;
        if (tree)
            convert(&ev, start, *at, eval_tree(&ev, &(struct eval_scope){.frame = frame}, tree),
                    &out);
        if (!tree || ev.error) {
            buffer_puts(&out, "<error: ");
            text_append_escaped(&out, tree ? ev.error->message
                                           : "the format and the arguments do not match");
            buffer_putc(&out, '>');
        }
        error_destroy(ev.error);
        at -= !*at;
    }
    notices_print(control, buffer_text(&out));
}

void dprintf_answer_logpoint(struct control *control, const struct python_frame *frame)
{
    enum { MAX_SIZE = 512 };
    struct inferior *inferior = &control->inferior;
    struct evaluator ev = {.py = &inferior->py, .arena = &inferior->arena};
    const char *text = target_string(inferior->target, control->reply_address, MAX_SIZE);
    struct parsed parsed = parser_parse(ev.arena, text ? text : "", PARSE_EXPRESSION);
    struct eval_value value =
        parsed.tree ? eval_tree(&ev, &(struct eval_scope){.frame = frame}, parsed.tree)
                    : eval_raise(&ev, "", "%s", parsed.problem);
    text = ev.error ? arena_printf(ev.arena, "<%s>", ev.error->message) : text_of(&ev, &value);
    text = arena_printf(ev.arena, "%.*s%s", MAX_SIZE, text, strlen(text) > MAX_SIZE ? "..." : "");
    traced_thread_write(inferior->thread.tid, control->reply_address, text, strlen(text) + 1);
    error_destroy(ev.error);
}
