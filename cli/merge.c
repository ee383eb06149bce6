/** `pyframes merge`. */

#include <errno.h>
#include <getopt.h>
#include <iconv.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "cli/arguments/usage.h"
#include "cli/commands.h"
#include "collect/output.h"
#include "collect/progress.h"
#include "collect/selection.h"
#include "report/import/intake.h"
#include "report/json.h"
#include "report/json_writer.h"
#include "report/redact/redact.h"
#include "unwinder/support/text.h"

struct merge {
    struct output output;
    size_t used;
};

static void reject(const char *where, const char *why, void *context)
{
    struct merge *merge = context;
    struct error *error = error_create("the report at %s %s, and is left out", where, why);
    AUTO_BUFFER struct buffer failure = {0};
    json_put_open(&failure, NULL, '{');
    json_put_string(&failure, "message", error->message);
    json_put_close(&failure, '}');
    output_add_failure(&merge->output, &failure, false);
    progress_clear();
    error_report(error);
}

static bool take(const struct buffer *text, const char *where, void *context)
{
    struct merge *merge = context;
    AUTO_BUFFER struct buffer redacted = {0};
    if (!merge->output.options->shows_secrets) {
        if (!redact_saved_report(text, &redacted))
            return false;
        text = &redacted;
    }
    struct saved_report report;
    bool is_json = saved_report_read(&merge->output.job, text->data, text->size, &report);
    if (is_json && report.is_report && report.schema != REPORT_SCHEMA) {
        reject(where, "has a schema that this pyframes does not know", merge);
    } else if (is_json && report.is_report) {
        merge->used++;
        output_add_saved(&merge->output, &report);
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

static struct error *read_file(struct merge *merge, const char *path)
{
    enum { BLOCK_SIZE = 1 << 18 };
    bool is_stdin = strcmp(path, "-") == 0;
    // zlib passes through what is not compressed.
    gzFile file = is_stdin ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rb");
    if (!file)
        return error_advise(error_create("cannot open %s: %s", path, strerror(errno)),
                            "give files that `pyframes dump --json` wrote");
    struct intake intake = {
        .take = take, .reject = reject, .context = merge, .name = is_stdin ? "stdin" : path};
    AUTO_FREE char *block = memory_zeroed(BLOCK_SIZE);
    size_t before = merge->used + merge->output.job.failures.count;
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
        progress_show("read %zu processes", merge->output.job.processes.count);
    }
    gzclose(file);
    if (is_wide)
        iconv_close(decoder);
    intake_finish(&intake);
    progress_clear();
    if (merge->used + merge->output.job.failures.count > before)
        return NULL;
    if (size < 0)
        return error_create("cannot read %s: %s", intake.name,
                            code ? strerror(code) : "it is damaged");

    error_report(error_advise(error_create("warning: %s has no report in it", intake.name),
                              "collect them with `pyframes dump --json`"));
    return NULL;
}

int merge_main(int argc, char **argv)
{
    struct options options = {.group = true};
    int status = options_parse(argc, argv, false, &options);
    if (status >= 0)
        return status;
    if (options.locals || options.view.full || options.view.python_only || options.paths.exe ||
        options.paths.sysroot || options.timeout > 0 || options.selection.children ||
        selection_searches(&options.selection))
        return usage_error(
            "merge takes only --json, --format and --no-redact: give the other options to dump");
    if (optind == argc && isatty(STDIN_FILENO))
        return usage_error("merge needs files, or reports on its standard input");
    struct merge merge = {.output = {.options = &options, .fd = STDOUT_FILENO}};
    status = EXIT_SUCCESS;
    for (int i = optind; i < MAX(argc, optind + 1); i++) {
        struct error *error = read_file(&merge, i < argc ? argv[i] : "-");
        if (error) {
            error_report(error);
            status = EXIT_FAILURE;
        }
    }
    bool has_processes = merge.output.job.processes.count;
    if (!has_processes)
        error_report(error_create("there is no process to merge"));
    return output_finish(&merge.output) && has_processes ? status : EXIT_FAILURE;
}
