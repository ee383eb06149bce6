#pragma once

#include "unwinder/cpython/eval/value.h"

/** The tokens of a Python expression. Those of C are split well enough to be passed over. */

enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_NUMBER, TOKEN_STRING, TOKEN_OPERATOR, TOKEN_OTHER };

struct token {
    enum token_kind kind;
    const char *start, *end;
};

/** The first token at or after `text`. A debugger's `$name` and an unclosed string are TOKEN_OTHER.
 */
struct token lexer_next(const char *text);
/** Whether the token is one of the space-separated `words`. */
bool lexer_is(struct token token, const char *words);
/** Fails unless the token is a number of Python's. */
bool lexer_number(struct arena *arena, struct token token, struct eval_value *ret);

struct string_literal {
    VECTOR(uint32_t) characters;
    bool is_bytes, is_unicode; // by its prefix
    bool as_python_2;          // set this to read it as bytes, whatever its prefix
};

/** Append the string's characters. Fails for an f-string, `\N{...}` and a malformed escape. */
bool lexer_string(struct arena *arena, struct token token, struct string_literal *ret);
