#include "cli/reading.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/redact.h"
#include "cuda/codes.h"
#include "cuda/dump.h"
#include "report/json.h"
#include "report/text.h"
#include "unwinder/capture/capture.h"
#include "unwinder/support/text.h"
#include "unwinder/target/core.h"
#include "unwinder/target/live.h"

bool reading_wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fd) && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static void warn_if_no_python(struct capture *capture)
{
    if (capture->python.state == CPYTHON_ABSENT)
        target_warn(capture->target, "no CPython was found, so only native frames are shown");
    else if (capture->python.state == CPYTHON_IDLE)
        target_warn(capture->target, "no Python frames: the interpreter has not started, has shut "
                                     "down, or is in memory that cannot be read");
}

struct error *reading_open(const struct selected *target, const struct target_paths *paths,
                           struct target **ret)
{
    if (target->held) {
        *ret = target->held;
        return NULL;
    }
    if (target->pid < 0)
        return error_advise(error_create("cannot read process %s: no such process", target->name),
                            "check the pid with `ps`");
    return target->pid ? live_open(target->pid, paths, ret) : core_open(target->name, paths, ret);
}

struct error *reading_take(struct target *target, const char *gpu_dump,
                           const struct options *options, struct snapshot **ret)
{
    struct program *program = program_create(target ? target : target_create_empty());
    const struct repr_limits *values = options->locals ? &repr_whole : NULL;
    struct capture *capture = capture_take(
        program, &(struct capture_options){.locals = values,
                                           .arguments = values,
                                           .thread_names = true,
                                           .waits = true,
                                           .tasks = options->tasks || options->findings_only,
                                           .rank = true,
                                           .evidence = true,
                                           .native_lines = !options->view.python_only &&
                                                           !options->findings_only,
                                           .native_plumbing = options->view.full});
    if (target)
        warn_if_no_python(capture);
    codes_warn_of_driver_error(capture->modules);
    struct error *error = gpu_dump ? gpu_dump_read(gpu_dump, capture) : NULL;
    *ret = capture_finish(capture);
    if (options->redact)
        redact_snapshot(*ret, &program->target->environment);
    program_destroy(program);
    return error;
}

void reading_report(const struct snapshot *snapshot, const struct options *options, bool colour,
                    struct reading *ret)
{
    struct arena arena = {0};
    struct findings findings;
    findings_make(&arena, snapshot, &findings);
    if (options_need_json(options)) {
        report_json_process(snapshot, &findings, &options->view, &ret->report);
    } else {
        if (options->findings_only)
            report_findings(snapshot, &findings, colour, &ret->report);
        else
            report_text(snapshot, &findings, &options->view, colour, &ret->report);
        vector_each (warning, &snapshot->warnings) {
            buffer_puts(&ret->messages, "pyframes: warning: ");
            text_append_escaped(&ret->messages, *warning);
            buffer_putc(&ret->messages, '\n');
        }
    }
    arena_deinit(&arena);
}

struct error *reading_make(struct target *target, const char *gpu_dump,
                           const struct options *options, bool colour, struct reading *ret)
{
    bool has_host = target;
    struct snapshot *snapshot;
    struct error *error = reading_take(target, gpu_dump, options, &snapshot);
    if (has_host || !error)
        reading_report(snapshot, options, colour, ret);
    snapshot_destroy(snapshot);
    return error;
}

void reading_deinit(struct reading *reading)
{
    buffer_deinit(&reading->report);
    buffer_deinit(&reading->messages);
}
