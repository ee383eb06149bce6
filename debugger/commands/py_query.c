/** The py-* commands: which frame they mean, and what they make the debugger do. */
#include <string.h>

#include "debugger/commands/gpu_focus.h"
#include "debugger/commands/py_commands.h"
#include "debugger/commands/py_print.h"
#include "debugger/session/session.h"
#include "unwinder/support/text.h"

struct selection {
    struct session *session;
    struct request *request;
    const struct thread *thread;
    uint64_t *virtual_pcs;     // for each of the thread's frames; 0 if it has no virtual one
    const struct frame *frame; // the selected one, or the next outwards that the snapshot has
    bool is_virtual;
};

static struct place next_place(char **text)
{
    struct place place = {.pc = strtoull(*text, text, 16)};
    place.sp = strtoull(*text, text, 16);
    return place;
}

static bool is_at(const struct registers *registers, struct place place)
{
    return registers->value[REGISTER_PC] == place.pc && registers->value[REGISTER_SP] == place.sp;
}

static uint64_t virtual_pc_of(const struct selection *selection, const struct frame *frame)
{
    return selection->virtual_pcs[frame - selection->thread->stack.frames.items];
}

static bool find_thread(struct selection *selection)
{
    struct place top = next_place(&(char *){request_section(selection->request, "top")});
    size_t count = 0;
    vector_each (thread, &selection->session->capture->threads) {
        if (!is_at(&thread->os.registers, top)) {
            vector_each (frame, &thread->stack.frames)
                count += frame_has_virtual(frame);
            continue;
        }
        selection->thread = thread;
        uint64_t *pc = selection->virtual_pcs =
            arena_alloc(&selection->request->arena, thread->stack.frames.count * sizeof(*pc));
        vector_each (frame, &thread->stack.frames)
            *pc++ = frame_has_virtual(frame)
                        ? virtual_frames_pc(&selection->session->frames, count++)
                        : 0;
        return true;
    }
    return false;
}

static bool find_frame(struct selection *selection)
{
    struct place selected = next_place(&(char *){request_section(selection->request, "selected")});
    const struct frame *above = NULL; // for a frame that only the debugger has, such as a tail call
    selection->is_virtual =
        virtual_frames_place_of(&selection->session->frames, selected.pc).depth != SIZE_MAX ||
        selected.pc >= WIRE_VIRTUAL_START;
    vector_each (frame, &selection->thread->stack.frames) {
        if (selection->is_virtual ? virtual_pc_of(selection, frame) == selected.pc
                                  : frame->native && is_at(&frame->native->registers, selected)) {
            selection->frame = frame;
            return true;
        }
        if (!above && frame->native && frame->native->registers.value[REGISTER_SP] >= selected.sp)
            above = frame;
    }
    selection->frame = above;
    return above;
}

/** The nearest Python frame outwards, or a Numba or Cython one before it. */
static const struct frame *nearest_frame(const struct selection *selection, bool may_be_cython)
{
    for (const struct frame *frame = selection->frame;
         frame < vector_end(&selection->thread->stack.frames); frame++)
        if (frame->python || (frame->kind == FRAME_NUMBA && frame->role == ROLE_SHOWN) ||
            (frame->origin && may_be_cython))
            return frame;
    return NULL;
}

/** The debugger's frame numbers, by a hash of their places. */
static struct address_map read_levels(struct request *request)
{
    struct address_map levels = {0};
    char *rest = request_section(request, "levels");
    struct place place;
    for (int level = 0; (place = next_place(&rest)).sp; level++) {
        place.sp = place.pc >= WIRE_VIRTUAL_START ? 0 : place.sp;
        // A parked thread's innermost Python frame is at a real address.
        if (!level)
            address_map_put(&request->arena, &levels,
                            address_map_hash(&(struct place){place.pc, 0}, sizeof(place)),
                            arena_copy(&request->arena, &level, sizeof(level)));
        address_map_put(&request->arena, &levels, address_map_hash(&place, sizeof(place)),
                        arena_copy(&request->arena, &level, sizeof(level)));
    }
    return levels;
}

/** -1 if the debugger does not have it. */
static int level_of(const struct selection *selection, const struct address_map *levels,
                    const struct py_entry *entry)
{
    struct place place = {virtual_pc_of(selection, entry->frame), 0};
    if (entry->kind != ENTRY_PYTHON && entry->kind != ENTRY_CYTHON && entry->frame->native)
        place = (struct place){entry->frame->native->registers.value[REGISTER_PC],
                               entry->frame->native->registers.value[REGISTER_SP]};
    const int *level = address_map_get(levels, address_map_hash(&place, sizeof(place)));
    return level ? *level : -1;
}

static bool print_summaries(const struct selection *selection, const struct py_stack *stack,
                            struct buffer *out)
{
    struct address_map levels = read_levels(selection->request);
    vector_each (entry, &stack->entries)
        if (entry->frame >= selection->frame)
            py_commands_summary(selection->session->capture, entry,
                                level_of(selection, &levels, entry), out);
    return out->size;
}

/** py-up and py-down stop at a built-in only between two functions that have source. */
static const struct py_entry *next_stop(const struct selection *selection,
                                        const struct address_map *levels,
                                        const struct py_stack *stack, bool is_up)
{
    const struct py_entry *inner = NULL;
    bool is_at_stop = selection->is_virtual;
    vector_each (entry, &stack->entries) {
        bool is_virtual = entry->kind == ENTRY_PYTHON || entry->kind == ENTRY_CYTHON;
        if (!is_virtual &&
            (entry->kind != ENTRY_BUILTIN || !inner || level_of(selection, levels, entry) < 0))
            continue;
        if (entry->frame < selection->frame) {
            inner = entry;
        } else if (!is_up) {
            break;
        } else if (entry->frame == selection->frame && is_virtual == selection->is_virtual) {
            is_at_stop = true;
            inner = entry;
        } else if (is_virtual || is_at_stop) {
            return entry;
        }
    }
    return is_up ? NULL : inner;
}

static void move(const struct selection *selection, const struct py_stack *stack, bool is_up,
                 struct buffer *out)
{
    struct address_map levels = read_levels(selection->request);
    const struct py_entry *entry = next_stop(selection, &levels, stack, is_up);
    if (!entry) {
        buffer_printf(out, "Unable to find %s python frame\n", is_up ? "an older" : "a newer");
        return;
    }
    int level = level_of(selection, &levels, entry);
    if (level < 0) {
        buffer_puts(out, "That frame is not in the debugger's stack: try `pyframes view full`\n");
        return;
    }
    buffer_printf(&selection->request->reply, "select-frame level %#x\n", level);
    // `list` starts at the frame that was last printed.
    request_run_quietly(selection->request, "frame", NULL);
    py_commands_summary(selection->session->capture, entry, level, out);
}

/**
 * Have the debugger evaluate the expression, and ask again. A name that it does not know is no
 * error, and only `frame apply` can swallow that in the selected frame.
 */
static void evaluate_as_c(struct request *request, const char *expression, const char *root)
{
    const char *frame = request_section(request, "frame");
    long level = strtol(frame + strcspn(frame, "0123456789"), NULL, 10);
    // In a command, since a further request overwrites this reply.
    buffer_puts(&request->reply,
                "if 1\ndefine _pyframes-evaluate\n"
                "_pyframes-set $pyframes_root 0\n_pyframes-set $pyframes_whole 0\n");
    if (root)
        buffer_printf(&request->reply,
                      "frame apply level %1$ld -q -s set var $pyframes_root = %2$s\n"
                      "frame apply level %1$ld -q -s set var $pyframes_whole = %3$s\n",
                      level, root, expression);
    else
        buffer_printf(&request->reply, "set var $pyframes_whole = (%s)\n", expression);
    buffer_puts(&request->reply,
                "_pyframes-query py-print-c addresses -\nend\nend\n_pyframes-evaluate\n");
}

static void print(const struct selection *selection, struct buffer *out)
{
    struct request *request = selection->request;
    char *expression = request_expression(request);
    struct py_print print = {
        .py = &selection->session->capture->python,
        .arena = &request->arena,
        .frame = selection->frame ? nearest_frame(selection, selection->is_virtual) : NULL,
        .expression = expression,
        .is_in_c = !selection->is_virtual,
        .whole_address = strtoull(request_section(request, "whole"), NULL, 16),
        .root_address = strtoull(request_section(request, "root"), NULL, 16)};
    if (strcmp(request->verb, "py-print-c") == 0)
        py_print_as_c(&print, out);
    else if (!py_print_as_python(&print, out))
        evaluate_as_c(request, expression, py_print_root(&print));
}

static bool answer(struct selection *selection, struct buffer *out)
{
    struct capture *capture = selection->session->capture;
    struct request *request = selection->request;
    const char *verb = request->verb;
    bool has_frame = find_thread(selection) && find_frame(selection);
    if (text_starts_with(verb, "py-print") && capture->python.state == CPYTHON_RUNNING) {
        print(selection, out);
        return true;
    }
    if (!has_frame)
        return false;
    if (strcmp(verb, "py-bt") == 0)
        return py_commands_traceback(capture, selection->thread, selection->frame, out);
    if (text_matches_any(verb, "py-up py-down py-bt-full")) {
        struct py_stack stack;
        py_stack_make(capture, selection->thread, &request->arena, &stack);
        if (strcmp(verb, "py-bt-full") == 0)
            return print_summaries(selection, &stack, out);
        move(selection, &stack, strcmp(verb, "py-up") == 0, out);
        return selection->thread->python.frames.count;
    }
    bool is_list = strcmp(verb, "py-list") == 0;
    const struct frame *frame = nearest_frame(selection, is_list || selection->is_virtual);
    if (frame && is_list)
        py_commands_list(capture, frame, request->argument, out);
    else if (frame)
        py_commands_locals(capture, selection->thread, frame, out);
    return frame;
}

void query_handle_python(struct session *session, struct request *request)
{
    if (!request->thread)
        return request_echo(request,
                            "Unable to locate python frame: no process or core file is loaded\n");
    struct selection selection = {.session = session, .request = request};
    AUTO_BUFFER struct buffer text = {0};
    bool answered = session->capture && (gpu_focus_answer(session->capture, request, &text) ||
                                         answer(&selection, &text));
    request_echo(request, answered ? buffer_text(&text) : "Unable to locate python frame\n");
}
