#include "unwinder/cpython/eval/lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "unwinder/support/text.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

static const char *skip_word(const char *text)
{
    while (isalnum((unsigned char)*text) || *text == '_' || *text & 0x80)
        text++;
    return text;
}

static size_t quote_size(const char *quote)
{
    return quote[1] == *quote && quote[2] == *quote ? 3 : 1;
}

static struct token take_string(const char *start, const char *quote)
{
    size_t size = quote_size(quote);
    const char *at = quote + size;
    while (*at && strncmp(at, quote, size) != 0)
        at += *at == '\\' && at[1] ? 2 : 1;
    return (struct token){*at ? TOKEN_STRING : TOKEN_OTHER, start, *at ? at + size : at};
}

static const char *skip_number(const char *text)
{
    const char *at = skip_word(text);
    if (*text == '0' && isalpha((unsigned char)text[1]) && tolower(text[1]) != 'e')
        return at;
    if (*at == '.')
        at = skip_word(at + 1);
    return tolower(at[-1]) == 'e' && (*at == '+' || *at == '-') ? skip_word(at + 1) : at;
}

struct token lexer_next(const char *text)
{
    text += strspn(text, " \t");
    const char *word_end = skip_word(text);
    if (!*text || *text == '#')
        return (struct token){TOKEN_END, text, text};
    if (isdigit((unsigned char)text[*text == '.']))
        return (struct token){TOKEN_NUMBER, text, skip_number(text)};
    if ((*word_end == '\'' || *word_end == '"') && text + strspn(text, "bBrRuUfFtT") == word_end)
        return take_string(text, word_end);
    if (word_end > text)
        return (struct token){TOKEN_NAME, text, word_end};
    if (*text == '$')
        return (struct token){TOKEN_OTHER, text, skip_word(text + strspn(text, "$"))};
    struct token pair = {TOKEN_OPERATOR, text, text + 2};
    pair.end -= !text[1] || !lexer_is(pair, "** // << >> <= >= == != && || -> :=");
    return pair;
}

bool lexer_is(struct token token, const char *words)
{
    size_t size = token.end - token.start;
    for (const char *at = words; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (length == size && memcmp(at, token.start, size) == 0)
            return true;
        at += length;
    }
    return false;
}

bool lexer_number(struct arena *arena, struct token token, struct eval_value *ret)
{
    char *text = arena_alloc(arena, token.end - token.start + 1), *end = text, *rest;
    for (const char *at = token.start; at < token.end; at++) {
        if (*at != '_')
            *end++ = (char)tolower(*at);
        else if (!isxdigit((unsigned char)at[1]))
            return false;
    }
    int base = *text != '0'     ? 10
               : text[1] == 'x' ? 16
               : text[1] == 'o' ? 8
               : text[1] == 'b' ? 2
                                : 10;
    if (base == 10 && strpbrk(text, ".ej")) {
        double number = strtod(text, &rest);
        *ret = end[-1] == 'j' ? eval_complex(0, number) : eval_float(number);
        return rest == end - (end[-1] == 'j');
    }
    AUTO_INTEGER(number);
    // To Python, 010 is neither eight nor ten.
    if (mpz_set_str(number, text + (base == 10 ? 0 : 2), base) != 0 ||
        (base == 10 && *text == '0' && mpz_sgn(number)))
        return false;
    *ret = eval_big_integer(arena, number);
    return true;
}

/** `*text` follows a backslash. Gives -1 for a malformed escape. */
static int64_t take_escape(const char **text, bool is_bytes)
{
    static const char letters[] = "ntrabfv\\'\"", meanings[] = "\n\t\r\a\b\f\v\\'\"";
    const char *letter = strchr(letters, **text);
    if (letter) {
        ++*text;
        return meanings[letter - letters];
    }
    size_t digits = **text == 'x'   ? 2
                    : is_bytes      ? 0
                    : **text == 'u' ? 4
                    : **text == 'U' ? 8
                                    : 0,
           octal_digits = MIN(strspn(*text, "01234567"), 3);
    if ((digits && strspn(*text + 1, HEX_DIGITS) < digits) || (**text == 'N' && !is_bytes))
        return -1;
    if (!digits && !octal_digits)
        return '\\';
    char number[9] = {0};
    memcpy(number, *text + !!digits, digits ? digits : octal_digits);
    *text += !!digits + strlen(number);
    return strtol(number, NULL, digits ? 16 : 8);
}

bool lexer_string(struct arena *arena, struct token token, struct string_literal *ret)
{
    const char *quote = strpbrk(token.start, "'\"");
    char *prefix = arena_copy(arena, token.start, quote - token.start);
    for (char *at = prefix; *at; at++)
        *at = (char)tolower(*at);
    bool is_raw = strchr(prefix, 'r'), is_bytes = strchr(prefix, 'b');
    if ((*prefix && !text_matches_any(prefix, "r b u rb br")) ||
        (ret->characters.count && is_bytes != ret->is_bytes))
        return false;
    ret->is_bytes = is_bytes;
    ret->is_unicode |= *prefix == 'u';
    for (const char *at = quote + quote_size(quote); at < token.end - quote_size(quote);) {
        int64_t character = ret->as_python_2 ? (uint8_t)*at++ : text_next_character(&at);
        if (is_bytes && character > 0x7f)
            return false;
        if (character == '\\' && !is_raw)
            character = take_escape(&at, is_bytes || ret->as_python_2);
        if (character < 0 || character > (is_bytes ? 0xff : 0x10ffff))
            return false;
        *vector_push(arena, &ret->characters) = ret->as_python_2 ? character & 0xff : character;
    }
    return true;
}
