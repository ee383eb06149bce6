#include "collect/small_core.h"

#include <unistd.h>
#include <zlib.h>

#include "collect/output_file.h"
#include "report/json.h"
#include "report/json_reader.h"
#include "report/redact/redact.h"
#include "unwinder/source/source_line_files.h"
#include "unwinder/support/text.h"
#include "unwinder/target/core.h"
#include "unwinder/target/core_writer.h"
#include "unwinder/target/proc/procfs.h"

enum { MAX_REPORT_SIZE = 256 << 20, SIZE_SIZE = 8 };

static struct output_file file_for(const char *pattern)
{
    return (struct output_file){
        .pattern = pattern, .option = "--core", .usual_name = "pyframes.core"};
}

struct error *small_core_check(const char *pattern)
{
    return output_file_check(file_for(pattern));
}

/** Its size, and then zlib's stream. */
static void pack_report(const struct snapshot *snapshot, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer json = {0};
    struct findings findings;
    findings_make(&arena, snapshot, &findings);
    report_json_process(snapshot, &findings, &(struct view){.full = true}, &json);
    uLongf size = compressBound(json.size);
    buffer_put_integer(out, json.size, SIZE_SIZE);
    compress2(buffer_extend(out, size), &size, (const Bytef *)json.data, json.size, Z_BEST_SPEED);
    buffer_truncate(out, SIZE_SIZE + size);
}

struct error *small_core_write(struct target *target, const struct snapshot *snapshot,
                               const struct options *options, struct buffer *messages)
{
    if (!target->threads.count)
        return error_create("cannot write %s: the target has no registers", options->core);
    AUTO_BUFFER struct buffer report = {0};
    pack_report(snapshot, &report);
    target->core.report = cursor_over(report.data, report.size);
    target->core.started = source_files_cutoff(target);
    if (target->is_local_process) {
        clock_gettime(CLOCK_REALTIME, &target->core.time);
        target->core.uid = procfs_status_number(target->pid, "Uid");
    }
    struct output_file file = file_for(options->core);
    struct error *error = output_file_open(&file);
    if (!error)
        error = output_file_close(&file, core_writer_write(target, file.fd), options->core_naming,
                                  target->pid);
    if (!error) {
        struct error *news = error_create(
            "the core is in %s%s", file.path,
            options->tells_of_secrets ? "; it has the process's memory, so it can hold secrets"
                                      : "");
        error_format(news, messages);
        error_destroy(news);
    }
    free(file.path);
    return error;
}

bool small_core_read_report(struct target *target, const struct options *options,
                            struct buffer *ret)
{
    struct cursor packed = target->core.report;
    uLongf size = cursor_integer(&packed, SIZE_SIZE);
    struct strings missing = size ? core_list_missing_files(target) : (struct strings){0};
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer json = {0};
    AUTO_BUFFER struct buffer warning = {0};
    if (!missing.count || size > MAX_REPORT_SIZE ||
        uncompress(buffer_extend(&json, size), &size, packed.next, packed.left) != Z_OK)
        return false;
    buffer_puts(&warning, "this is the report that was saved with the core, as a debugger would "
                          "need --sysroot for what is missing here: ");
    vector_each (path, &missing) {
        buffer_puts(&warning, path == missing.items ? "" : ", ");
        text_append_escaped(&warning, *path);
    }
    json_t *process = json_reader_value(&(struct json_reader){json.data, json.data + size, &arena});
    if (json_array_append_new(json_object_get(process, "warnings"), json_string(warning.data)) != 0)
        return false;
    buffer_truncate(&json, 0);
    buffer_puts(options->shows_secrets ? ret : &json,
                json_dumps(process, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10)));
    return options->shows_secrets || redact_saved_report(&json, ret);
}
