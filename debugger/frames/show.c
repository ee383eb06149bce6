/** Putting the Python frames of a stop in place. */
#include <inttypes.h>
#include <string.h>

#include "cuda/codes.h"
#include "debugger/expressions/results.h"
#include "debugger/frames/sample.h"
#include "debugger/frames/selected.h"
#include "debugger/frames/splice/overlay.h"
#include "debugger/frames/threads.h"
#include "debugger/gdb/channel.h"
#include "debugger/gdb/hooks.h"
#include "debugger/gdb/processor.h"
#include "debugger/jit/added_files.h"
#include "debugger/jit/static_data.h"
#include "debugger/session/session.h"
#include "debugger/trampoline/traced_thread.h"
#include "unwinder/languages/numba_values.h"
#include "unwinder/support/text.h"

enum { MAX_PRINTED_WARNINGS = 3 };

enum overlay_use {
    OVERLAY_NONE,
    OVERLAY_FIRST, // the debugger has no symbols yet
    OVERLAY_LATE,  // it has, so they must be loaded again behind the overlay
};

static bool has_frames_to_show(const struct session *session)
{
    if (!session->capture || session->record.view == VIEW_OFF)
        return false;
    // With no Python frame, native ones may still hold objects.
    return session->capture->python.state == CPYTHON_RUNNING;
}

/** A hash of the file for the script to hold. It is never 0, and is positive as a signed number. */
static uint64_t tag_of(const struct buffer *file, int inferior)
{
    return (address_map_hash(file->data, file->size) + 4UL * inferior) >> 1 | 1;
}

static void load_symbols(struct session *session, struct request *request)
{
    static_data_update(session, request);
    if (!session->capture || session->capture->python.state == CPYTHON_ABSENT ||
        session->record.view == VIEW_OFF)
        return;
    added_files_update(session, request);
    if (has_frames_to_show(session))
        frame_files_load(&session->frames.files, request);
}

/** With no Python frames in place, a trampoline must still lead somewhere. */
static void send_trampoline_rules(const struct session *session)
{
    AUTO_BUFFER struct buffer rules = {0};
    vector_each (thread, &session->parked.list) {
        struct wire_rule rule = parked_threads_rule(thread);
        buffer_append(&rules, &rule, sizeof(rule));
    }
    channel_send(WIRE_RULES, 0, rules.data, rules.size);
}

static void send_rules(const struct session *session, const struct splice *splice)
{
    if (session->capture)
        processor_tell_module(session->capture->target->arch);
    AUTO_BUFFER struct buffer rules = {0};
    vector_each (rule, &splice->rules)
        if (!rule->is_natural)
            buffer_append(&rules, &rule->wire, sizeof(rule->wire));
    if (rules.size)
        channel_send(WIRE_RULES, 0, rules.data, rules.size);
    else
        send_trampoline_rules(session);
}

static const char *symbols_path(struct request *request)
{
    return request_quoted(request, request_section(request, "files"), "Symbols from \"", "\".");
}

static void replace_overlay(struct session *session, struct request *request,
                            const struct splice *splice, enum overlay_use use)
{
    AUTO_BUFFER struct buffer file = {0};
    if (session->capture && splice->rules.count && (use != OVERLAY_NONE || request->loaded_overlay))
        overlay_write(session->capture->target->arch, splice, &file);
    uint64_t tag = file.size ? tag_of(&file, request->inferior) : 0;
    if (tag == request->loaded_overlay)
        return;
    if (request->loaded_overlay) {
        buffer_puts(&request->reply, "_pyframes-forget-overlay\n");
        request_run_on_slot(request, "remove-symbol-file", SLOT_OVERLAY);
    }
    if (!tag || use == OVERLAY_NONE)
        return;
    if (session->capture->target->arch->overlay_needs_code)
        buffer_puts(&request->reply, "_pyframes-trust-for-overlay\n");
    channel_send(WIRE_FILE, SLOT_OVERLAY, file.data, file.size);
    request_run_on_slot(request, "add-symbol-file", SLOT_OVERLAY);
    buffer_printf(&request->reply, "_pyframes-set $pyframes_overlay %#" PRIx64 "\n", tag);
    if (use == OVERLAY_FIRST)
        return;
    // The debugger takes an address's rules from the first file that has any.
    added_files_remove(session, request);
    request_run_quietly(request, "nosharedlibrary", NULL);
    if (symbols_path(request))
        request_run_quietly(request, "symbol-file", symbols_path(request));
    request_run_quietly(request, "sharedlibrary", NULL);
}

/** Put each parked thread at the address that its Python frame has been given. */
static void move_to_trampolines(struct session *session, struct request *request)
{
    vector_each (thread, &session->capture->threads) {
        struct parked_thread *parked = parked_threads_get(&session->parked, thread->os.tid);
        if (!parked || !parked->shows_line)
            continue;
        uint64_t pc =
            virtual_frames_pc_at(&session->frames, (struct virtual_place){.tid = parked->tid});
        if (pc < WIRE_VIRTUAL_START && pc != parked->registers.value[REGISTER_PC] &&
            traced_thread_move(session->capture->target, parked->tid, pc,
                               parked->line.trampoline_sp)) {
            registers_set(&parked->registers, REGISTER_PC, pc);
            thread->os.registers = parked->registers;
            request_note_move(request, parked->line.trampoline_sp);
        }
    }
}

static void splice_frames(struct session *session, struct request *request,
                          enum overlay_use overlay)
{
    struct splice splice = {0};
    struct virtual_place selected = selected_python_place(session, request);
    session->uses_overlay = overlay != OVERLAY_NONE;
    if (session->capture && has_frames_to_show(session))
        virtual_frames_update(
            &session->frames, request, session->capture,
            (struct virtual_use){session->record.debugger_version, session->hides_addresses,
                                 session->may_unload_frames, session->parking, &session->parked},
            &session->record.virtual_size);
    else
        virtual_frames_clear(&session->frames);
    session->may_unload_frames = false;
    sample_drop_if_abandoned(session);
    if (session->capture && has_frames_to_show(session)) {
        bool is_live = !session->core_key;
        move_to_trampolines(session, request);
        // An overlay must not depend on the debugger's files: it may have read none yet.
        splice_plan(&request->arena, session->capture,
                    &(struct splice_options){
                        .virtual_pcs = (const uint64_t *)session->frames.pcs.data,
                        .brief = session->record.view == VIEW_BRIEF,
                        .spare_innermost = is_live && request->is_eager,
                        .live = is_live,
                        .state_of = overlay == OVERLAY_NONE ? known_objfiles_state : NULL,
                        .context = &session->objfiles},
                    &splice);
    }
    selected_follow_splice(session, request, selected, &splice);
    send_rules(session, &splice);
    replace_overlay(session, request, &splice, overlay);
}

/** The debugger itself prints the variables of optimised Numba code, which may be wrong. */
static void doubt_optimised_variables(struct session *session, struct request *request)
{
    vector_each (thread, &session->capture->threads) {
        vector_each (frame, &thread->stack.frames) {
            if (session->record.has_doubted || !frame->numba || !frame->line ||
                frame->line_is_definition)
                continue;
            session->record.has_doubted = true;
            if (numba_values_are_optimised(&session->capture->python))
                request_echo(request,
                             "Numba has optimised this code, so the values shown for its variables "
                             "may be wrong. Run with NUMBA_OPT=0 for true ones.\n");
        }
    }
}

/** A prange loop is named after its function, which the debugger may have been given only later. */
static void rename_prange_loops(struct session *session, struct request *request)
{
    vector_each (thread, &session->capture->threads) {
        vector_each (frame, &thread->stack.frames) {
            if (session->record.has_nameless_loops && frame->numba && frame->numba->is_prange) {
                session->record.has_nameless_loops = false;
                buffer_puts(&request->reply, "_pyframes-reload\n");
            }
        }
    }
}

static void print_new_warnings(struct session *session, struct request *request)
{
    if (!session->capture || session->capture->python.state == CPYTHON_ABSENT ||
        session->record.view == VIEW_OFF)
        return;
    doubt_optimised_variables(session, request);
    int count = 0;
    vector_each (warning, &session->capture->target->warnings) {
        uint64_t hash = address_map_text(*warning);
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

static void show_capture(struct session *session, struct request *request)
{
    if (session->capture)
        codes_warn_of_driver_error(session->capture->modules);
    bool may_claim = !session->capture || processor_allows_claims(session->capture->target->arch);
    if (!may_claim && !session->core_key)
        target_warn(session->capture->target,
                    "on %s, only gdb %d or later can have Python frames in the stack of a live "
                    "process; py-bt shows them",
                    session->capture->target->arch->title,
                    session->capture->target->arch->least_claiming_gdb);
    splice_frames(session, request,
                  session->core_key && !(request->can_read && may_claim) ? OVERLAY_LATE
                                                                         : OVERLAY_NONE);
    if (session->capture)
        rename_prange_loops(session, request);
    load_symbols(session, request);
    struct results displays = {.session = session, .request = request};
    results_update(&displays, true, NULL);
    results_finish(&displays);
    print_new_warnings(session, request);
}

static void end_reply(struct session *session, struct request *request)
{
    bool may_be_fast = request->is_eager &&
                       known_objfiles_cover(&session->objfiles, session->capture) &&
                       processor_allows_claims(session->capture->target->arch);
    buffer_printf(&request->reply, "_pyframes-shown %d %d %d\n", has_frames_to_show(session),
                  may_be_fast,
                  session->capture && session->capture->python.state != CPYTHON_ABSENT);
    if (!request->is_eager)
        request_set(request, "captions", session->frames.captions.has_long);
    if (!request->is_eager && frame_files_slow_debugger(&session->frames.files))
        request_set(request, "many_symbols", true);
    frame_files_check(&session->frames.files, request);
    // MI's list of threads runs no hook. This comes last, since a request overwrites the reply.
    if (request->is_eager && threads_have_new_names(session))
        buffer_puts(&request->reply, "_pyframes-ask names numbers -\n");
}

void show_handle(struct session *session, struct request *request)
{
    bool lists_files = strcmp(request->argument, "files-known") != 0,
         files_known = lists_files || known_objfiles_are_for(&session->objfiles, request);
    if (files_known) {
        sample_as_described(session, request, lists_files);
        if (lists_files)
            known_objfiles_update(&session->objfiles, request, session->capture);
        files_known = known_objfiles_cover(&session->objfiles, session->capture);
    }
    buffer_printf(&request->reply, "_pyframes-set $pyframes_files_known %d\n", files_known);
    if ((!files_known && !lists_files) || channel_was_abandoned())
        return;
    // The user may have replaced a hook since the start, and the target must never run without
    // them.
    hooks_install(request, false);
    // The same process or core may have been opened again, and its threads have lost their names.
    if (lists_files && !request->loaded_frames)
        session->thread_names = (struct address_map){0};
    session->hides_addresses = strstr(request_section(request, "addresses"), " off.");
    show_capture(session, request);
    end_reply(session, request);
}

void show_handle_fast_stop(struct session *session, const struct registers *frame,
                           struct request *request)
{
    // The script makes a fast stop only while these are as the last reply left them.
    request->inferior = session->objfiles.inferior;
    request->loaded_frames = session->frames.files.tag;
    if (!sample_again(session, frame) ||
        !known_objfiles_cover(&session->objfiles, session->capture)) {
        buffer_puts(&request->reply, "_pyframes-fast-stop-failed\n");
        return;
    }
    show_capture(session, request);
    if (request->reply.size || !has_frames_to_show(session) || threads_have_new_names(session))
        end_reply(session, request);
    else
        buffer_puts(&request->reply, "_pyframes-fast-stop-shown\n");
}

void show_handle_captions(struct session *session, struct request *request)
{
    captions_show(&session->frames.captions, strcmp(request->argument, "whole") == 0);
}

void show_handle_unload(struct session *session, struct request *request)
{
    // A `new-ui` may have brought variable objects since the stop that asked for this.
    if (!request->is_eager && frame_files_slow_debugger(&session->frames.files) &&
        !request_lists_displays(request))
        virtual_frames_unload(&session->frames, request);
}

void show_handle_hiding(struct session *session)
{
    captions_clear(&session->frames.captions);
    send_trampoline_rules(session);
}

void show_early_overlay(struct session *session, struct request *request, const char *core)
{
    uint64_t used = session->record.virtual_size;
    sample_core(session, core, &(struct target_paths){0});
    splice_frames(session, request, OVERLAY_FIRST);
    // The symbols must wait: with any loaded, the debugger asks before it reads the program's.
    virtual_frames_forget(&session->frames);
    session->record.virtual_size = used;
    send_rules(session, &(struct splice){0});
}
