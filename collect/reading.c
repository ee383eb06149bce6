#include "collect/reading.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collect/gpu_request.h"
#include "collect/repeated_samples.h"
#include "collect/small_core.h"
#include "cuda/codes.h"
#include "cuda/dump.h"
#include "report/import/saved_process.h"
#include "report/import/saved_view.h"
#include "report/json.h"
#include "report/redact/redact.h"
#include "report/redact/secret_name.h"
#include "report/text.h"
#include "unwinder/capture/capture.h"
#include "unwinder/capture/core_pages.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"
#include "unwinder/target/core.h"
#include "unwinder/target/live/live.h"
#include "unwinder/target/proc/procfs.h"

bool reading_wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fd) && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static void warn_if_no_python(struct capture *capture, const struct options *options)
{
    if (capture->python.state == CPYTHON_ABSENT && !options->expects_others &&
        !capture->snapshot->rank.is_launcher)
        target_warn(capture->target, "no CPython was found, so only native frames are shown");
    else if (capture->python.state == CPYTHON_IDLE)
        target_warn(capture->target, "no Python frames: the interpreter has not started, has shut "
                                     "down, or is in memory that cannot be read");
}

/** Whether a signal has stopped the process. Ask before holding it. */
static bool reading_is_stopped(int pid)
{
    // A traced process is in state `t` when it is stopped, and for a moment at each signal.
    const useconds_t moment = 50000;
    long sleeps = procfs_status_number(pid, "voluntary_ctxt_switches");
    if (procfs_state(pid) != 't')
        return procfs_state(pid) == 'T';
    bool is_under_run = procfs_is_named(procfs_status_number(pid, "TracerPid"), LIVE_TRACER_NAME);
    return is_under_run && usleep(moment) == 0 && procfs_state(pid) == 't' &&
           procfs_status_number(pid, "voluntary_ctxt_switches") == sleeps;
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
    if (!target->pid)
        return core_open(target->name, paths, ret);
    bool was_stopped = reading_is_stopped(target->pid);
    struct error *error = live_open(target->pid, paths, ret);
    if (!error)
        (*ret)->is_stopped = was_stopped;
    return error;
}

static void add_secret(struct cpython *py, uint64_t object, struct strings *secrets)
{
    int64_t number;
    const char *text = object_integer(py, object, &number)
                           ? arena_printf(py->arena, "%" PRId64, number)
                           : object_text(py, object);
    if (text)
        *vector_push(py->arena, secrets) = text;
}

/** A source line may pass a secret that has its name only as a variable of the function called. */
static void list_secret_variables(struct capture *capture, void *context)
{
    enum { MAX_FUNCTIONS = 256 };
    struct strings *secrets = context;
    struct address_map seen = {0};
    *secrets = (struct strings){0};
    vector_each (thread, &capture->threads) {
        vector_each (frame, &thread->python.frames) {
            if (!capture->options.source_lines || seen.count == MAX_FUNCTIONS ||
                address_map_get(&seen, frame->code->address))
                continue;
            address_map_put(capture->arena, &seen, frame->code->address, secrets);
            struct variables variables = {0};
            variables_read(&capture->python, frame, &variables);
            vector_each (variable, &variables.list)
                if (secret_name_matches(variable->name, strlen(variable->name)))
                    add_secret(&capture->python, variable->object, secrets);
        }
    }
}

static void read_while_held(struct capture *capture, void *secrets)
{
    list_secret_variables(capture, secrets);
    if (capture->target->kept.is_on)
        core_pages_keep(capture);
}

struct error *reading_take(struct target *target, const char *gpu_dump,
                           const struct options *options, struct snapshot **ret,
                           struct buffer *messages)
{
    // A core must have what any later report may ask for.
    bool is_all = options->core && target;
    bool shows_crash = options->group && target && target->signal.number;
    if (is_all)
        target_keep_pages(target);
    struct program *program = program_create(target ? target : target_create_empty());
    const struct repr_limits *values = options->locals || is_all ? &repr_whole : NULL;
    struct strings secrets = {0};
    const struct capture_options wanted = {
        .locals = values,
        .arguments = values,
        .thread_names = true,
        .waits = true,
        .listeners = options->findings_only,
        .tasks = options->tasks || options->findings_only || is_all,
        .source_lines =
            is_all || shows_crash ||
            (!options->findings_only && (!options->group || options->format == FORMAT_JSON)),
        .rank = true,
        .models = true,
        .collectives = is_all || options_need_json(options) || options->findings_only,
        .evidence = true,
        .may_sample_again = target && live_can_be_held_again(target),
        .native_lines =
            is_all || (!options->view.python_only && (!options->findings_only || shows_crash)),
        .native_plumbing = options->view.full,
        .while_held = read_while_held,
        .context = &secrets};
    struct capture *capture = options->duration > 0
                                  ? repeated_samples_take(program, &wanted, options->duration)
                                  : capture_take(program, &wanted);
    if (target)
        warn_if_no_python(capture, options);
    codes_warn_of_driver_error(capture->modules);
    struct error *error = gpu_dump       ? gpu_dump_read(gpu_dump, capture)
                          : options->gpu ? gpu_request_add(options, capture)
                                         : NULL;
    *ret = capture_finish(capture);
    (*ret)->is_stopped = program->target->is_stopped;
    if (!options->shows_secrets)
        redact_snapshot(*ret, &program->target->environment, &secrets);
    if ((*ret)->evidence.is_unconfirmed)
        repeated_samples_confirm_fault(program, *ret);
    // Under `run`, a fault that a handler has may turn out to be no crash.
    if (is_all && !error && (!target->signal.handling || (*ret)->evidence.signal.number))
        error = small_core_write(target, *ret, options, messages);
    (*ret)->has_locals = options->locals;
    (*ret)->has_tasks &= options->tasks || options->findings_only;
    program_destroy(program);
    return error;
}

void reading_put_title(const char *name, const struct options *options, struct reading *ret)
{
    if (options_need_json(options) || !options->findings_only)
        return;
    text_append_escaped(&ret->report, name);
    buffer_puts(&ret->report, ":\n");
}

static void put_text(const struct snapshot *snapshot, const struct sentences *sentences,
                     const struct options *options, bool colour, struct reading *ret)
{
    if (options->findings_only)
        report_findings(snapshot, sentences, colour, &ret->report);
    else
        report_text(snapshot, sentences, &options->view, colour, &ret->report);
    vector_each (warning, &snapshot->warnings) {
        buffer_puts(&ret->messages, "pyframes: warning: ");
        text_append_escaped(&ret->messages, *warning);
        buffer_putc(&ret->messages, '\n');
    }
}

void reading_report(const struct snapshot *snapshot, const struct options *options, bool colour,
                    struct reading *ret)
{
    AUTO_ARENA struct arena arena = {0};
    struct findings findings;
    struct sentences sentences;
    findings_make(&arena, snapshot, &findings);
    if (options_need_json(options)) {
        report_json_process(snapshot, &findings, &options->view, &ret->report);
        return;
    }
    sentences_make(&arena, snapshot, &findings, &sentences);
    put_text(snapshot, &sentences, options, colour, ret);
}

void reading_report_saved(const char *text, size_t size, const struct options *options, bool colour,
                          struct reading *ret)
{
    bool with_tasks = options->tasks || options->findings_only;
    if (options_need_json(options)) {
        saved_view_put(text, size, &options->view, options->locals, with_tasks, &ret->report);
        return;
    }
    AUTO_ARENA struct arena arena = {0};
    struct saved_process *saved =
        saved_process_read(&(struct json_reader){text, text + size, &arena},
                           (struct saved_frames){&arena, &(struct address_map){0}}, with_tasks);
    struct snapshot *snapshot = &saved->snapshot;
    const char *const lacking[] = {
        options->locals && !snapshot->has_locals ? "variables for --locals" : NULL,
        options->tasks && !snapshot->has_tasks ? "tasks for --tasks" : NULL,
        options->view.full && !saved->has_plumbing ? "more frames for --full" : NULL};
    for (size_t i = 0; i < COUNT_OF(lacking); i++)
        if (lacking[i])
            *vector_push(&arena, &snapshot->warnings) = arena_printf(
                &arena, "the report has no %s to show; give that option when it is saved",
                lacking[i]);
    snapshot->has_locals &= options->locals;
    put_text(snapshot, &saved->sentences, options, colour, ret);
}

void reading_deinit(struct reading *reading)
{
    buffer_deinit(&reading->report);
    buffer_deinit(&reading->messages);
}
