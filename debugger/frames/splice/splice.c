#include "debugger/frames/splice/splice.h"

#include <sys/param.h>

#include "debugger/values/frame_symbols.h"
#include "unwinder/frames/describe.h"

/** A frame of the debugger's backtrace. */
struct level {
    const struct native_frame *native; // NULL for a Python frame
    uint64_t virtual_pc;
    bool is_shown;
};

struct planner {
    struct arena *arena;
    struct capture *capture;
    const struct splice_options *options;
    size_t next_python;
    bool has_signatures; // on any return address. One in 128 has none by chance.
    const struct thread *thread;
    VECTOR(struct level) levels;
};

/** NULL for the last frame that could be found. */
static const struct native_frame *caller_of(const struct planner *planner,
                                            const struct native_frame *frame)
{
    const struct native_stack *stack = &planner->thread->native;
    return frame + 1 < vector_end(&stack->frames) ? frame + 1 : NULL;
}

/** A signal frame that is claimed loses its `<signal handler called>`. */
static bool may_claim(const struct planner *planner, const struct native_frame *frame)
{
    bool is_innermost = frame == planner->thread->native.frames.items;
    return !frame->is_signal && !(is_innermost && planner->options->spare_innermost);
}

/** Whether the debugger would lose its way at this frame. */
static bool needs_help(const struct planner *planner, const struct native_frame *frame)
{
    const struct splice_options *options = planner->options;
    enum objfile_state objfiles = options->state_of && frame->module && !frame->module->jit
                                      ? options->state_of(frame, options->context)
                                      : OBJFILE_READ;
    if (frame->is_signal)
        return objfiles == OBJFILE_MISREAD;
    // This only gives the frame its real caller, so it is safe even for an innermost one.
    return frame->lacks_cfi || objfiles != OBJFILE_READ;
}

static void add_python_levels(struct planner *planner, size_t count)
{
    while (count--)
        *vector_push(planner->arena, &planner->levels) = (struct level){
            .virtual_pc = planner->options->virtual_pcs[planner->next_python++], .is_shown = true};
}

/** See parking.h. Its native stack starts where it came from. */
static bool is_parked(const struct thread *thread)
{
    return thread->native.frames.count &&
           thread->native.frames.items->registers.value[REGISTER_SP] !=
               thread->os.registers.value[REGISTER_SP];
}

/** The trampoline is a frame of its own, unless it has the top Python frame's symbol. */
static void add_trampoline_level(struct planner *planner)
{
    const struct thread *thread = planner->thread;
    uint64_t trampoline = thread->os.registers.value[REGISTER_PC];
    const struct frame *top = thread->stack.frames.items;
    while (top->inlined && !top->origin)
        top++;
    if (!frame_has_virtual(top) ||
        planner->options->virtual_pcs[planner->next_python] != trampoline)
        *vector_push(planner->arena, &planner->levels) =
            (struct level){.virtual_pc = trampoline, .is_shown = true};
}

static void list_levels(struct planner *planner)
{
    const struct thread *thread = planner->thread;
    const struct native_frame *previous = NULL;
    size_t waiting = 0;  // virtual frames that have yet to be listed
    size_t compiled = 0; // and those that are to follow the next native frame, which runs them
    planner->levels.count = 0;
    if (is_parked(thread))
        add_trampoline_level(planner);
    vector_each (frame, &thread->stack.frames) {
        waiting += frame->kind == FRAME_PYTHON;
        compiled += frame->origin != NULL;
        if (!frame->native || frame->inlined)
            continue;
        bool is_last = !caller_of(planner, frame->native),
             is_free = previous ? may_claim(planner, previous) : is_parked(thread);
        // Python frames that could not be placed go before the last frame, past which the debugger
        // may still find its own way.
        for (const struct frame *rest = frame + 1;
             is_last && rest < vector_end(&thread->stack.frames); rest++)
            waiting++;
        // At a Cython line, its frame is on top, and not after the C that runs it.
        if (is_free && !previous) {
            waiting += compiled;
            compiled = 0;
        }
        if (is_free) {
            add_python_levels(planner, waiting);
            waiting = 0;
        }
        bool is_skipped =
            planner->options->brief && frame->role == ROLE_PLUMBING && is_free && !is_last;
        *vector_push(planner->arena, &planner->levels) =
            (struct level){.native = frame->native, .is_shown = !is_skipped};
        previous = frame->native;
        waiting += compiled;
        compiled = 0;
        if (is_last)
            break;
    }
    add_python_levels(planner, waiting);
}

static void describe_real_frame(const struct planner *planner, const struct native_frame *frame,
                                struct splice_rule *rule)
{
    struct wire_rule *wire = &rule->wire;
    wire->pc = frame->registers.value[REGISTER_PC];
    wire->sp = frame->registers.value[REGISTER_SP];
    wire->cfa = frame->cfa ? frame->cfa : wire->sp + 8;
    rule->instruction = frame->instruction;
    if (rule->is_natural)
        return;
    wire->entry = describe_entry(planner->capture, frame);
    // The saved registers are below a return address that a call has pushed, and else around it.
    uint64_t place = planner->capture->target->arch->link_register >= 0 && frame->return_place
                         ? MIN(frame->return_place - 8, wire->cfa - WIRE_FINGERPRINT_SIZE)
                         : wire->cfa - WIRE_FINGERPRINT_SIZE;
    if (planner->options->live && place >= wire->sp &&
        target_read(planner->capture->target, place, wire->fingerprint, WIRE_FINGERPRINT_SIZE))
        wire->fingerprint_place = place;
}

static void plan_thread(struct planner *planner, struct splice *splice)
{
    const struct level *end = vector_end(&planner->levels), *next = planner->levels.items;
    // What a Python frame has for registers: those of the last shown frame's real caller.
    struct registers inherited = {0};
    if (is_parked(planner->thread))
        inherited = planner->thread->native.frames.items->registers;
    // To strip a signature, the debugger needs a register that it cannot get past a claimed frame.
    bool has_claimed = false;
    vector_each (level, &planner->levels) {
        while (next < end && (next <= level || !next->is_shown))
            next++;
        const struct native_frame *real = level->native,
                                  *caller = real ? caller_of(planner, real) : NULL;
        if (real && next == end)
            continue;
        struct splice_rule *rule = vector_push(planner->arena, &splice->rules);
        struct registers own = inherited;
        if (real) {
            rule->is_natural = next->native && next->native == caller &&
                               !needs_help(planner, real) &&
                               !(planner->has_signatures && !real->is_signal && has_claimed);
            has_claimed |= !rule->is_natural || (real->module && real->module->jit);
            describe_real_frame(planner, real, rule);
            own = caller ? caller->registers : real->registers;
            registers_set(&own, REGISTER_SP, rule->wire.cfa);
            own.known &= planner->capture->target->arch->caller_registers;
            inherited = level->is_shown ? own : inherited;
        } else {
            rule->instruction = level->virtual_pc - 1;
            rule->wire =
                (struct wire_rule){.pc = level->virtual_pc,
                                   .sp = level->virtual_pc < WIRE_VIRTUAL_START
                                             ? planner->thread->os.registers.value[REGISTER_SP]
                                             : 0,
                                   .cfa = inherited.value[REGISTER_SP],
                                   // The frame's id must not depend on which symbol file it is in.
                                   .entry = WIRE_VIRTUAL_START + (end - level),
                                   .tid = planner->options->live ? planner->thread->os.tid : 0,
                                   .real_return = inherited.value[REGISTER_PC]};
        }
        // With nothing after it, a frame is its own caller, which ends a backtrace.
        const struct level *destination = next == end ? level : next;
        rule->wire.caller = destination->native ? destination->native->registers : own;
        if (!destination->native)
            registers_set(&rule->wire.caller, REGISTER_PC, destination->virtual_pc);
        rule->is_hidden = !level->is_shown;
        rule->shown_caller = rule->wire.caller;
        if (!destination->native)
            registers_set(&rule->shown_caller, REGISTER_SP, inherited.value[REGISTER_SP]);
    }
}

static int compare_rules(const void *left, const void *right)
{
    const struct wire_rule *a = &((const struct splice_rule *)left)->wire;
    const struct wire_rule *b = &((const struct splice_rule *)right)->wire;
    if (a->pc != b->pc)
        return a->pc < b->pc ? -1 : 1;
    return (a->sp > b->sp) - (a->sp < b->sp);
}

void splice_plan(struct arena *arena, struct capture *capture, const struct splice_options *options,
                 struct splice *ret)
{
    struct planner planner = {.arena = arena, .capture = capture, .options = options};
    size_t frame_count = 0;
    vector_each (thread, &capture->threads) {
        frame_count += thread->stack.frames.count;
        vector_each (frame, &thread->native.frames)
            planner.has_signatures |= frame->is_signed;
    }
    vector_reserve(arena, &ret->rules, frame_count);
    vector_each (thread, &capture->threads) {
        planner.thread = thread;
        list_levels(&planner);
        if (!thread->native.frames.count)
            continue;
        size_t first = ret->rules.count;
        plan_thread(&planner, ret);
        // A thread without Python is left as it is, unless the module claims JIT code in it.
        for (size_t i = first;
             !thread->python.frames.count &&
             !(planner.has_signatures && thread_has_jit_code(thread)) && i < ret->rules.count;
             i++)
            ret->rules.items[i].is_natural = true;
    }
    vector_sort(&ret->rules, compare_rules);
}
