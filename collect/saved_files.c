#include "collect/saved_files.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "collect/progress.h"
#include "report/import/intake.h"
#include "report/json.h"
#include "report/json_writer.h"
#include "report/redact/redact.h"
#include "unwinder/support/text.h"

struct file_reader {
    struct output *output;
    size_t used;
};

static void reject(const char *where, const char *why, void *context)
{
    struct file_reader *reader = context;
    struct error *error = error_create("the report at %s %s, and is left out", where, why);
    AUTO_BUFFER struct buffer failure = {0};
    json_put_open(&failure, NULL, '{');
    json_put_string(&failure, "message", error->message);
    json_put_close(&failure, '}');
    output_add_failure(reader->output, &failure, false);
    progress_clear();
    error_report(error);
}

static bool take(const struct buffer *text, const char *where, void *context)
{
    struct file_reader *reader = context;
    AUTO_BUFFER struct buffer redacted = {0};
    if (!reader->output->options->shows_secrets) {
        if (!redact_saved_report(text, &redacted))
            return false;
        text = &redacted;
    }
    struct saved_report report;
    bool is_json = saved_report_read(&reader->output->job, text->data, text->size, &report);
    if (is_json && report.is_report && report.schema != REPORT_SCHEMA) {
        reject(where, "has a schema that this pyframes does not know", reader);
    } else if (is_json && report.is_report) {
        reader->used++;
        output_add_saved(reader->output, &report);
        if (report.damaged)
            reject(where, "has a process that is damaged", reader);
    }
    arena_deinit(&report.arena);
    return is_json;
}

/** Returns how many bytes it has left at the start of `data`: the first half of a character. */
static size_t feed_converted(struct intake *intake, iconv_t decoder, char *data, size_t size)
{
    size_t room = 2 * size;
    AUTO_FREE char *text = memory_zeroed(room);
    char *in = data, *out = text;
    iconv(decoder, &in, &size, &out, &room);
    intake_feed(intake, text, out - text);
    memmove(data, in, size);
    return size;
}

struct error *saved_files_read(struct output *output, const char *path)
{
    struct file_reader reader = {.output = output};
    enum { BLOCK_SIZE = 1 << 18 };
    bool is_stdin = strcmp(path, "-") == 0;
    // zlib passes through what is not compressed.
    gzFile file = is_stdin ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rb");
    if (!file)
        return error_advise(error_create("cannot open %s: %s", path, strerror(errno)),
                            "give files that `pyframes dump --json` wrote");
    struct intake intake = {
        .take = take, .reject = reject, .context = &reader, .name = is_stdin ? "stdin" : path};
    output_set_source(output, intake.name, true);
    AUTO_FREE char *block = memory_zeroed(BLOCK_SIZE);
    size_t before = output->job.failures.count;
    int size = gzread(file, block, BLOCK_SIZE), code = errno;
    // Windows' shells write what they redirect in UTF-16.
    bool is_wide = text_starts_with(block, "\xfe\xff") || text_starts_with(block, "\xff\xfe");
    iconv_t decoder = is_wide ? iconv_open("UTF-8//IGNORE", "UTF-16") : NULL;
    if ((intptr_t)decoder == -1) {
        gzclose(file);
        return error_advise(
            error_create("cannot read %s: it is in UTF-16, which this system cannot convert",
                         intake.name),
            "save it as UTF-8");
    }
    for (size_t mark = text_starts_with(block, "\xef\xbb\xbf") ? 3 : 0, left = 0; size > 0;
         size = gzread(file, block + left, BLOCK_SIZE - left), mark = 0) {
        if (is_wide)
            left = feed_converted(&intake, decoder, block, left + size);
        else
            intake_feed(&intake, block + mark, size - mark);
        progress_show("read %zu processes", output->job.processes.count);
    }
    gzclose(file);
    if (is_wide)
        iconv_close(decoder);
    intake_finish(&intake);
    progress_clear();
    if (reader.used + output->job.failures.count > before)
        return NULL;
    if (size < 0)
        return error_create("cannot read %s: %s", intake.name,
                            code ? strerror(code) : "it is damaged");
    if (!output->options->is_merge)
        return error_advise(error_create("%s is not a core file, and has no report in it", path),
                            "give a pid, a core, or a file that `pyframes dump --json` wrote");
    error_report(error_advise(error_create("warning: %s has no report in it", intake.name),
                              "collect them with `pyframes dump --json`"));
    return NULL;
}
