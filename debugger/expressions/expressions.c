#include "debugger/expressions/expressions.h"

#include <string.h>

#include "debugger/expressions/results.h"
#include "unwinder/cpython/eval/lexer.h"
#include "unwinder/cpython/eval/limits.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"

struct router {
    struct results results;
    struct arena *arena;
    const struct python_frame *frame;
    enum result_form form;
    enum result_life life;
};

const struct frame *expressions_frame_at(const struct session *session, uint64_t pc)
{
    size_t index = 0;
    for (size_t i = 0; session->capture && i < session->capture->threads.count; i++)
        vector_each (frame, &session->capture->threads.items[i].stack.frames)
            if (frame_has_virtual(frame) && virtual_frames_pc(&session->frames, index++) == pc)
                return frame;
    return NULL;
}

/** "local", "global" or "builtin"; NULL if Python does not know the name. */
static const char *scope_of(const struct router *router, const char *name)
{
    const char *scope;
    return variables_lookup(&router->results.session->capture->python, router->frame, name,
                            &scope) ||
                   *scope == 'l'
               ? scope
               : NULL;
}

static bool calls_c(const struct router *router, const struct node *tree)
{
    if (tree->kind == NODE_CALL && tree->parts.items[0]->kind == NODE_NAME &&
        !scope_of(router, tree->parts.items[0]->text))
        return true;
    vector_each (part, &tree->parts)
        if (calls_c(router, *part))
            return true;
    return false;
}

/** `is_locked` makes it an element of a new array, which no one can assign to. */
static struct error *add_operand(struct router *router, const char *text, enum result_form form,
                                 bool is_locked, struct buffer *out)
{
    const char *variable;
    struct error *error =
        results_add(&router->results, router->frame, text, form, router->life, &variable);
    buffer_printf(out, is_locked ? "{%s[0]}[0]" : "%s[0]", variable);
    return error;
}

/** In an expression of C's, each path from a Python variable becomes one operand. */
static struct error *rewrite_c(struct router *router, const char *text, struct buffer *out)
{
    struct token first = lexer_next(text), last = {.start = text, .end = text};
    for (struct token token = first; first.kind == TOKEN_NAME && token.kind != TOKEN_END;
         token = lexer_next(token.end))
        if (lexer_is(token, "="))
            return error_create("the variables of a Python frame cannot be assigned to");
    for (struct token token = first; token.kind != TOKEN_END;
         last = token, token = lexer_next(token.end)) {

        buffer_append(out, last.end, token.start - last.end);
        const char *word = arena_copy(router->arena, token.start, token.end - token.start);
        const char *scope = token.kind == TOKEN_NAME && !lexer_is(last, ". ->") &&
                                    !lexer_is(lexer_next(token.end), "(")
                                ? scope_of(router, word)
                                : NULL;
        struct parsed path = scope && *scope != 'b'
                                 ? parser_parse(router->arena, token.start, PARSE_PATH)
                                 : (struct parsed){0};
        if (!path.tree) {
            buffer_puts(out, word);
            continue;
        }
        token.end = path.end;
        struct error *error = add_operand(
            router, arena_copy(router->arena, token.start, token.end - token.start),
            lexer_is(lexer_next(token.end), "[") ? RESULT_OPERAND : RESULT_NUMBER, true, out);
        if (error)
            return error;
    }
    return NULL;
}

static struct error *rewrite(struct router *router, const char *text, struct buffer *out)
{
    struct token first = lexer_next(text), second = lexer_next(first.end);
    if (*first.start == '$' && lexer_is(second, "=")) {
        buffer_append(out, text, second.end - text);
        return rewrite(router, second.end, out);
    }
    struct parsed parsed = parser_parse(router->arena, text, PARSE_EXPRESSION);
    if (parsed.tree && !calls_c(router, parsed.tree))
        return add_operand(router, text, router->form, router->life >= RESULT_BOUND, out);
    return parsed.tree || parsed.may_be_c ? rewrite_c(router, text, out)
                                          : error_create("%s", parsed.problem);
}

static const char *replacement_for(struct router *router, const struct typed_command *command,
                                   const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    struct error *error =
        strlen(text) > EVAL_MAX_TEXT_SIZE
            ? error_create("an expression has at most %d bytes", EVAL_MAX_TEXT_SIZE)
            : rewrite(router, text, &out);
    const char *replacement = error ? typed_commands_error(router->arena, command, error->message)
                                    : arena_strdup(router->arena, buffer_text(&out));
    error_destroy(error);
    return replacement;
}

/** A display is labelled with its text, so a macro lets that keep the user's words. */
static const char *label_display(struct router *router, const char *text, const char *variable)
{
    struct token first = lexer_next(text);
    bool is_name = first.kind == TOKEN_NAME && !*first.end;
    buffer_printf(&router->results.commands,
                  "macro define %1$s%2$s %3$s\nif 1\ndefine _pyframes-after-display\nmacro undef "
                  "%1$s\nend\nend\n",
                  is_name ? text : "py", is_name ? "" : "(text)", variable);
    return is_name
               ? text
               : arena_printf(router->arena, "py(%s)", typed_commands_quote(router->arena, text));
}

static void route_typed(struct router *router, const struct typed_command *command, bool is_only)
{
    const char *text = command->arguments, *options_end = *text == '-' ? strstr(text, "-- ") : NULL;
    text = options_end ? options_end + strlen("-- ") : text;
    text += strspn(text, " \t");
    bool has_format = *text == '/', is_display = strcmp(command->name, "display") == 0;
    text += has_format ? 1 + strspn(text + 1, "0123456789abcdefghijklmnopqrstuvwxyz") : 0;
    if (!text[strspn(text, " \t")])
        return;
    const char *expression = text + strspn(text, " \t");
    // DAP's expressions come by `set variable`.
    router->form = has_format                               ? RESULT_OPERAND
                   : strcmp(command->name, "variable") == 0 ? RESULT_OPENED
                                                            : RESULT_TEXT;
    router->life = is_display ? RESULT_DISPLAYED : RESULT_ONCE;
    const char *replacement = replacement_for(router, command, expression);
    const char *gap = has_format ? " " : "";
    if (is_display)
        request_set(router->results.request, "displays", 1);
    if (is_display && is_only && parser_parse(router->arena, expression, PARSE_EXPRESSION).tree &&
        *replacement == '$' &&
        typed_commands_replace(command, text, "",
                               arena_printf(router->arena, "%s%s", gap,
                                            label_display(router, expression, replacement))))
        return;
    if (strcmp(replacement, expression) != 0 &&
        !typed_commands_replace(command, text, "",
                                arena_printf(router->arena, "%s%s", gap, replacement)))
        typed_commands_replace(
            command, command->arguments, "",
            typed_commands_error(router->arena, command,
                                 "pyframes cannot take this expression with a blank at its end; "
                                 "take that away, or use py-print"));
}

/** Each argument after the format is an expression of its own. */
static void route_printf(struct router *router, const struct typed_command *command)
{
    AUTO_BUFFER struct buffer out = {0};
    const char *start = NULL, *first = lexer_next(command->arguments).end;
    router->form = RESULT_OPERAND;
    router->life = RESULT_ONCE;
    int depth = 0;
    for (struct token token = lexer_next(first);; token = lexer_next(token.end)) {
        depth += lexer_is(token, "( [ {") - lexer_is(token, ") ] }");
        if (token.kind != TOKEN_END && (depth || !lexer_is(token, ",")))
            continue;
        if (start)
            buffer_printf(&out, ",%s",
                          replacement_for(router, command,
                                          arena_copy(router->arena, start, token.start - start)));
        if (token.kind == TOKEN_END)
            break;
        start = token.end;
    }
    if (start && !typed_commands_replace(command, first, "", buffer_text(&out)))
        typed_commands_replace(command, first, "", ",py_print");
}

static void route_mi(struct router *router, const struct typed_command *command,
                     const struct mi_words *words)
{
    const struct mi_word *last = vector_end(&words->list) - 1;
    bool is_object = strcmp(words->list.items->text, "-var-create") == 0;
    // A variable of the frame's own is a symbol, which the debugger follows at less cost.
    if (is_object &&
        (words->list.count < 4 || strlen(last[-1].text) != 1 ||
         (!router->frame->compiled &&
          variables_local(&router->results.session->capture->python, router->frame, last->text))))
        return;
    router->form = is_object ? RESULT_OPENED : RESULT_TEXT;
    router->life = !is_object              ? RESULT_ONCE
                   : *last[-1].text == '@' ? RESULT_FLOATING
                                           : RESULT_BOUND;
    const char *replacement = replacement_for(router, command, last->text);
    // Only a floating variable object may change its type.
    if (strcmp(replacement, last->text) != 0)
        typed_commands_replace(command, last[-is_object].start, last->end,
                               arena_printf(router->arena, "%s%s", is_object ? "@ " : "",
                                            typed_commands_quote(router->arena, replacement)));
}

static bool takes_expression(const struct typed_command *command)
{
    return text_matches_any(command->name, "print inspect call output display variable #");
}

void expressions_route(struct session *session, struct request *request,
                       const struct typed_commands *commands)
{
    const struct frame *frame = expressions_frame_at(session, commands->pc);
    struct router router = {{.session = session, .request = request},
                            &request->arena,
                            frame ? frame_scope(frame) : NULL,
                            0,
                            0};
    int displays = 0, count = 0;
    vector_each (command, &commands->list)
        displays += strcmp(command->name, "display") == 0;
    vector_each (command, &commands->list) {
        struct mi_words words = *command->name
                                    ? (struct mi_words){0}
                                    : typed_commands_split(router.arena, command->arguments);
        count += words.list.count || (takes_expression(command) && command->room);
        if (words.list.count && strcmp(words.list.items->text, "-var-update") == 0)
            results_update(&router.results, false, router.frame);
        else if (router.frame && words.list.count > 1)
            route_mi(&router, command, &words);
        else if (router.frame && strcmp(command->name, "printf") == 0)
            route_printf(&router, command);
        else if (router.frame && takes_expression(command))
            route_typed(&router, command, displays == 1);
    }
    results_finish(&router.results);
    if (router.frame && !count) {
        typed_commands_error(router.arena, NULL,
                             "pyframes cannot see this command's expression, and the debugger "
                             "would take it for C; use py-print");
        request_set(request, "refused", 1);
    }
}
