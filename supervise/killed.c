#include "supervise/killed.h"

#include <string.h>
#include <unistd.h>

#include "collect/output.h"
#include "report/json_writer.h"
#include "supervise/report_file.h"
#include "unwinder/target/proc/cgroup.h"
#include "unwinder/target/proc/procfs.h"

void killed_start(struct killed *killed)
{
    killed->counter = cgroup_find_kill_counter(0);
    killed->at_start = killed->told = cgroup_count_kills(killed->counter);
}

/** As a report with one error and no process, so that `merge` lists it with the rest. */
static void save(const struct options *options, pid_t pid, const char *message)
{
    char host[HOST_NAME_MAX + 1] = {0};
    gethostname(host, sizeof(host) - 1);
    AUTO_BUFFER struct buffer failure = {0};
    json_put_open(&failure, NULL, '{');
    json_put_number(&failure, "pid", pid);
    json_put_string(&failure, "host", host);
    json_put_string(&failure, "message", message);
    json_put_close(&failure, '}');
    struct report_file file;
    report_file_open(&file, options, pid, message);
    struct output output = {.options = options, .fd = file.fd};
    output_add_failure(&output, &failure, false);
    output_finish(&output);
    report_file_close(&file);
}

void killed_tell(struct killed *killed, const struct options *options, pid_t tid, bool is_command)
{
    if (!is_command && procfs_status_number(tid, "Tgid") != tid)
        return;
    long count = cgroup_count_kills(killed->counter), since_start = count - killed->at_start;
    bool has_risen = killed->told >= 0 && count > killed->told;
    if (!is_command && !has_risen)
        return;
    // Each kill accounts for one process, so that a later one is not put down to it.
    killed->told += has_risen;
    AUTO_ARENA struct arena arena = {0};
    const char *name = procfs_name(&arena, tid);
    const char *verdict =
        count < 0      ? "no cgroup here counts out-of-memory kills, but `dmesg` may tell of one"
        : !since_start ? "its cgroup has counted no out-of-memory kill"
        : !has_risen   ? "its cgroup has counted no further out-of-memory kill"
                       : arena_printf(&arena,
                                      "its cgroup has counted %ld out-of-memory kill%s since the "
                                        "command started",
                                      since_start, since_start == 1 ? "" : "s");
    const char *message = arena_printf(&arena, "process %d (%s) was killed by SIGKILL; %s", tid,
                                       name ? name : "?", verdict);
    if (options->watch.output && options->format == FORMAT_JSON)
        save(options, tid, message);
    else
        error_report(error_create("%s", message));
}

void killed_deinit(struct killed *killed)
{
    free(killed->counter);
}
