#include "unwinder/arch/emulation.h"

uint64_t emulation_load(struct emulation *machine, uint64_t address, size_t size)
{
    uint64_t value = 0;
    if (size <= sizeof(value) && address - EMULATION_STACK_START <= EMULATION_STACK_SIZE - size)
        memcpy(&value, machine->stack + (address - EMULATION_STACK_START), size);
    else
        machine->failed |=
            size > sizeof(value) ||
            machine->memory->read(machine->memory->context, address, &value, size) != size;
    return value;
}

void emulation_store(struct emulation *machine, uint64_t address, size_t size, uint64_t value)
{
    if (size <= sizeof(value) && address - EMULATION_STACK_START <= EMULATION_STACK_SIZE - size)
        memcpy(machine->stack + (address - EMULATION_STACK_START), &value, size);
    else
        machine->failed = true;
}

void emulation_compare(struct emulation *machine, uint64_t left, uint64_t right, size_t size)
{
    machine->is_zero = !emulation_low_bytes(left - right, size);
    machine->is_negative = emulation_sign_extend(left - right, size) < 0;
    machine->is_below = emulation_low_bytes(left, size) < emulation_low_bytes(right, size);
    machine->is_less = emulation_sign_extend(left, size) < emulation_sign_extend(right, size);
}
