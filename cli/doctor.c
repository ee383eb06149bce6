/** `pyframes doctor`. Each check has its own process, so that none can block the others. */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/arguments/usage.h"
#include "cli/commands.h"
#include "collect/pool.h"
#include "cuda/codes.h"
#include "doctor/checks.h"
#include "report/json.h"
#include "report/json_writer.h"
#include "unwinder/support/process.h"

enum { TIME_LIMIT_MS = 1750 };
enum { PART_STATUS, PART_DETAIL, PART_FIX };

struct doctor {
    int pid;
    bool json, has_blocker;
    int64_t deadline;
    struct buffer out;
};

static void run_check(size_t index, struct buffer parts[static POOL_PARTS], void *context)
{
    const struct doctor *doctor = context;
    AUTO_ARENA struct arena arena = {0};
    struct subject subject;
    struct check check = {0};
    struct error *error = subject_open(&arena, doctor->pid, &subject);
    if (error)
        check_say(&check, CHECK_SKIPPED, NULL, "%s", error->message);
    else
        checks[index].run(&subject, &check);
    buffer_putc(&parts[PART_STATUS], check.status);
    parts[PART_DETAIL] = check.detail;
    buffer_puts(&parts[PART_FIX], check.fix ? check.fix : "");
    error_destroy(error);
    target_destroy(subject.process);
}

static int64_t time_left(size_t index, void *context)
{
    (void)index;
    return MAX(((const struct doctor *)context)->deadline - process_now_ms(), 1);
}

static void print_check(size_t index, const struct pool_result *result, void *context)
{
    struct doctor *doctor = context;
    const struct buffer *parts = result->parts;
    struct check check = {0};
    AUTO_FREE char *fix = parts[PART_FIX].size ? memory_printf("%.*s", (int)parts[PART_FIX].size,
                                                               parts[PART_FIX].data)
                                               : NULL;
    if (result->end == POOL_DONE) {
        check = (struct check){.status = (enum check_status)parts[PART_STATUS].data[0], .fix = fix};
        buffer_append(&check.detail, parts[PART_DETAIL].data, parts[PART_DETAIL].size);
    } else {
        check_say(&check, CHECK_SKIPPED, NULL,
                  result->end == POOL_DIED ? "The check crashed"
                                           : "No answer in time: a file system may be stuck");
    }
    doctor->has_blocker |= check.status == CHECK_BLOCKER;
    if (doctor->json) {
        json_put_open(&doctor->out, NULL, '{');
        json_put_string(&doctor->out, "id", checks[index].id);
        json_put_string(&doctor->out, "status", check_status_name(check.status));
        json_put_string(&doctor->out, "detail", buffer_text(&check.detail));
        json_put_string(&doctor->out, "fix", check.fix);
        json_put_close(&doctor->out, '}');
    } else {
        check_format(checks[index].id, &check, &doctor->out);
    }
    buffer_deinit(&check.detail);
}

static int name_error(const char *text)
{
    char *end;
    uint64_t code = strtoull(text, &end, 0);
    if (*end || end == text)
        return usage_error("--error takes a number, such as 0x406e400000014");
    AUTO_ARENA struct arena arena = {0};
    puts(codes_error_name(&arena, code));
    return EXIT_SUCCESS;
}

int doctor_main(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"error", required_argument, NULL, 'e'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct doctor doctor = {.deadline = process_now_ms() + TIME_LIMIT_MS};
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option != 'j')
            return option == 'e'   ? name_error(optarg)
                   : option == 'h' ? usage_help()
                                   : usage_bad_option(option, argv);
        doctor.json = true;
    }
    char *end = "";
    long pid = optind < argc ? strtol(argv[optind], &end, 10) : 0;
    if (argc - optind > 1 || *end || (optind < argc && pid <= 0))
        return usage_error("doctor takes one pid, or none");
    doctor.pid = (int)MIN(pid, INT_MAX);
    struct error *error = doctor.pid ? subject_require(doctor.pid) : NULL;
    if (error) {
        error_report(error);
        return EXIT_FAILURE;
    }
    if (doctor.json)
        buffer_printf(&doctor.out, "{\"schema\": %d, \"checks\": [", REPORT_SCHEMA);
    pool_run(&(struct pool){CHECK_COUNT, run_check, print_check, time_left, &doctor});
    buffer_puts(&doctor.out, doctor.json ? "]}\n" : "");
    bool is_written = buffer_write_fd(&doctor.out, STDOUT_FILENO);
    buffer_deinit(&doctor.out);
    return is_written && !doctor.has_blocker ? EXIT_SUCCESS : EXIT_FAILURE;
}
