#include "cli/reading.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda/codes.h"
#include "cuda/dump.h"
#include "report/json.h"
#include "report/text.h"
#include "unwinder/capture/capture.h"
#include "unwinder/support/text.h"

bool reading_wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fd) && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static void warn_if_no_python(struct snapshot *snapshot)
{
    if (snapshot->python.state == CPYTHON_ABSENT)
        target_warn(snapshot->target, "no CPython was found, so only native frames are shown");
    else if (snapshot->python.state == CPYTHON_IDLE)
        target_warn(snapshot->target, "no Python frames: the interpreter has not started, has shut "
                                      "down, or is in memory that cannot be read");
}

struct error *reading_make(struct target *target, const char *gpu_dump,
                           const struct options *options, bool colour, struct reading *ret)
{

    bool has_host = target;
    if (!has_host)
        target = target_create_empty();
    const struct repr_limits *values = options->locals ? &repr_whole : NULL;
    struct snapshot *snapshot = snapshot_take(
        target, &(struct snapshot_options){.locals = values,
                                           .arguments = values,
                                           .thread_names = true,
                                           .waits = true,
                                           .rank = true,
                                           .native_lines = !options->view.python_only &&
                                                           !options->findings_only,
                                           .native_plumbing = options->view.full});
    if (has_host)
        warn_if_no_python(snapshot);
    codes_warn_of_driver_error(&snapshot->modules);
    struct error *error = gpu_dump ? gpu_dump_read(gpu_dump, snapshot) : NULL;
    if (error && !has_host) {
        snapshot_destroy(snapshot);
        return error;
    }
    struct findings findings;
    findings_make(snapshot, &findings);
    if (options_need_json(options)) {
        report_json_process(snapshot, &findings, &options->view, &ret->report);
    } else {
        if (options->findings_only)
            report_findings(snapshot, &findings, colour, &ret->report);
        else
            report_text(snapshot, &findings, &options->view, colour, &ret->report);
        vector_each (warning, &target->warnings) {
            buffer_puts(&ret->messages, "pyframes: warning: ");
            text_append_escaped(&ret->messages, *warning);
            buffer_putc(&ret->messages, '\n');
        }
    }
    snapshot_destroy(snapshot);
    return error;
}

void reading_deinit(struct reading *reading)
{
    buffer_deinit(&reading->report);
    buffer_deinit(&reading->messages);
}
