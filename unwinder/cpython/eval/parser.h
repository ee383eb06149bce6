#pragma once

#include "unwinder/cpython/eval/value.h"

/** A Python expression as a tree. */

enum node_kind {
    NODE_CONSTANT,
    NODE_PLAIN_STRING, // a str without a prefix, with the bytes that Python 2 makes of it as its
                       // part
    NODE_NAME,
    NODE_ATTRIBUTE,
    NODE_SUBSCRIPT,
    NODE_CALL, // the function, and then its arguments
    NODE_UNARY,
    NODE_BINARY,
    NODE_COMPARISON, // a chain
    NODE_NOT,
    NODE_AND,
    NODE_OR,
    NODE_CONDITIONAL, // in the order in which it is written
    NODE_DISPLAY,     // a tuple, a list, a set, a dict or a slice, by the kind of `constant`
};

struct node {
    enum node_kind kind;
    const char *text;     // the name, or the operator
    const char *relation; // in a chain of comparisons, the operator before this operand
    struct eval_value constant;
    VECTOR(struct node *) parts;
};

struct parsed {
    struct node *tree; // NULL if there is a problem
    const char *problem;
    bool may_be_c;   // the problem is that the text is not Python
    const char *end; // what follows the text that was taken
};

enum parse_as {
    PARSE_EXPRESSION,
    PARSE_CONDITION, // C's &&, || and ! are taken too, as only the truth matters
    PARSE_PATH,      // a name and as many attributes and subscripts as follow; the rest is left
    PARSE_ARGUMENT,  // up to a comma
};

struct parsed parser_parse(struct arena *arena, const char *text, enum parse_as as);
/** What a path of attributes and subscripts starts from; the tree itself if it is no path. */
struct node *parser_root(struct node *tree);
