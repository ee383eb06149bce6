#include "debugger/trampoline/parking.h"

#include <stddef.h>
#include <string.h>

#include "debugger/trampoline/traced_thread.h"

/** A function may keep data in the red zone, below its sp. */
enum { RED_ZONE = 128, RECORD_SIZE = offsetof(struct parked, sp) };

enum { RET_AND_DROP = 0xc2, MAX_NAMED_SIZE = 8 };

bool parking_open(struct parking *parking, struct modules *modules, int tid)
{
    static const uint8_t code[] = {
        PARKING_RET, PARKING_RET, PARKING_RET, RET_AND_DROP, RECORD_SIZE - 8 + RED_ZONE, 0};
    parking_close(parking);
    uint64_t start = padding_put(&parking->padding, modules, tid, code, sizeof(code));
    if (!start)
        return false;
    parking->pid = modules->target->pid;
    parking->landings[0] = start;
    parking->landings[1] = start + 1;
    parking->way_in = start + 2;
    parking->way_back = start + 3;
    return true;
}

void parking_close(struct parking *parking)
{
    padding_forget(&parking->padding);
    parking->pid = 0;
}

uint64_t parking_add_trampoline(struct parking *parking, struct modules *modules, int tid)
{
    return padding_put(&parking->padding, modules, tid, &(uint8_t){PARKING_RET}, 1);
}

uint64_t parking_add_named_trampoline(struct parking *parking, struct modules *modules, int tid,
                                      size_t size)
{
    uint8_t code[MAX_NAMED_SIZE];
    memset(code, PARKING_RET, sizeof(code));
    return size <= sizeof(code) ? padding_put_once(&parking->padding, modules, tid, code, size) : 0;
}

bool parking_find(const struct parking *parking, struct target *target,
                  const struct registers *registers, struct parked *ret)
{
    uint64_t place = registers->value[REGISTER_PC], sp = registers->value[REGISTER_SP];
    if (!parking->pid)
        return false;
    for (int i = 0; i <= PARKING_MAX_TRAMPOLINES && padding_holds(&parking->padding, place); i++) {
        if (place == parking->way_back) {
            ret->sp = sp + RECORD_SIZE + RED_ZONE;
            ret->trampoline_sp = sp - 8;
            uint64_t pc = registers->value[REGISTER_PC];
            ret->is_at_rest = i == 1 && (parking_is_landing(parking, pc) ||
                                         padding_is_spent(&parking->padding, pc));
            return target_read(target, sp, ret, RECORD_SIZE);
        }
        place = target_pointer(target, sp);
        sp += 8;
    }
    return false;
}

static bool move(struct target *target, struct target_thread *thread, uint64_t pc, uint64_t sp)
{
    if (!traced_thread_move(target, thread->tid, pc, sp))
        return false;
    registers_set(&thread->registers, REGISTER_PC, pc);
    registers_set(&thread->registers, REGISTER_SP, sp);
    return true;
}

bool parking_park(const struct parking *parking, struct target *target,
                  struct target_thread *thread, struct parked line, const uint64_t *trampolines,
                  size_t count)
{
    struct parked real = {.pc = thread->registers.value[REGISTER_PC],
                          .sp = thread->registers.value[REGISTER_SP]};
    parking_find(parking, target, &thread->registers, &real);
    line.pc = real.pc;
    AUTO_BUFFER struct buffer stack = {0};
    buffer_append(&stack, trampolines + 1, (count - 1) * sizeof(*trampolines));
    buffer_put_integer(&stack, parking->way_back, 8);
    buffer_append(&stack, &line, RECORD_SIZE);
    uint64_t sp = real.sp - RED_ZONE - stack.size;
    target_forget_memory(target);
    return count <= PARKING_MAX_TRAMPOLINES &&
           traced_thread_write(thread->tid, sp, stack.data, stack.size) &&
           move(target, thread, trampolines[0], sp);
}

bool parking_unpark(const struct parking *parking, struct target *target,
                    struct target_thread *thread)
{
    struct parked real;
    return parking_find(parking, target, &thread->registers, &real) &&
           move(target, thread, real.pc, real.sp);
}
