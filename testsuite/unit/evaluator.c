/** The evaluator's parser. testsuite/quick compares its values with eval()'s. */
#include "testsuite/unit/unit.h"
#include "unwinder/cpython/eval/limits.h"
#include "unwinder/cpython/eval/parser.h"
#include "unwinder/support/buffer.h"

static void test_operators_bind_as_in_python(void **state)
{
    (void)state;
    // The operator that is applied last, by ast.parse().
    static const char *const cases[][2] = {{"a + b * c", "+"},   {"-a ** b", "-"},
                                           {"a ** -b", "**"},    {"a | b ^ c & d", "|"},
                                           {"a << b + c", "<<"}, {"a - b + c", "+"}};
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(parser_parse(&arena, cases[i][0], PARSE_EXPRESSION).tree->text,
                            cases[i][1]);
    assert_int_equal(parser_parse(&arena, "not a == b", PARSE_EXPRESSION).tree->kind, NODE_NOT);
    assert_int_equal(parser_parse(&arena, "a < b < c", PARSE_EXPRESSION).tree->parts.count, 3);
}

static void test_cs_operators_are_only_for_conditions(void **state)
{
    (void)state;
    AUTO_ARENA struct arena arena = {0};
    assert_true(parser_parse(&arena, "a && !b", PARSE_EXPRESSION).may_be_c);
    assert_int_equal(parser_parse(&arena, "a && !b", PARSE_CONDITION).tree->kind, NODE_AND);
    assert_null(parser_parse(&arena, "a = 1", PARSE_CONDITION).tree);
}

static void test_every_way_to_nest_is_bounded(void **state)
{
    (void)state;
    static const char *const ways[][2] = {{"(", ")"},          {"[", "]"},  {"-", ""},
                                          {"not ", ""},        {"a**", ""}, {"a[", "]"},
                                          {"a if b else ", ""}};
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < 2 * COUNT_OF(ways); i++) {
        AUTO_BUFFER struct buffer text = {0};
        int depth = i % 2 ? EVAL_MAX_DEPTH + 1 : 10;
        for (int level = 0; level < depth; level++)
            buffer_puts(&text, ways[i / 2][0]);
        buffer_puts(&text, "a");
        for (int level = 0; level < depth; level++)
            buffer_puts(&text, ways[i / 2][1]);
        assert_int_equal(!parser_parse(&arena, text.data, PARSE_EXPRESSION).tree, i % 2);
    }
    char *name = memset(arena_alloc(&arena, EVAL_MAX_TEXT_SIZE + 2), 'a', EVAL_MAX_TEXT_SIZE + 1);
    assert_null(parser_parse(&arena, name, PARSE_EXPRESSION).tree);
    assert_non_null(parser_parse(&arena, name + 1, PARSE_EXPRESSION).tree);
}

int evaluator_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_operators_bind_as_in_python),
        cmocka_unit_test(test_cs_operators_are_only_for_conditions),
        cmocka_unit_test(test_every_way_to_nest_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
