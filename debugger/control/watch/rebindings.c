#include "debugger/control/watch/rebindings.h"

#include <stdio.h>
#include <string.h>

#include "debugger/control/breakpoints/arrival.h"
#include "debugger/control/breakpoints/notices.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/generator.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr/repr.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"

struct rebinding_state {
    uint64_t value; // 0 if it is unbound
    struct dict_place place;
};

/** Fails once its frame has returned, or its object has been freed. */
static bool look_up_local(struct cpython *py, const struct rebinding *watch,
                          struct rebinding_state *ret)
{
    struct python_frame frame = {.address = watch->holder, .code = code_at(py, watch->kind)};
    if (!frame.code || frames_code_of(py, frame.address) != frame.code)
        return false;
    ret->value = variables_local(py, &frame, watch->name);
    ret->place.value = ret->place.anchor = variables_place(py, &frame, watch->name);
    // A later call from C can have the same frame, but it has another cell.
    if (watch->local_place != ret->place.value)
        return false;
    if (frame.code->flags & CODE_IS_GENERATOR)
        return generator_state_of_frame(py, frame.address) != GENERATOR_FINISHED;
    struct python_stack stack = inferior_frames_of(py, watch->state);
    vector_each (own, &stack.frames) {
        if (own->address != frame.address)
            continue;
        if (own + 1 < vector_end(&stack.frames))
            ret->place.anchor = own[1].address + py->at.frame_instruction;
        return true;
    }
    return false;
}

static bool look_up(struct cpython *py, const struct rebinding *watch, struct rebinding_state *ret)
{
    if (watch->scope == REBINDING_LOCAL)
        return look_up_local(py, watch, ret);
    if (cpython_field(py, watch->holder, py->at.object_type) != watch->kind ||
        !object_is_alive(py, watch->holder))
        return false;
    if (watch->scope == REBINDING_GLOBAL) {
        ret->place = dict_find_place(py, watch->holder, watch->name);
        ret->value = dict_lookup(py, watch->holder, watch->name);
        return true;
    }
    ret->place = dict_find_attribute_place(py, watch->holder, watch->name);
    ret->value = dict_attribute(py, watch->holder, watch->name);
    uint64_t inherited = ret->value ? 0 : dict_class_attribute(py, watch->holder, watch->name);
    if (inherited && !object_is_a(py, inherited, "member_descriptor"))
        ret->value = inherited;
    return true;
}

static void describe(struct cpython *py, uint64_t value, char ret[static REBINDING_TEXT_SIZE])
{
    AUTO_BUFFER struct buffer text = {0};
    if (value)
        repr_append(py, value, &repr_argument, &text);
    snprintf(ret, REBINDING_TEXT_SIZE, "%s", value ? buffer_text(&text) : "<unbound>");
}

static struct error *find_attribute(struct cpython *py, const struct python_frame *frame,
                                    const struct node *tree, struct rebinding *watch)
{
    struct evaluator ev = {.py = py, .arena = py->arena};
    const struct eval_scope scope = {.frame = frame};
    watch->scope = REBINDING_ATTRIBUTE;
    watch->holder = eval_tree(&ev, &scope, tree->parts.items[0]).object;
    if (ev.error)
        return ev.error;
    // It may be one that is yet to be set.
    uint64_t value = eval_tree(&ev, &scope, tree).object;
    if (ev.error && !text_starts_with(ev.error->message, "AttributeError"))
        return ev.error;
    struct rebinding_state now = {0};
    watch->kind = cpython_field(py, watch->holder, py->at.object_type);
    bool is_plain =
        look_up(py, watch, &now) && now.place.value && now.value == value && (value || ev.error);
    error_destroy(ev.error);
    return is_plain
               ? NULL
               : error_create("%s is not kept in a __dict__ or a slot, so it cannot be watched",
                              watch->text);
}

struct error *rebindings_find(struct cpython *py, const struct python_frame *frame, uint64_t state,
                              const char *text, struct arena *arena, struct rebinding **ret)
{
    const struct node *tree = parser_parse(arena, text, PARSE_EXPRESSION).tree;
    if (!tree || (tree->kind != NODE_NAME && tree->kind != NODE_ATTRIBUTE))
        return error_create("in Python, only a variable or an attribute can be watched");
    if (text_starts_with(tree->text, "__") && !text_ends_with(tree->text, "__"))
        return error_create("give a private name as Python keeps it: _Class%s", tree->text);
    struct rebinding watch = {
        .text = arena_strdup(arena, text), .name = tree->text, .state = state};
    uint64_t globals = cpython_field(py, frame->address, py->at.frame_globals);
    struct error *error = NULL;
    if (tree->kind == NODE_ATTRIBUTE) {
        error = find_attribute(py, frame, tree, &watch);
    } else if (frame->code->flags & CODE_OPTIMIZED &&
               (watch.local_place = variables_place(py, frame, watch.name))) {
        watch.holder = frame->address;
        watch.kind = frame->code->address;
    } else {
        const char *scope;
        uint64_t value = variables_lookup(py, frame, watch.name, &scope);
        if (!value || value != dict_lookup(py, globals, watch.name))
            error = error_create("%s is no variable of this function or of its module", text);
        watch.scope = REBINDING_GLOBAL;
        watch.holder = globals;
        watch.kind = cpython_field(py, globals, py->at.object_type);
    }
    struct rebinding_state now = {0};
    if (!error && !look_up(py, &watch, &now))
        error = error_create("this frame has ended, so %s will not change", text);
    describe(py, watch.value = now.value, watch.old_text);
    *ret = arena_copy(arena, &watch, sizeof(watch));
    return error;
}

static void aim(struct control *control, const struct rebinding *watch, uint64_t first,
                uint64_t second)
{
    control->mailbox.watched[watch->first_register] = first & -8UL;
    control->mailbox.watched[watch->first_register + 1] = second & -8UL;
}

/** Fails, and says so, if there is nothing left to watch. */
static bool aim_at_variable(struct control *control, struct site *site, struct rebinding_state *now)
{
    struct rebinding *watch = site->rebinding;
    watch->writer = 0;
    if (look_up(&control->inferior.py, watch, now)) {
        aim(control, watch, now->place.value, now->place.anchor);
        return true;
    }
    watch->has_ended = true;
    aim(control, watch, control_spare_address(control), control_spare_address(control));
    notices_say(control, NULL, "watchpoint %d, on %s, has ended with its %s.",
                site->numbers.items[0], watch->text,
                watch->scope == REBINDING_LOCAL ? "frame" : "object");
    return false;
}

void rebindings_plan(struct control *control)
{
    vector_each (pointer, &control->sites.list) {
        struct site *site = *pointer;
        struct rebinding *watch = site->rebinding;
        if (!watch)
            continue;
        watch->is_armed = site->numbers.count && !watch->has_ended &&
                          control->plan.available >= REBINDING_REGISTERS;
        site->obstacle = watch->is_armed || watch->has_ended
                             ? NULL
                             : "is not armed: it needs two of the four debug registers";
        watch->due_frame = 0;
        if (!watch->is_armed)
            continue;
        watch->first_register = control->plan.available -= REBINDING_REGISTERS;
        struct rebinding_state now = {0};
        // It may have been disabled for a while. One that is being written is still to be told.
        if (!watch->writer && aim_at_variable(control, site, &now) && now.value != watch->value)
            describe(&control->inferior.py, watch->value = now.value, watch->old_text);
        else if (watch->writer)
            aim(control, watch, watch->writer + control->inferior.py.at.frame_instruction,
                watch->writers_slot);
    }
}

static struct site *site_of(const struct control *control, int number)
{
    vector_each (site, &control->sites.list) {
        const struct rebinding *watch = (*site)->rebinding;
        if (watch && watch->is_armed && !watch->has_ended &&
            (unsigned)(number - watch->first_register) < REBINDING_REGISTERS)
            return *site;
    }
    return NULL;
}

bool rebindings_use(const struct control *control, int number)
{
    return site_of(control, number);
}

/** For `text += more`, 3.10 unbinds the variable one instruction before it stores the result. */
static bool is_about_to_store(struct cpython *py, const struct known_code *code,
                              const struct python_frame *top)
{
    enum { STORE_NAME = 90, STORE_FAST = 125, STORE_DEREF = 137 };
    if (!code || cpython_since(py, 3, 11))
        return false;
    uint64_t opcode = cpython_small_field(py, code->bytecode->address + top->offset, 0, 1);
    return opcode == STORE_NAME || opcode == STORE_FAST || opcode == STORE_DEREF;
}

/** `top` is the thread's innermost frame, at the start of an instruction; it may be NULL. */
static void compare(struct control *control, struct site *site, const struct python_frame *top)
{
    struct cpython *py = &control->inferior.py;
    struct rebinding *watch = site->rebinding;
    struct rebinding_state now = {0};
    char text[REBINDING_TEXT_SIZE];
    if (!aim_at_variable(control, site, &now))
        return;
    const struct known_code *code =
        top ? known_code_at(&control->sites.codes, py, top->code->address) : NULL;
    if ((watch->is_growing = watch->value && !now.value && is_about_to_store(py, code, top)))
        return;
    describe(py, now.value, text);
    // A string that grows in place is unbound for a moment, and keeps its address.
    if (now.value != watch->value || (watch->was_stored && strcmp(text, watch->old_text) != 0)) {
        snprintf(watch->news, sizeof(watch->news),
                 "\nWatchpoint %d: %s%s\n\nOld value = %s\nNew value = %s\n",
                 site->numbers.items[0], watch->text, watch->culprit, watch->old_text, text);
        watch->due_frame = code ? top->address : 0;
        watch->due_unit = code ? (int)(top->offset / 2) : 0;
        if (code)
            arrival_handle(control, (struct arrival){top->address, code, watch->due_unit,
                                                     .skips_breakpoints = true});
        else if (now.value) // the interpreter's end unbinds all
            notices_print(control, watch->news);
    }
    watch->value = now.value;
    memcpy(watch->old_text, text, sizeof(text));
}

/** The old value is still alive, and may have been changed since it was bound. */
static void note_write(struct control *control, struct rebinding *watch,
                       const struct python_frame *top, uint64_t value)
{
    watch->was_stored = value != watch->value;
    if (watch->value && object_is_alive(&control->inferior.py, watch->value))
        describe(&control->inferior.py, watch->value, watch->old_text);
    AUTO_BUFFER struct buffer name = {0};
    if (top)
        text_append_escaped(&name, top->code->name);
    snprintf(watch->culprit, sizeof(watch->culprit), top ? ", rebound by line %d of %s" : "%.0d%s",
             top ? top->line : 0, buffer_text(&name));
}

void rebindings_answer(struct control *control, int number)
{
    struct inferior *inferior = &control->inferior;
    struct site *site = site_of(control, number);
    if (!site)
        return;
    struct rebinding *watch = site->rebinding;
    struct python_stack stack = inferior_frames(inferior);
    const struct python_frame *top = stack.frames.count ? stack.frames.items : NULL;
    bool is_settled = watch->writer && number == watch->first_register;
    struct rebinding_state now = {0};
    watch->due_frame = 0;
    if (!watch->writer && !aim_at_variable(control, site, &now))
        return;
    if (!watch->writer && !watch->is_growing)
        note_write(control, watch, top, now.value);
    if (!top || (is_settled && top->address == watch->writer)) {
        compare(control, site, top);
        return;
    }
    watch->writer = top->address;
    watch->writers_slot = inferior_frame_slot(inferior, inferior_state(inferior)->address);
    aim(control, watch, top->address + inferior->py.at.frame_instruction, watch->writers_slot);
}
