#include "debugger/control/breakpoints/if_conditions.h"

#include <ctype.h>
#include <string.h>

#include "debugger/gdb/typed_commands.h"
#include "unwinder/cpython/eval/lexer.h"
#include "unwinder/support/text.h"

#define ASCII_WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum { MAX_C_DIGITS = 18 };

static struct if_condition *find(const struct control *control, int number)
{
    vector_each (condition, &control->conditions)
        if (condition->number == number)
            return condition;
    return NULL;
}

static void read_one(struct control *control, int number, const char *text, struct arena *scratch)
{
    struct arena *arena = &control->sites.arena;
    struct if_condition *condition = find(control, number);
    if (!stand_ins_add_condition(scratch, &(struct stand_ins){0}, text)) {
        if (condition)
            *condition = control->conditions.items[--control->conditions.count];
        return;
    }
    if (condition && strcmp(condition->text, text) == 0)
        return;
    condition = condition ? condition : vector_push(arena, &control->conditions);
    *condition = (struct if_condition){.number = number, .text = arena_strdup(arena, text)};
    AUTO_BUFFER struct buffer unquoted = {0};
    if (text_starts_with(text, STAND_IN_QUOTE "(\""))
        request_unquote(text + strlen(STAND_IN_QUOTE "("), &unquoted);
    struct parsed parsed =
        parser_parse(arena, unquoted.size ? unquoted.data : text, PARSE_CONDITION);
    condition->parsed = parsed.tree;
    condition->problem = parsed.problem;
}

/** With the stand-ins, C's grammar takes these, and a text that starts with a name is true. */
static bool passes_for_c(const char *text)
{
    struct token token = lexer_next(text), last = token;
    while (lexer_is(token, "not"))
        last = token = lexer_next(token.end);
    if (token.kind != TOKEN_NAME || token.end - token.start > STAND_IN_MAX_NAME_SIZE)
        return false;
    for (; token.kind != TOKEN_END; last = token, token = lexer_next(token.end)) {
        bool follows_value =
            last.kind == TOKEN_NAME ? !lexer_is(last, "and or not in is") : lexer_is(last, ") ]");
        const char *start = token.start;
        size_t size = token.end - start;
        if (token.kind == TOKEN_NAME ? lexer_is(token, "if thread task inferior " STAND_IN_QUOTE) ||
                                           strspn(start, ASCII_WORD) < size
            : token.kind == TOKEN_NUMBER
                ? strspn(start, "0123456789.") < size || size > MAX_C_DIGITS ||
                      (*start == '0' && isdigit((unsigned char)start[1]))
            : token.kind == TOKEN_STRING
                ? *start != '"' || start[1] == '"' || memchr(start, '\\', size)
            : lexer_is(token, "[") ? !follows_value
            : lexer_is(token, ")") ? lexer_is(last, "(")
                                   : !lexer_is(token, ". ( ] + - * / % == != < <= > >= && || !"))
            return false;
    }
    return true;
}

const char *if_conditions_quote(struct arena *arena, const char *text)
{
    text += strspn(text, " \t");
    const struct node *tree = parser_parse(arena, text, PARSE_CONDITION).tree;
    return !tree || passes_for_c(text) || text_starts_with(text, STAND_IN_QUOTE "(\"")
               ? NULL
               : arena_printf(arena, STAND_IN_QUOTE "(%s)", typed_commands_quote(arena, text));
}

void if_conditions_revive(struct control *control, struct request *request)
{
    vector_each (listed, &control->listing.list) {
        if (!control->session->record.is_adapter || listed->number <= control->last_revived ||
            listed->is_enabled || !*listed->condition || !listed->addresses.count ||
            !sites_have_trampoline(&control->sites, listed->addresses.items[0]))
            continue;
        buffer_printf(&request->reply, "enable %d\n", listed->number);
        listed->is_enabled = true;
        control->last_revived = listed->number;
    }
}

void if_conditions_read(struct control *control, struct arena *scratch)
{
    vector_each (site, &control->sites.list)
        vector_each (number, &(*site)->numbers)
            read_one(control, *number,
                     listing_own_condition(scratch, listing_find(&control->listing, *number)),
                     scratch);
}

bool if_conditions_has(const struct control *control, int number)
{
    return find(control, number);
}

struct error *if_conditions_test(struct control *control, int number,
                                 const struct python_frame *frame, bool *ret)
{
    const struct if_condition *condition = find(control, number);
    *ret = true;
    if (!condition)
        return NULL;
    if (condition->problem)
        return error_create("%s", condition->problem);
    struct error *error = eval_condition(&control->inferior.py, frame, condition->parsed, ret);
    *ret |= error != NULL;
    return error;
}
