/** Secrets in text, each beside a look-alike that stays. */
#include "report/redact/secret_text.h"
#include "testsuite/unit/unit.h"

static void test_text_loses_only_its_secrets(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"env HF_TOKEN=hunter22 max_tokens=512", "env HF_TOKEN=<redacted> max_tokens=512"},
        {"postgres://ann:hunter22@db", "postgres://ann:<redacted>@db"},
        {"http://db:5432/ann@home", "http://db:5432/ann@home"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct secret_set found = {.arena = &(struct arena){0}};
        AUTO_BUFFER struct buffer out = {0};
        secret_text_hide_plain(&found, cases[i][0], &out);
        assert_string_equal(buffer_text(&out), cases[i][1]);
        arena_deinit(found.arena);
    }
}

static void test_a_source_line_keeps_its_code(void **state)
{
    (void)state;
    struct secret_set found = {.arena = &(struct arena){0}};
    AUTO_BUFFER struct buffer out = {0};
    secret_text_hide_source(&found, "connect(password=\"hunter22\", token=load(path))", &out);
    assert_string_equal(out.data, "connect(password=\"<redacted>\", token=load(path))");
    arena_deinit(found.arena);
}

static void test_a_variable_is_judged_by_the_words_of_its_name(void **state)
{
    (void)state;
    static const char *const names[] = {"api_key",   "sort_key", "accessToken",
                                        "tokenizer", "db_pass",  "forward_pass"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct secret_set found = {.arena = &(struct arena){0}};
        AUTO_BUFFER struct buffer out = {0};
        secret_text_hide_variable(&found, names[i], "'hunter22'", &out);
        assert_string_equal(out.data, i % 2 ? "'hunter22'" : SECRET_MARK);
        arena_deinit(found.arena);
    }
}

int redact_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_loses_only_its_secrets),
        cmocka_unit_test(test_a_source_line_keeps_its_code),
        cmocka_unit_test(test_a_variable_is_judged_by_the_words_of_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
