#include "debugger/control/breakpoints/step_over.h"

#include "debugger/control/breakpoints/internal_breakpoints.h"
#include "debugger/gdb/channel.h"
#include "debugger/trampoline/traced_thread.h"
#include "unwinder/arch/x86_64_registers.h"
#include "unwinder/image/module_files.h"

enum { THE_STACK = -1 };

/** Each copies a register. */
static const struct entry {
    uint32_t code; // little-endian
    unsigned size;
    int from, to;
} entries[] = {
    {0xfa1e0ff3, 4, X86_64_RAX, X86_64_RAX}, // endbr64, which does nothing
    {0xf78948, 3, X86_64_RSI, X86_64_RDI},   // as in ascii(), which passes its argument on
    {0x53, 1, X86_64_RBX, THE_STACK},        {0x55, 1, REGISTER_FP, THE_STACK},
    {0x5441, 2, X86_64_R12, THE_STACK},      {0x5541, 2, X86_64_R13, THE_STACK},
    {0x5641, 2, X86_64_R14, THE_STACK},      {0x5741, 2, X86_64_R15, THE_STACK},
};

/** In memory, the breakpoint has replaced the first byte. */
static const struct entry *entry_at(struct modules *modules, uint64_t pc)
{
    struct module *module = modules_at(modules, pc);
    if (!module || !module_has_file(module))
        return NULL;
    struct cursor start = module_file_bytes(module, pc - module->bias);
    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        struct cursor code = start;
        if (cursor_integer(&code, entry->size) == entry->code)
            return entry;
    }
    return NULL;
}

static struct arena arena;
static VECTOR(uint64_t) users_addresses;

void step_over_note_breakpoints(const struct listing *listing)
{
    users_addresses.count = 0;
    vector_each (listed, &listing->list)
        if (internal_breakpoints_identify(listed) == INTERNAL_COUNT)
            vector_each (address, &listed->addresses)
                *vector_push(&arena, &users_addresses) = *address;
}

/** The debugger would report it at the wrong address, or pass it. */
static bool has_users_breakpoint(uint64_t first, uint64_t last)
{
    vector_each (address, &users_addresses)
        if (*address >= first && *address <= last)
            return true;
    return false;
}

void step_over_entry(struct control *control)
{
    struct inferior *inferior = &control->inferior;
    if (!inferior->py.free_threaded || control->must_stop || control->mailbox.has_moved)
        return;
    int tid = inferior->thread.tid;
    const uint64_t *registers = inferior->thread.registers.value;
    uint64_t pc = registers[REGISTER_PC];
    const struct entry *entry = entry_at(&inferior->program->modules, pc);
    if (!entry || has_users_breakpoint(pc, pc + entry->size) ||
        channel_ask(WIRE_IS_STEPPED, tid, NULL, 0)->size)
        return;
    uint64_t value = registers[entry->from], top = registers[REGISTER_SP] - sizeof(value);
    bool pushes = entry->to == THE_STACK;
    struct registers changed = {0};
    registers_set(&changed, REGISTER_PC, pc + entry->size);
    registers_set(&changed, pushes ? REGISTER_SP : entry->to, pushes ? top : value);
    control->mailbox.has_moved =
        (!pushes || traced_thread_write(tid, top, &value, sizeof(value))) &&
        traced_thread_set(inferior->target, tid, &changed);
}
