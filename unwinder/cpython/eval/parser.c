#include "unwinder/cpython/eval/parser.h"

#include <string.h>

#include "unwinder/cpython/eval/lexer.h"
#include "unwinder/cpython/eval/limits.h"

#define KEYWORDS "and or not in is if else lambda for await yield"

struct parser {
    struct arena *arena;
    struct token token;
    enum parse_as as;
    int depth;
    struct parsed result;
};

/** The loosest come first. */
static const char *const binary_operators[] = {"|", "^", "&", "<< >>", "+ -", "* / // % @"};

static struct node *parse_conditional(struct parser *parser);
static struct node *parse_unary(struct parser *parser);

static struct node *make(struct parser *parser, enum node_kind kind, const char *text,
                         struct node *first)
{
    struct node *node = arena_alloc(parser->arena, sizeof(*node));
    *node = (struct node){.kind = kind, .text = text};
    if (first)
        *vector_push(parser->arena, &node->parts) = first;
    return node;
}

static struct node *add(struct parser *parser, struct node *whole, struct node *part)
{
    *vector_push(parser->arena, &whole->parts) = part;
    return whole;
}

static struct node *make_constant(struct parser *parser, enum node_kind kind,
                                  struct eval_value value)
{
    struct node *node = make(parser, kind, "", NULL);
    node->constant = value;
    return node;
}

/** From here on the parser sees only the end, so that every loop ends. */
static struct node *fail(struct parser *parser, const char *problem)
{
    if (!parser->result.problem && lexer_is(parser->token, "lambda for await yield :="))
        problem = "lambdas, comprehensions, await, yield and := are not evaluated";
    if (!parser->result.problem) {
        parser->result.may_be_c = !problem;
        parser->result.problem =
            problem ? problem
            : parser->token.kind == TOKEN_END
                ? "SyntaxError: the expression is incomplete"
                : arena_printf(parser->arena, "SyntaxError: invalid syntax at `%.40s`",
                               parser->token.start);
    }
    parser->token = lexer_next("");
    return make(parser, NODE_CONSTANT, "", NULL);
}

static const char *take(struct parser *parser)
{
    struct token token = parser->token;
    parser->result.end = token.end;
    parser->token = lexer_next(token.end);
    return arena_copy(parser->arena, token.start, token.end - token.start);
}

/** Gives NULL unless the next token is one of `words`. */
static const char *accept(struct parser *parser, const char *words)
{
    return lexer_is(parser->token, words) ? take(parser) : NULL;
}

static struct node *close_with(struct parser *parser, const char *bracket, struct node *node)
{
    return accept(parser, bracket) ? node : fail(parser, NULL);
}

static struct node *descend(struct parser *parser, struct node *(*parse)(struct parser *))
{
    if (++parser->depth > EVAL_MAX_DEPTH)
        return fail(parser, arena_printf(parser->arena, "an expression is at most %d deep",
                                         EVAL_MAX_DEPTH));
    struct node *node = parse(parser);
    parser->depth--;
    return node;
}

static bool is_at_close(const struct parser *parser)
{
    return parser->token.kind == TOKEN_END || lexer_is(parser->token, ") ] }");
}

static struct node *make_display(struct parser *parser, enum eval_kind kind)
{
    return make_constant(parser, NODE_DISPLAY, (struct eval_value){.kind = kind});
}

/** Items with commas between them, and perhaps after them. Returns whether there was a comma. */
static bool parse_items(struct parser *parser, struct node *whole,
                        struct node *(*parse)(struct parser *))
{
    bool has_comma = false;
    while (!is_at_close(parser)) {
        add(parser, whole, descend(parser, parse));
        if (!accept(parser, ","))
            break;
        has_comma = true;
    }
    return has_comma;
}

static struct node *parse_tuple_or_one(struct parser *parser,
                                       struct node *(*parse)(struct parser *))
{
    struct node *tuple = make_display(parser, EVAL_TUPLE);
    return parse_items(parser, tuple, parse) || !tuple->parts.count ? tuple : tuple->parts.items[0];
}

static struct node *parse_braces(struct parser *parser)
{
    struct node *node = make_display(parser, EVAL_DICT);
    while (!is_at_close(parser)) {
        add(parser, node, descend(parser, parse_conditional));
        if (node->parts.count == 1 && !lexer_is(parser->token, ":"))
            node->constant.kind = EVAL_SET;
        if (node->constant.kind == EVAL_DICT)
            add(parser, node,
                accept(parser, ":") ? descend(parser, parse_conditional) : fail(parser, NULL));
        if (!accept(parser, ","))
            break;
    }
    return close_with(parser, "}", node);
}

static struct node *make_string(struct parser *parser, enum node_kind kind,
                                const struct string_literal *string)
{
    return make_constant(parser, kind,
                         eval_made(string->is_bytes || string->as_python_2 ? EVAL_BYTES : EVAL_STR,
                                   string->characters.items, (int64_t)string->characters.count));
}

static struct node *parse_strings(struct parser *parser)
{
    struct string_literal string = {0}, old = {.as_python_2 = true};
    for (; parser->token.kind == TOKEN_STRING; take(parser))
        if (!lexer_string(parser->arena, parser->token, &string) ||
            !lexer_string(parser->arena, parser->token, &old))
            return fail(parser, "this string is malformed, or is an f-string or has a \\N, which "
                                "are not evaluated");
    if (string.is_bytes || string.is_unicode)
        return make_string(parser, NODE_CONSTANT, &string);
    return add(parser, make_string(parser, NODE_PLAIN_STRING, &string),
               make_string(parser, NODE_CONSTANT, &old));
}

static struct node *parse_atom(struct parser *parser)
{
    struct eval_value number;
    const char *word;
    if (parser->token.kind == TOKEN_STRING)
        return parse_strings(parser);
    if (parser->token.kind == TOKEN_NUMBER && lexer_number(parser->arena, parser->token, &number)) {
        struct node *node = make_constant(parser, NODE_CONSTANT, number);
        node->text = take(parser);
        return node;
    }
    if ((word = accept(parser, "None True False")))
        return make_constant(parser, NODE_CONSTANT,
                             *word == 'N' ? (struct eval_value){.kind = EVAL_NONE}
                                          : eval_bool(*word == 'T'));
    if (parser->token.kind == TOKEN_NAME && !lexer_is(parser->token, KEYWORDS))
        return make(parser, NODE_NAME, take(parser), NULL);
    if (accept(parser, "("))
        return close_with(parser, ")", parse_tuple_or_one(parser, parse_conditional));
    if (accept(parser, "{"))
        return parse_braces(parser);
    if (!accept(parser, "["))
        return fail(parser, NULL);
    struct node *list = make_display(parser, EVAL_LIST);
    parse_items(parser, list, parse_conditional);
    return close_with(parser, "]", list);
}

static struct node *parse_bound(struct parser *parser)
{
    return lexer_is(parser->token, ": , ]")
               ? make_constant(parser, NODE_CONSTANT, (struct eval_value){.kind = EVAL_NONE})
               : parse_conditional(parser);
}

static struct node *parse_index(struct parser *parser)
{
    struct node *start =
        lexer_is(parser->token, ":") ? parse_bound(parser) : parse_conditional(parser);
    if (!accept(parser, ":"))
        return start;
    struct node *slice = add(parser, make_display(parser, EVAL_SLICE), start);
    add(parser, slice, parse_bound(parser));
    return add(parser, slice,
               accept(parser, ":") || lexer_is(parser->token, ", ]") ? parse_bound(parser)
                                                                     : fail(parser, NULL));
}

static struct node *parse_argument(struct parser *parser)
{
    struct node *argument = parse_conditional(parser);
    return lexer_is(parser->token, "=") ? fail(parser, "keyword arguments are not evaluated")
                                        : argument;
}

/** `node` with the attribute, the subscript or the call that follows it; NULL if there is none. */
static struct node *parse_trailer(struct parser *parser, struct node *node)
{
    if (accept(parser, "."))
        return parser->token.kind == TOKEN_NAME ? make(parser, NODE_ATTRIBUTE, take(parser), node)
                                                : fail(parser, NULL);
    if (accept(parser, "[")) {
        struct node *index =
            is_at_close(parser) ? fail(parser, NULL) : parse_tuple_or_one(parser, parse_index);
        return close_with(parser, "]", add(parser, make(parser, NODE_SUBSCRIPT, "", node), index));
    }
    if (!accept(parser, "("))
        return NULL;
    node = make(parser, NODE_CALL, "", node);
    parse_items(parser, node, parse_argument);
    return close_with(parser, ")", node);
}

static struct node *parse_unary(struct parser *parser)
{
    const char *sign = accept(parser, "- + ~");
    if (sign)
        return make(parser, NODE_UNARY, sign, descend(parser, parse_unary));
    if (parser->as == PARSE_CONDITION && accept(parser, "!"))
        return make(parser, NODE_NOT, "", descend(parser, parse_unary));
    struct node *node = parse_atom(parser);
    for (struct node *longer; (longer = parse_trailer(parser, node));)
        node = longer;
    return accept(parser, "**")
               ? add(parser, make(parser, NODE_BINARY, "**", node), descend(parser, parse_unary))
               : node;
}

static struct node *parse_binary(struct parser *parser, size_t level)
{
    if (level == COUNT_OF(binary_operators))
        return parse_unary(parser);
    struct node *node = parse_binary(parser, level + 1);
    for (const char *sign; (sign = accept(parser, binary_operators[level]));)
        node = add(parser, make(parser, NODE_BINARY, sign, node), parse_binary(parser, level + 1));
    return node;
}

static const char *accept_relation(struct parser *parser)
{
    if (accept(parser, "is"))
        return accept(parser, "not") ? "is not" : "is";
    if (accept(parser, "not"))
        return accept(parser, "in") ? "not in" : fail(parser, NULL)->text;
    return accept(parser, "< <= == != > >= in");
}

static struct node *parse_not(struct parser *parser)
{
    if (accept(parser, "not"))
        return make(parser, NODE_NOT, "", descend(parser, parse_not));
    struct node *chain = make(parser, NODE_COMPARISON, "", parse_binary(parser, 0));
    for (const char *relation; (relation = accept_relation(parser));) {
        struct node *operand = parse_binary(parser, 0);
        operand->relation = relation;
        add(parser, chain, operand);
    }
    return chain->parts.count > 1 ? chain : chain->parts.items[0];
}

static struct node *parse_logic(struct parser *parser, enum node_kind kind)
{
    static const char *const words[2][2] = {{"and", "and &&"}, {"or", "or ||"}};
    struct node *node = make(parser, kind, "", NULL);
    do
        add(parser, node, kind == NODE_OR ? parse_logic(parser, NODE_AND) : parse_not(parser));
    while (accept(parser, words[kind == NODE_OR][parser->as == PARSE_CONDITION]));
    return node->parts.count > 1 ? node : node->parts.items[0];
}

static struct node *parse_conditional(struct parser *parser)
{
    struct node *node = parse_logic(parser, NODE_OR);
    if (!accept(parser, "if"))
        return node;
    node = add(parser, make(parser, NODE_CONDITIONAL, "", node), parse_logic(parser, NODE_OR));
    return add(parser, node,
               accept(parser, "else") ? descend(parser, parse_conditional) : fail(parser, NULL));
}

static struct node *parse_path(struct parser *parser)
{
    struct node *node = parse_atom(parser);
    while (!parser->result.problem) {
        struct parser trial = *parser;
        struct node *longer = parse_trailer(&trial, node);
        if (!longer || trial.result.problem)
            break;
        *parser = trial;
        node = longer;
    }
    return node;
}

struct parsed parser_parse(struct arena *arena, const char *text, enum parse_as as)
{
    struct parser parser = {
        .arena = arena, .token = lexer_next(text), .as = as, .result.end = text};
    if (strnlen(text, EVAL_MAX_TEXT_SIZE + 1) > EVAL_MAX_TEXT_SIZE)
        fail(&parser,
             arena_printf(arena, "an expression has at most %d bytes", EVAL_MAX_TEXT_SIZE));
    struct node *tree = is_at_close(&parser)   ? fail(&parser, NULL)
                        : as == PARSE_PATH     ? parse_path(&parser)
                        : as == PARSE_ARGUMENT ? parse_conditional(&parser)
                                               : parse_tuple_or_one(&parser, parse_conditional);
    if (as != PARSE_PATH && parser.token.kind != TOKEN_END &&
        !(as == PARSE_ARGUMENT && lexer_is(parser.token, ",")))
        fail(&parser, NULL);
    parser.result.tree = parser.result.problem ? NULL : tree;
    return parser.result;
}

struct node *parser_root(struct node *tree)
{
    while (tree->kind == NODE_ATTRIBUTE || tree->kind == NODE_SUBSCRIPT)
        tree = tree->parts.items[0];
    return tree;
}
