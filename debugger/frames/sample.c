#include "debugger/frames/sample.h"

#include <sys/stat.h>

#include "debugger/gdb/channel.h"
#include "debugger/gdb/described_target.h"
#include "debugger/gdb/pages.h"
#include "debugger/trampoline/traced_thread.h"
#include "unwinder/capture/capture.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/languages/cython_name.h"
#include "unwinder/languages/cython_variables.h"
#include "unwinder/support/text.h"
#include "unwinder/target/core.h"
#include "unwinder/target/proc/procfs.h"

static void forget_capture(struct session *session)
{
    capture_discard(session->capture);
    free(session->core_key);
    free(session->failure);
    session->capture = NULL;
    session->parked = (struct parked_threads){0};
    session->core_key = session->failure = NULL;
}

void sample_drop_if_abandoned(struct session *session)
{
    if (!channel_was_abandoned())
        return;
    forget_capture(session);
    program_destroy(session->program);
    session->program = NULL;
}

static void read_cython_variables(struct capture *capture, struct stack *stack)
{
    vector_each (frame, &stack->frames) {
        if (!frame->origin || !frame->origin->line || capture->python.state != CPYTHON_RUNNING)
            continue;
        int earlier = 0;
        for (const struct frame *inner = frame;
             inner-- > stack->frames.items && inner->native == frame->native;)
            earlier +=
                inner->cython && strcmp(inner->cython->function, frame->origin->function) == 0;
        struct variables variables = {0};
        if ((frame->compiled = cython_variables_read(&capture->python, frame->native,
                                                     frame->origin->function, earlier)))
            variables_read(&capture->python, frame->compiled, &variables);
        vector_each (variable, &variables.list) {
            AUTO_BUFFER struct buffer text = {0};
            if (variable->object)
                repr_append(&capture->python, variable->object,
                            variable->is_argument ? &repr_argument : &repr_variable, &text);
            *vector_push(capture->arena, &frame->locals) = (struct local){
                variable->name,
                arena_strdup(capture->arena, variable->object ? text.data : variable->text),
                variable->is_argument, variable->object, 0};
        }
    }
}

static void take(struct session *session, struct target *target)
{
    static const struct capture_options options = {.locals = &repr_variable,
                                                   .arguments = &repr_argument,
                                                   .thread_names = true,
                                                   .waits = true,
                                                   .progress = channel_progress};
    if (session->program)
        program_update(session->program, target);
    else
        session->program = program_create(target);
    static struct pages_habit habit;
    pages_start_stop(target, &habit);
    parked_threads_find(session->parking, target, &session->parked);
    session->capture = capture_take(session->program, &options);
    vector_each (thread, &session->capture->threads)
        read_cython_variables(session->capture, &thread->stack);
    parked_threads_apply(&session->parked, session->capture);
    sample_drop_if_abandoned(session);
}

void sample_core(struct session *session, const char *path, const struct target_paths *paths)
{
    struct stat status = {0};
    stat(path, &status);
    char *key = memory_printf("%lu %lu %ld %s %s", status.st_dev, status.st_ino, status.st_mtime,
                              paths->exe ? paths->exe : "", paths->sysroot ? paths->sysroot : "");
    if (session->core_key && strcmp(key, session->core_key) == 0) {
        free(key);
        return;
    }
    forget_capture(session);
    session->core_key = key;
    struct target *target;
    struct error *error = core_open(path, paths, &target);
    if (error)
        session->failure = memory_printf("%s", error->message);
    else
        take(session, target);
    error_destroy(error);
}

void sample_as_described(struct session *session, struct request *request, bool lists_files)
{
    const char *files = request_section(request, "files");
    const char *sysroot = request_quoted(request, request_section(request, "sysroot"), "\"", "\"");
    const char *core = request_quoted(request, files, "Local core dump file:\n\t`", "', ");
    struct target_paths paths = {
        .exe = request_quoted(request, files, "Local exec file:\n\t`", "', "),
        .sysroot = sysroot && *sysroot && !text_starts_with(sysroot, "target:") ? sysroot : NULL,
    };
    if (paths.exe && (text_starts_with(paths.exe, "target:") || !core))
        paths.exe = NULL;
    if (core) {
        sample_core(session, request_own_path(request, core), &paths);
        return;
    }
    struct debugger_description description = {
        .inferior = request->inferior,
        // cuda-gdb's heading goes on with " + CUDA support".
        .is_local = !lists_files || strstr(files, "Native process"),
        .mappings = request_plain(request, request_section(request, "mappings"), ' '),
        .auxv = request_plain(request, request_section(request, "auxv"), ' '),
        .sections = files,
        .threads = request_section(request, "threads"),
        .paths = paths,
    };
    forget_capture(session);
    take(session, debugger_open(&description, pages_read));
}

static bool add_thread(struct target *target, int tid)
{
    struct target_thread thread;
    if (!traced_thread_read(target, tid, &thread))
        return strchr("ZX", procfs_state(tid));
    *vector_push(&target->arena, &target->threads) = thread;
    return target->threads.count < TARGET_MAX_THREADS;
}

static bool add_threads(struct target *target, const struct registers *frame)
{
    procfs_each (task, "/proc/%d/task", target->pid)
        if (!add_thread(target, task.number))
            return false;
    bool has_frame = false;
    vector_each (thread, &target->threads)
        has_frame |= memcmp(&thread->registers, frame, sizeof(*frame)) == 0;
    return has_frame;
}

bool sample_again(struct session *session, const struct registers *frame)
{
    const struct target *last = session->capture ? session->capture->target : NULL;
    if (!last || !last->is_local_process)
        return false;
    struct target *target = debugger_open(
        &(struct debugger_description){
            .pid = last->pid, .is_local = true, .may_reuse_mappings = true, .paths = last->paths},
        pages_read);
    if (!add_threads(target, frame)) {
        target_destroy(target);
        return false;
    }
    forget_capture(session);
    take(session, target);
    return session->capture;
}
