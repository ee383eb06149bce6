/** Reading saved reports. */
#include "report/import/intake.h"
#include "report/import/saved_report.h"
#include "testsuite/unit/unit.h"

static bool take(const struct buffer *text, const char *where, void *job)
{
    (void)where;
    struct saved_report report;
    bool is_json = saved_report_read(job, text->data, text->size, &report);
    vector_each (process, &report.processes)
        job_add_process(job, process->entry);
    arena_deinit(&report.arena);
    return is_json;
}

static void reject(const char *where, const char *why, void *job)
{
    (void)where;
    job_add_failure(job, (struct job_failure){.message = why});
}

static struct job job_of(const char *text, size_t block)
{
    struct job job = {0};
    struct intake intake = {.take = take, .reject = reject, .context = &job, .name = "input"};
    for (size_t size; (size = strnlen(text, block)); text += size)
        intake_feed(&intake, text, size);
    intake_finish(&intake);
    return job;
}

static void test_labelled_pieces_are_joined_however_they_are_read(void **state)
{
    (void)state;
    static const char text[] = "srun: job 7 queued\r\n"
                               "0: {\"schema\":1,\"processes\":[{\"pid\":10,\r\n"
                               "1: {\"schema\":1,\"processes\":[{\"pid\":11,\"threads\":[]}]}\r\n"
                               "0: \"threads\":[]}]}\r\n"
                               "2: {\"schema\":1,\"processes\":[{\"pid\":12,";
    for (size_t block = 1; block < sizeof(text); block++) {
        struct job job = job_of(text, block);
        assert_int_equal(job.processes.count, 2);
        assert_int_equal(job.processes.items[0]->pid + job.processes.items[1]->pid, 21);
        assert_int_equal(job.failures.count, 1);
        arena_deinit(&job.arena);
    }
}

static void test_each_kind_of_wait_is_read_back_with_its_holder(void **state)
{
    (void)state;
    for (enum wait_kind kind = WAIT_NONE + 1; kind <= WAIT_UNKNOWN; kind++) {
        AUTO_FREE char *text =
            memory_printf("{\"schema\":1,\"processes\":[{\"pid\":1,\"threads\":[{\"tid\":1,"
                          "\"frames\":[],\"waits_for\":"
                          "{\"kind\":\"%s\",\"holder\":2}},{\"tid\":2,\"frames\":[]}]}]}\n",
                          kind == WAIT_UNKNOWN ? "of-a-later-release" : wait_kinds[kind].name);
        struct job job = job_of(text, SIZE_MAX);
        const struct job_stack *main = job.processes.items[0]->main;
        assert_int_equal(main->wait->kind, kind);
        assert_int_equal(main->holder->tid, 2);
        arena_deinit(&job.arena);
    }
}

int import_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_labelled_pieces_are_joined_however_they_are_read),
        cmocka_unit_test(test_each_kind_of_wait_is_read_back_with_its_holder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
