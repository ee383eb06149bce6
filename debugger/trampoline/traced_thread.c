#include "debugger/trampoline/traced_thread.h"

#include "debugger/gdb/channel.h"
#include "debugger/gdb/pages.h"

bool traced_thread_read(const struct target *target, int tid, struct target_thread *ret)
{
    const struct buffer *set = channel_ask(WIRE_READ_REGISTERS, tid, NULL, 0);
    if (set->size != target->arch->kernel_registers_size)
        return false;
    *ret = (struct target_thread){.tid = tid, .inner_tid = tid};
    target_unpack_registers(target, NT_PRSTATUS, cursor_over(set->data, set->size), ret);
    return true;
}

bool traced_thread_move(const struct target *target, int tid, uint64_t pc, uint64_t sp)
{
    const struct arch *arch = target->arch;
    const struct buffer *present = channel_ask(WIRE_READ_REGISTERS, tid, NULL, 0);
    if (present->size != arch->kernel_registers_size)
        return false;
    AUTO_BUFFER struct buffer set = {0};
    buffer_append(&set, present->data, present->size);
    buffer_patch_integer(&set, arch->registers[REGISTER_PC].kernel_offset, pc, sizeof(pc));
    buffer_patch_integer(&set, arch->registers[REGISTER_SP].kernel_offset, sp, sizeof(sp));
    return channel_ask(WIRE_WRITE_REGISTERS, tid, set.data, set.size)->size;
}

bool traced_thread_write(int tid, uint64_t address, const void *data, size_t size)
{
    AUTO_BUFFER struct buffer payload = {0};
    buffer_put_integer(&payload, address, sizeof(address));
    buffer_append(&payload, data, size);
    pages_note_write(address, data, size);
    return channel_ask(WIRE_WRITE, tid, payload.data, payload.size)->size;
}
