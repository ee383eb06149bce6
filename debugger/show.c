/** Putting the Python frames of a stop in place. */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "cuda/codes.h"
#include "debugger/added_files.h"
#include "debugger/channel.h"
#include "debugger/described_target.h"
#include "debugger/hooks.h"
#include "debugger/overlay.h"
#include "debugger/processor.h"
#include "debugger/selected.h"
#include "debugger/session.h"
#include "debugger/symbol_file.h"
#include "unwinder/capture/capture.h"
#include "unwinder/capture/describe.h"
#include "unwinder/capture/numba_values.h"
#include "unwinder/jit/object.h"
#include "unwinder/support/text.h"
#include "unwinder/target/core.h"

enum { MAX_PRINTED_WARNINGS = 3 };

enum overlay_use {
    OVERLAY_NONE,
    OVERLAY_FIRST, // the debugger has no symbols yet
    OVERLAY_LATE,  // it has, so they must be loaded again behind the overlay
};

static const struct snapshot_options snapshot_options = {.locals = &repr_variable,
                                                         .arguments = &repr_argument,
                                                         .thread_names = true,
                                                         .waits = true,
                                                         .progress = channel_progress};

static void forget_snapshot(struct session *session)
{
    snapshot_destroy(session->snapshot);
    free(session->core_key);
    free(session->failure);
    session->snapshot = NULL;
    session->core_key = session->failure = NULL;
}

static void open_core(struct session *session, const char *path, const struct target_paths *paths)
{
    struct stat status = {0};
    stat(path, &status);
    char *key = memory_printf("%lu %lu %ld %s %s", status.st_dev, status.st_ino, status.st_mtime,
                              paths->exe ? paths->exe : "", paths->sysroot ? paths->sysroot : "");
    if (session->core_key && strcmp(key, session->core_key) == 0) {
        free(key);
        return;
    }
    forget_snapshot(session);
    session->core_key = key;
    struct target *target;
    struct error *error = core_open(path, paths, &target);
    if (error)
        session->failure = memory_printf("%s", error->message);
    else
        session->snapshot = snapshot_take(target, &snapshot_options);
    error_destroy(error);
}

static bool lists_files(const struct request *request)
{
    return strcmp(request->argument, "files-known") != 0;
}

static void open_process(struct session *session, struct request *request,
                         const struct target_paths *paths)
{
    struct debugger_description description = {
        .inferior = request->inferior,
        // cuda-gdb's heading goes on with " + CUDA support".
        .is_local =
            !lists_files(request) || strstr(request_section(request, "files"), "Native process"),
        .mappings = request_plain(request, request_section(request, "mappings"), ' '),
        .auxv = request_plain(request, request_section(request, "auxv"), ' '),
        .sections = request_section(request, "files"),
        .threads = request_section(request, "threads"),
        .paths = *paths,
    };
    forget_snapshot(session);
    session->snapshot =
        snapshot_take(debugger_open(&description, channel_read_page), &snapshot_options);
    if (channel_was_abandoned())
        forget_snapshot(session);
}

static const char *symbols_path(struct request *request)
{
    return request_quoted(request, request_section(request, "files"), "Symbols from \"", "\".");
}

static void take_snapshot(struct session *session, struct request *request)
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
    if (core)
        open_core(session, request_own_path(request, core), &paths);
    else
        open_process(session, request, &paths);
}

static bool has_frames_to_show(const struct session *session)
{
    if (!session->snapshot || session->view == VIEW_OFF)
        return false;
    vector_each (thread, &session->snapshot->threads)
        if (thread->python.frames.count)
            return true;
    return false;
}

/** Odd, so never 0, and positive in the debugger's arithmetic. */
static uint64_t tag_of(const struct buffer *file, int inferior)
{
    return (address_map_hash(file->data, file->size) + 4UL * inferior) >> 1 | 1;
}

/** Keep the loaded file if the frames are the same, as they are while stepping through C. */
static void make_symbol_file(struct session *session, const struct request *request)
{
    AUTO_BUFFER struct buffer file = {0};
    if (session->frames_tag && session->frames_tag == request->loaded_frames) {
        symbol_file_write(session->snapshot, session->frames_base, &file);
        if (tag_of(&file, request->inferior) == session->frames_tag)
            return;
        buffer_truncate(&file, 0);
    }
    session->frames_base =
        session->frames_base ? session->frames_base + session->frames_size : WIRE_VIRTUAL_START;
    session->frames_size = symbol_file_write(session->snapshot, session->frames_base, &file);
    session->frames_tag = tag_of(&file, request->inferior);
    channel_send(WIRE_FILE, SLOT_FRAMES, file.data, file.size);
}

static void load_symbols(struct session *session, struct request *request)
{
    if (!session->snapshot || session->snapshot->python.state == CPYTHON_ABSENT ||
        session->view == VIEW_OFF)
        return;
    added_files_update(session, request);
    if (!has_frames_to_show(session))
        return;
    // -readnow: the next file takes this one's name, so nothing may be left to read.
    if (session->frames_tag != request->loaded_frames)
        request_run_on_slot(request, "add-symbol-file -readnow", SLOT_FRAMES);
    buffer_printf(&request->reply,
                  "pyframes-set $pyframes_file %#" PRIx64 "\npyframes-set $pyframes_spliced 1\n",
                  session->frames_tag);
}

static void send_steps(const struct session *session, const struct splice *splice)
{
    if (splice->steps.count)
        processor_tell_module(session->snapshot->target->arch);
    AUTO_BUFFER struct buffer steps = {0};
    vector_each (step, &splice->steps)
        if (!step->is_natural)
            buffer_append(&steps, &step->wire, sizeof(step->wire));
    channel_send(WIRE_STEPS, 0, steps.data, steps.size);
}

static void replace_overlay(struct session *session, struct request *request,
                            const struct splice *splice, enum overlay_use use)
{
    AUTO_BUFFER struct buffer file = {0};
    if (splice->steps.count && (use != OVERLAY_NONE || request->loaded_overlay))
        overlay_write(session->snapshot->target->arch, splice, &file);
    uint64_t tag = file.size ? tag_of(&file, request->inferior) : 0;
    if (tag == request->loaded_overlay)
        return;
    if (request->loaded_overlay) {
        buffer_puts(&request->reply, "pyframes-set $pyframes_overlay 0\n");
        request_run_on_slot(request, "remove-symbol-file", SLOT_OVERLAY);
    }
    if (!tag || use == OVERLAY_NONE)
        return;
    channel_send(WIRE_FILE, SLOT_OVERLAY, file.data, file.size);
    request_run_on_slot(request, "add-symbol-file", SLOT_OVERLAY);
    buffer_printf(&request->reply, "pyframes-set $pyframes_overlay %#" PRIx64 "\n", tag);
    if (use == OVERLAY_FIRST)
        return;
    // The debugger takes an address's rules from the first file that has any.
    added_files_remove(session, request);
    request_run_quietly(request, "nosharedlibrary", NULL);
    if (symbols_path(request))
        request_run_quietly(request, "symbol-file", symbols_path(request));
    request_run_quietly(request, "sharedlibrary", NULL);
}

static void splice_frames(struct session *session, struct request *request,
                          enum overlay_use overlay)
{
    struct splice splice = {0};
    size_t selected = selected_python_index(session, request);
    session->uses_overlay = overlay != OVERLAY_NONE;
    if (has_frames_to_show(session)) {
        make_symbol_file(session, request);
        bool is_live = !session->core_key;
        // An overlay must not depend on the debugger's files: it may have read none yet.
        splice_plan(&request->arena, session->snapshot,
                    &(struct splice_options){.base = session->frames_base,
                                             .brief = session->view == VIEW_BRIEF,
                                             .spare_innermost = is_live && request->is_eager,
                                             .live = is_live,
                                             .sight_of = overlay == OVERLAY_NONE ? sight_of : NULL,
                                             .context = &session->sight},
                    &splice);
    }
    selected_follow_splice(session, request, selected, &splice);
    send_steps(session, &splice);
    replace_overlay(session, request, &splice, overlay);
}

/** The debugger prints the variables of such code itself, in every backtrace. */
static void doubt_optimised_variables(struct session *session, struct request *request)
{
    vector_each (thread, &session->snapshot->threads) {
        vector_each (frame, &thread->frames) {
            if (session->has_doubted || !frame->numba || !frame->line || frame->line_is_definition)
                continue;
            session->has_doubted = true;
            if (numba_values_are_optimised(&session->snapshot->python))
                request_echo(request,
                             "Numba has optimised this code, so the values shown for its variables "
                             "may be wrong. Run with NUMBA_OPT=0 for true ones.\n");
        }
    }
}

/** The debugger met the loop before the function that it is named after. */
static void rename_prange_loops(struct session *session, struct request *request)
{
    vector_each (thread, &session->snapshot->threads) {
        vector_each (frame, &thread->frames) {
            if (session->has_nameless_loops && frame->numba && frame->numba->is_prange) {
                session->has_nameless_loops = false;
                buffer_puts(&request->reply, "pyframes-reload\n");
            }
        }
    }
}

static void print_new_warnings(struct session *session, struct request *request)
{
    if (!session->snapshot || session->snapshot->python.state == CPYTHON_ABSENT ||
        session->view == VIEW_OFF)
        return;
    doubt_optimised_variables(session, request);
    int count = 0;
    vector_each (warning, &session->snapshot->target->warnings) {
        uint64_t hash = address_map_hash(*warning, strlen(*warning));
        if (address_map_get(&session->warned, hash))
            continue;
        address_map_put(&session->arena, &session->warned, hash, session);
        AUTO_BUFFER struct buffer line = {0};
        buffer_puts(&line, "pyframes: warning: ");
        text_append_escaped(&line, ++count > MAX_PRINTED_WARNINGS ? "`pyframes status` has more"
                                                                  : *warning);
        buffer_putc(&line, '\n');
        if (count <= MAX_PRINTED_WARNINGS + 1)
            request_echo(request, line.data);
    }
}

/** Fails if the request leaves the debugger's files out, and they may have changed. */
static bool look_at_stop(struct session *session, struct request *request)
{
    bool files_known = lists_files(request) || sight_is_for(&session->sight, request);
    if (files_known) {
        take_snapshot(session, request);
        if (lists_files(request))
            sight_update(&session->sight, request, session->snapshot);
        files_known = sight_covers(&session->sight, session->snapshot);
    }
    buffer_printf(&request->reply, "pyframes-set $pyframes_files_known %d\n", files_known);
    return files_known || lists_files(request);
}

void show_handle(struct session *session, struct request *request)
{
    if (!look_at_stop(session, request) || channel_was_abandoned())
        return;
    if (session->snapshot)
        codes_warn_of_driver_error(&session->snapshot->modules);
    // The user may have replaced a hook since the start, and the target must never run without
    // them.
    hooks_install(request, false);
    splice_frames(session, request,
                  session->core_key && !request->can_read ? OVERLAY_LATE : OVERLAY_NONE);
    if (session->snapshot)
        rename_prange_loops(session, request);
    load_symbols(session, request);
    print_new_warnings(session, request);
    buffer_printf(&request->reply, "pyframes-set $pyframes_fresh %#x\n", request->inferior);
}

void show_early_overlay(struct session *session, struct request *request, const char *core)
{
    open_core(session, core, &(struct target_paths){0});
    splice_frames(session, request, OVERLAY_FIRST);
    // The symbols must wait: with any loaded, the debugger asks before it reads the program's.
    session->frames_tag = session->frames_size = 0;
    send_steps(session, &(struct splice){0});
}
