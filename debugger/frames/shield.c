#include "debugger/frames/shield.h"

#include "debugger/gdb/channel.h"
#include "debugger/gdb/debuggee.h"
#include "debugger/gdb/processor.h"
#include "unwinder/arch/processors.h"
#include "unwinder/image/cfi.h"
#include "unwinder/image/stack.h"
#include "unwinder/image/symbols.h"
#include "unwinder/jit/list.h"

static struct debuggee debuggee;
static struct modules modules;
static struct jit_list jit;

void shield_start(bool is_asked_for)
{
    const char *setting = getenv("PYFRAMES_SHIELD");
    if (setting && *setting ? strcmp(setting, "0") != 0 : is_asked_for) {
        processor_tell_module(processors_host());
        channel_send(WIRE_SHIELD, 0, NULL, 0);
    }
}

static void forget_target(void)
{
    modules_deinit(&modules);
    jit_list_deinit(&jit);
    target_destroy(debuggee.target);
    debuggee.target = NULL;
    modules = (struct modules){0};
    jit = (struct jit_list){0};
}

static uint64_t entry_of(const struct native_frame *frame)
{
    struct symbol symbol;
    uint64_t start, size;
    if (!frame->module)
        return 0;
    if (cfi_function_at(frame->module, frame->instruction, &start, &size))
        return start;
    return symbols_at(frame->module, frame->instruction, &symbol) ? symbol.address : 0;
}

void shield_unwind(const struct buffer *payload)
{
    struct registers registers;
    if (payload->size != sizeof(registers))
        return;
    memcpy(&registers, payload->data, sizeof(registers));
    // Only a frame that was interrupted has a register that calls do not preserve.
    bool is_interrupted = registers_have(&registers, processors_host()->argument_registers[0]);
    uint64_t sp = registers.value[REGISTER_SP];
    if (debuggee.target && ((is_interrupted && !debuggee_is_current(&debuggee, true)) ||
                            !target_mapping(debuggee.target, sp)))
        forget_target();
    // After a stack overflow, sp is not mapped.
    if (!debuggee.target && !debuggee_open(sp, &debuggee) &&
        !debuggee_open(registers.value[REGISTER_PC], &debuggee))
        return;
    if (!modules.target)
        jit_list_init(&jit, &modules);
    modules.target = debuggee.target;
    if (debuggee.pid)
        target_forget_memory(debuggee.target);

    struct native_frame frame;
    struct wire_rule rule = {.pc = registers.value[REGISTER_PC], .sp = sp};
    bool has_caller = stack_find_caller(&modules, &registers, is_interrupted, &frame, &rule.caller);
    rule.cfa = frame.cfa ? frame.cfa : sp + 8;
    rule.entry = entry_of(&frame);
    if (!frame.is_signal)
        rule.caller.known &= debuggee.target->arch->caller_registers;
    if (!has_caller) {
        rule.caller = (struct registers){0};
        registers_set(&rule.caller, REGISTER_PC, 0);
        registers_set(&rule.caller, REGISTER_SP, rule.cfa);
    }
    channel_send(WIRE_CALLER, 0, &rule, sizeof(rule));
    if (channel_was_abandoned())
        forget_target();
}
