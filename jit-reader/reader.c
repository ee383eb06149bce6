/** The module's entry points. It is linked to stay loaded, so its state outlives an unload. */
#include <stdio.h>
#include <string.h>

#include "jit-reader/exchange.h"
#include "jit-reader/jit_rows.h"
#include "jit-reader/link.h"
#include "jit-reader/own_pipes.h"
#include "jit-reader/script_buffers.h"
#include "jit-reader/slots.h"
#include "jit-reader/unwind_rules.h"

static bool has_slots;

static bool get_register(struct unwind_callbacks *callbacks, int number, uint64_t *ret)
{
    const struct wire_processor *processor = exchange_processor();
    if (number < 0 || number >= processor->register_count || number >= REGISTER_COUNT)
        return false;
    struct register_value *value =
        callbacks->get_register(callbacks, processor->dwarf_numbers[number]);
    bool is_known = value->is_known && value->size == sizeof(*ret);
    if (is_known)
        memcpy(ret, value->bytes, sizeof(*ret));
    value->destroy(value);
    return is_known;
}

static struct registers registers_of(struct unwind_callbacks *callbacks)
{
    struct registers frame = {0};
    uint64_t value;
    for (int number = 0; number < REGISTER_COUNT; number++)
        if (get_register(callbacks, number, &value))
            registers_set(&frame, number, value);
    return frame;
}

static void keep_value(struct register_value *value)
{
    (void)value;
}

static void set_caller(struct unwind_callbacks *callbacks, struct registers *caller)
{
    // The debugger reads the link register of a caller without CFI, and an unknown one is an error.
    int8_t link = exchange_processor()->link_register;
    if (link >= 0 && link < REGISTER_COUNT && !registers_have(caller, link) &&
        registers_have(caller, REGISTER_PC))
        registers_set(caller, link, caller->value[REGISTER_PC]);
    for (int number = 0; number < REGISTER_COUNT; number++) {
        struct register_value value = {
            .size = sizeof(uint64_t), .is_known = 1, .destroy = keep_value};
        memcpy(value.bytes, &caller->value[number], sizeof(uint64_t));
        if (registers_have(caller, number) && number < exchange_processor()->register_count)
            callbacks->set_caller_register(callbacks, exchange_processor()->dwarf_numbers[number],
                                           &value);
    }
}

static bool rule_by_rows(struct unwind_callbacks *callbacks, uint64_t pc, struct wire_rule *ret)
{
    *ret = (struct wire_rule){0};
    const struct wire_row *row = jit_rows_find(pc, callbacks->read_memory, &ret->entry);
    if (!row || !get_register(callbacks, row->cfa_register, &ret->cfa))
        return false;
    ret->cfa += row->cfa_offset;
    registers_set(&ret->caller, REGISTER_SP, ret->cfa);
    for (int number = 0; number < REGISTER_COUNT; number++) {
        uint64_t value;
        if (row->saved_at[number] ? callbacks->read_memory(ret->cfa + row->saved_at[number], &value,
                                                           sizeof(value)) == READER_DONE
                                  : (exchange_processor()->callee_saved >> number & 1) &&
                                        get_register(callbacks, number, &value))
            registers_set(&ret->caller, number, value);
    }
    if (!row->saved_at[REGISTER_PC] &&
        get_register(callbacks, exchange_processor()->link_register, &pc))
        registers_set(&ret->caller, REGISTER_PC, pc);
    return registers_have(&ret->caller, REGISTER_PC);
}

/** The debugger asks for a frame's identity right after its caller, so the last answer is kept. */
static bool rule_by_worker(struct unwind_callbacks *callbacks, bool may_be_last,
                           struct wire_rule *ret)
{
    static struct registers last_frame;
    static struct wire_rule last;
    struct registers frame = registers_of(callbacks);
    if (may_be_last && memcmp(&frame, &last_frame, sizeof(frame)) == 0) {
        *ret = last;
        return true;
    }
    // A frame that cannot be unwound leads to pc 0, which ends a backtrace.
    if (!frame.value[REGISTER_PC] &&
        !registers_have(&frame, exchange_processor()->scratch_register))
        *ret = (struct wire_rule){.cfa = frame.value[REGISTER_SP] + 8, .caller = frame};
    else if (!exchange_frame(callbacks->read_memory, &frame, ret))
        return false;
    last_frame = frame;
    last = *ret;
    return true;
}

static bool find_rule(struct unwind_callbacks *callbacks, bool is_again, struct wire_rule *ret)
{
    uint64_t pc, sp;
    if (!get_register(callbacks, REGISTER_PC, &pc) || !get_register(callbacks, REGISTER_SP, &sp))
        return false;
    const struct wire_rule *rule = unwind_rules_find(pc, sp);
    if (!rule || !unwind_rules_still_holds(rule, callbacks->read_memory))
        return rule_by_rows(callbacks, pc, ret) ||
               (exchange_has_shield() && rule_by_worker(callbacks, is_again, ret));
    *ret = *rule;
    return true;
}

static enum reader_status unwind(struct reader *self, struct unwind_callbacks *callbacks)
{
    (void)self;
    int signal = has_slots ? exchange_poll(callbacks->read_memory) : 0;
    if (signal) {
        struct registers frame = registers_of(callbacks);
        exchange_fast_stop(callbacks->read_memory, signal, &frame);
    }
    // The write to the mailbox has dropped the debugger's frames, so this is an innermost one.
    if (exchange_has_question(callbacks->read_memory)) {
        struct registers frame = registers_of(callbacks);
        exchange_question(callbacks->read_memory, &frame);
    }
    struct wire_rule rule;
    // Asking for a register of another processor, such as a GPU, can be an internal error.
    if ((!unwind_rules_are_set() && !jit_rows_are_set() && !exchange_has_shield()) ||
        !find_rule(callbacks, false, &rule))
        return READER_DECLINED;
    uint64_t scratch;
    if (rule.pc >= WIRE_VIRTUAL_START &&
        get_register(callbacks, exchange_processor()->scratch_register, &scratch))
        unwind_rules_mend_return(&rule, exchange_processor()->kernel_pc_offset);
    set_caller(callbacks, &rule.caller);
    return READER_DONE;
}

static struct frame_identity get_frame_id(struct reader *self, struct unwind_callbacks *callbacks)
{
    (void)self;
    struct wire_rule rule = {0};
    if (!find_rule(callbacks, true, &rule))
        get_register(callbacks, REGISTER_SP, &rule.cfa);
    return (struct frame_identity){.code = rule.entry, .stack = rule.cfa};
}

static enum reader_status read_object(struct reader *self, struct symbol_callbacks *callbacks,
                                      void *image, long size)
{
    (void)self;
    return exchange_object(callbacks, image, size);
}

static void destroy(struct reader *self)
{
    (void)self;
}

struct reader *gdb_init_reader(void)
{
    static struct reader reader = {.version = 1,
                                   .read = read_object,
                                   .unwind = unwind,
                                   .get_frame_id = get_frame_id,
                                   .destroy = destroy};
    static bool has_pipes;
    if (!has_pipes && !(has_pipes = own_pipes_start())) {
        fputs(
            "pyframes: this debugger's `pipe` cannot be served; `pyframes dump` works in a shell\n",
            stderr);
        return &reader;
    }
    link_start();
    if (!has_slots) {
        static const char ready[] = "_pyframes-set $pyframes_on 1\n";
        script_buffers_start();
        has_slots = slots_reserve() && slots_fill(SLOT_REPLY, ready, strlen(ready));
    }
    if (has_slots) {
        // Loading the module again is how the script gets through when no frame is unwound.
        exchange_poll(NULL);
    } else {
        fprintf(stderr, "pyframes: descriptors %d to %d are not free; try `ulimit -n 1024`\n",
                SLOT_SIGNAL, SLOT_FIRST_OBJECT - 1);
    }
    return &reader;
}

int plugin_is_GPL_compatible(void)
{
    return 0;
}
