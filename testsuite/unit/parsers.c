/** The parsers whose odd cases no real interpreter or debugger produces on demand. */
#include "debugger/gdb/gdb_arguments.h"
#include "testsuite/unit/unit.h"
#include "unwinder/cpython/layout.h"
#include "unwinder/cpython/line_table.h"
#include "unwinder/image/symbol_table.h"
#include "unwinder/jit/numba_name.h"
#include "unwinder/support/text.h"

static void test_text_that_is_not_utf8_is_escaped(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xf0\x9f\x90\x8d", "caf\xc3\xa9 \xf0\x9f\x90\x8d"},
        {"cut \xe2\x82", "cut \\xe2\\x82"},
        {"overlong \xc0\xaf", "overlong \\xc0\\xaf"},
        {"surrogate \xed\xa0\x80", "surrogate \\xed\\xa0\\x80"},
        {"too high \xf4\x90\x80\x80", "too high \\xf4\\x90\\x80\\x80"},
        {"controls \x1b\x7f\xc2\x9b", "controls \\x1b\\x7f\\x9b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER struct buffer out = {0};
        text_append_escaped(&out, cases[i][0]);
        assert_string_equal(buffer_text(&out), cases[i][1]);
    }
}

static void test_numba_names_are_told_from_cxx_ones(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"_ZN8__main__7scatterB2v1B3abcEx", "sim.scatter"},
        {"_ZN7cpython3pkg7conv_3dB3v12B3abcEx", "cpython::pkg.conv_3d"},
        {"cfunc._ZN3pkg5outer12_3clocals_3e1fB2v1Ev", "cfunc::pkg.outer.<locals>.f"},
        {"_ZN3pkg9caf_c3_a9B2v1Ev", "pkg.caf\xc3\xa9"},
        {"_ZN3pkg8to_be_deB2v1Ev", "pkg.to_be_de"},
        {"_ZN3std6stringB5cxx11Ev", NULL},
        {"_ZN3pkg99short", NULL},
        {"main", NULL},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct numba_name name;
        assert_int_equal(numba_name_parse(&arena, cases[i][0], "sim", &name), cases[i][1] != NULL);
        if (cases[i][1])
            assert_string_equal(name.symbol, cases[i][1]);
    }
}

static void test_a_line_table_that_ends_early_gives_no_line(void **state)
{
    (void)state;
    // Two instructions on the next line, then an entry that is cut off.
    static const uint8_t locations[] = {0x80 | 11 << 3 | 1, 0, 0, 0x80 | 14 << 3};
    struct cursor table = cursor_over(locations, sizeof(locations));
    assert_int_equal(line_table_find(PYTHON_VERSION(3, 12), table, 10, 2), 11);
    assert_int_equal(line_table_find(PYTHON_VERSION(3, 12), table, 10, 100), 0);
    assert_int_equal(line_table_find(PYTHON_VERSION(3, 10), cursor_over("\2\1\2", 3), 10, 2), 0);
}

static void test_alphas_and_unknown_series_have_no_layout(void **state)
{
    (void)state;
    struct target *target = target_create_empty();
    struct offsets at;
    assert_true(layout_find(target, 0x030c00c1, false, 0, &at));
    assert_true(layout_find(target, 0x030c63f0, false, 0, &at));
    assert_false(layout_find(target, 0x030c00a7, false, 0, &at));
    assert_false(layout_find(target, 0x030c00f0, true, 0, &at));
    assert_false(layout_find(target, 0x030500f0, false, 0, &at));
    target_destroy(target);
}

static bool read_sevens(struct target *target, uint64_t address, uint8_t *page)
{
    (void)target, (void)address;
    for (size_t i = 0; i < TARGET_PAGE_SIZE; i++)
        page[i] = i % 8 ? 0 : 77;
    return true;
}

static void test_the_targets_debug_offsets_override_the_table(void **state)
{
    (void)state;
    static const struct target_ops ops = {.read_page = read_sevens};
    struct target *target = target_create(&ops, NULL, NULL);
    struct offsets table, overridden;
    assert_true(layout_find(target, 0x030e00f0, false, 0, &table));
    assert_true(layout_find(target, 0x030e00f0, false, 0x1000, &overridden));
    assert_int_equal(overridden.thread_frame, 77);
    assert_int_equal(overridden.frame_globals, table.frame_globals);
    target_destroy(target);
}

static void test_a_symbol_table_answers_as_a_pass_over_it_does(void **state)
{
    (void)state;
    static const char names[] = "\0__a\0_b\0c\0__d";
    Elf64_Sym entries[300];
    unsigned seed = 1;
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        entries[i] = (Elf64_Sym){.st_name = 1 + rand_r(&seed) % (sizeof(names) - 2),
                                 .st_info = rand_r(&seed) % 3,
                                 .st_shndx = rand_r(&seed) % 4,
                                 .st_value = rand_r(&seed) % 2000000,
                                 .st_size = rand_r(&seed) % (i % 20 ? 20000 : 500000)};
    AUTO_ARENA struct arena arena = {0};
    struct symbol_table table = {.arena = &arena,
                                 .entries = entries,
                                 .count = COUNT_OF(entries),
                                 .names = names,
                                 .names_size = sizeof(names) - 1};
    for (uint64_t value = 0; value < 2600000; value += 499) {
        const char *name = value % 7 ? names + value % sizeof(names) : "absent";
        const Elf64_Sym *smallest = NULL, *first = NULL;
        for (const Elf64_Sym *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
            if (entry->st_info == STT_FUNC && entry->st_shndx && value >= entry->st_value &&
                value < entry->st_value + entry->st_size &&
                (!smallest || entry->st_size < smallest->st_size))
                smallest = entry;
            if (!first && (entry->st_shndx == SHN_UNDEF) == value % 2 &&
                strcmp(names + entry->st_name, name) == 0)
                first = entry;
        }
        assert_ptr_equal(symbol_table_holding(&table, value, STT_FUNC), smallest);
        assert_ptr_equal(symbol_table_named(&table, name, value % 2), first);
    }
    assert_non_null(table.by_name);
}

static struct gdb_arguments parse(char **words)
{
    int count = 0;
    while (words[count])
        count++;
    struct gdb_arguments arguments;
    gdb_arguments_parse(count, words, &arguments);
    return arguments;
}

static void test_the_core_is_found_on_a_gdb_command_line(void **state)
{
    (void)state;
    assert_string_equal(parse((char *[]){"gdb", "-ex", "bt", "-q", "python", "core", NULL}).core,
                        "core");
    assert_string_equal(parse((char *[]){"gdb", "--core=dump", "python", NULL}).core, "dump");
    assert_null(parse((char *[]){"gdb", "--args", "python", "-c", "pass", NULL}).core);
    assert_null(parse((char *[]){"gdb", "python", "-c", NULL}).core);
    assert_int_equal(parse((char *[]){"gdb", "python", "4194999", NULL}).pid, 4194999);
    assert_true(parse((char *[]){"gdb", "--interpreter", "mi2", NULL}).is_scripted);
    assert_false(parse((char *[]){"gdb", "-ix", "mi", "-i=console", NULL}).is_scripted);
}

int parser_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_that_is_not_utf8_is_escaped),
        cmocka_unit_test(test_numba_names_are_told_from_cxx_ones),
        cmocka_unit_test(test_a_line_table_that_ends_early_gives_no_line),
        cmocka_unit_test(test_alphas_and_unknown_series_have_no_layout),
        cmocka_unit_test(test_the_targets_debug_offsets_override_the_table),
        cmocka_unit_test(test_a_symbol_table_answers_as_a_pass_over_it_does),
        cmocka_unit_test(test_the_core_is_found_on_a_gdb_command_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
