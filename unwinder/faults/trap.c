#include "unwinder/faults/trap.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "unwinder/faults/operand.h"
#include "unwinder/image/instructions.h"
#include "unwinder/target/files.h"

// No instruction reaches further below sp than the first.
enum { STACK_REACH = 64 * 1024, MAX_FRAME_SIZE = 1 << 30 };
enum { MAX_VECTOR_SIZE = 64 };

/** The operand that touched the signal's address or, if it has none, that no address can hold. */
static const struct memory_operand *guilty_operand(const struct target *target,
                                                   const struct operation *operation,
                                                   const struct registers *registers,
                                                   const struct fatal_signal *signal,
                                                   uint64_t *address)
{
    for (size_t i = 0; i < operation->operand_count; i++) {
        const struct memory_operand *operand = &operation->operands[i];
        if (operand_address(operand, registers, address) &&
            (signal->has_address ? signal->address - target->arch->untag(*address) <
                                       (operand->size ? operand->size : MAX_VECTOR_SIZE)
                                 : !target->arch->is_canonical(*address) ||
                                       (operation->needs_alignment && *address % operand->size)))
            return operand;
    }
    return NULL;
}

/** Where an indirect call, jump or return was going; fails for any other instruction. */
static bool destination_of(struct target *target, const struct operation *operation,
                           const struct registers *registers, uint64_t *ret)
{
    uint64_t pointer;
    if (!operation->transfers)
        return false;
    if (operation->source >= 0) {
        *ret = registers->value[operation->source];
        return registers_have(registers, operation->source);
    }
    return operation->operand_count && !operation->operands[0].writes &&
           operand_address(&operation->operands[0], registers, &pointer) &&
           target_read_integer(target, pointer, 8, ret);
}

bool trap_confirm(struct target *target, const struct native_frame *frame,
                  const struct fatal_signal *signal)
{
    const struct registers *registers = &frame->registers;
    uint64_t pc = registers->value[REGISTER_PC], address;
    struct operation operation;
    if (signal->has_address && signal->address == target->arch->untag(pc))
        return true;
    // The decoder lacks some vector instructions; a system call, where signals come, it knows.
    if (!instructions_inspect(target, pc, &operation))
        return signal->number != SIGFPE;
    if (signal->number == SIGFPE)
        return operation.divides;
    if (signal->number == SIGILL)
        return target->arch->records_illegal_instruction
                   ? !instructions_follow_system_call(target, pc)
                   : operation.is_trap || !*operation.text;
    if (destination_of(target, &operation, registers, &address) &&
        !target->arch->is_canonical(address))
        return true;
    return guilty_operand(target, &operation, registers, signal, &address) ||
           (operation.operand_count && !operation.operands[0].is_plain);
}

/** A frame that is larger than the guard page can reach over it, into another mapping. */
static bool is_in_outsize_frame(const struct target *target, const struct evidence *evidence,
                                uint64_t address)
{
    const struct native_frame *first = evidence->frame->native,
                              *end = vector_end(&thread_of_stack(evidence->stack)->native.frames);
    for (const struct native_frame *frame = first; frame < end && !frame->is_signal; frame++) {
        uint64_t sp = frame->registers.value[REGISTER_SP];
        const struct mapping *home = target_mapping(target, frame->cfa - 1),
                             *below = home ? target_mapping(target, home->start - 1) : NULL;
        if (home && frame->cfa - sp < MAX_FRAME_SIZE && sp < home->start)
            return (!below || !(below->protection & PROT_WRITE)) && address < home->start &&
                   address >= first->registers.value[REGISTER_SP] - STACK_REACH;
    }
    return false;
}

/** The address must be beside the stack pointer, and below the thread's frames. */
static bool is_below_stack(const struct target *target, const struct evidence *evidence,
                           uint64_t address)
{
    const struct native_frame *frame = evidence->frame->native;
    const struct native_stack *stack = &thread_of_stack(evidence->stack)->native;
    uint64_t sp = frame->registers.value[REGISTER_SP];
    const struct native_frame *holder = frame;
    const struct mapping *mapping = NULL;
    for (; holder < vector_end(&stack->frames) && !(mapping && mapping->protection & PROT_WRITE);
         holder++)
        mapping = target_mapping(target, holder->registers.value[REGISTER_SP]);
    uint64_t top =
        frame->cfa - sp < MAX_FRAME_SIZE ? MAX(frame->cfa, sp + STACK_REACH) : sp + STACK_REACH;
    const struct mapping *own = target_mapping(target, address);
    if (address < sp - STACK_REACH || address >= top || (own && own->protection))
        return false;
    return !mapping || !(mapping->protection & PROT_WRITE) || address < mapping->start;
}

static void read_place(struct capture *capture, struct evidence *evidence, uint64_t address)
{
    struct target *target = capture->target;
    const struct mapping *mapping = target_mapping(target, address);
    struct bad_place *place = &evidence->trap.place;
    *place = (struct bad_place){.address = address,
                                .is_canonical = target->arch->is_canonical(address),
                                .is_mapped = mapping,
                                .is_below_stack = is_below_stack(target, evidence, address) ||
                                                  is_in_outsize_frame(target, evidence, address)};
    if (!mapping)
        return;
    place->is_accessible = mapping->protection;
    place->is_readable = mapping->protection & PROT_READ;
    place->is_writable = mapping->protection & PROT_WRITE;
    place->path = arena_strdup(&capture->snapshot->arena, mapping->path);
    place->file_offset = mapping->offset + address - mapping->start;
    struct stat status;
    if (evidence->signal.number == SIGBUS && mapping->path && !mapping->deleted &&
        files_stat(target, mapping->path, &status)) {
        place->file_size = status.st_size;
        place->is_past_file = place->file_size <= place->file_offset;
    }
}

/** Gives the address that the instruction was using. */
static uint64_t read_access(struct target *target, struct evidence *evidence,
                            const struct operation *operation)
{
    const struct native_frame *frame = evidence->frame->native;
    const struct fatal_signal *signal = &evidence->signal;
    struct trap_evidence *trap = &evidence->trap;
    uint64_t address;
    const struct memory_operand *operand =
        guilty_operand(target, operation, &frame->registers, signal, &address);
    if (operand) {
        trap->kind = TRAP_ACCESS;
        trap->access = operand_read(target, frame, operand);
        trap->is_misaligned = operation->needs_alignment && address % operand->size;
        return signal->has_address ? signal->address : address;
    }
    if (!signal->has_address && destination_of(target, operation, &frame->registers, &address) &&
        !target->arch->is_canonical(address)) {
        trap->kind = TRAP_JUMP;
        return address;
    }
    bool is_vector = operation->operand_count == 1 && !operation->operands[0].is_plain;
    trap->kind = is_vector ? TRAP_VECTOR_ACCESS : TRAP_UNKNOWN_ACCESS;
    if (is_vector)
        trap->access = operand_read(target, frame, operation->operands);
    // The kernel gives no address when a handler's frame does not fit on the stack.
    return signal->has_address ? signal->address
                               : frame->registers.value[REGISTER_SP] - TARGET_PAGE_SIZE;
}

static void read_divisor(struct target *target, const struct operation *operation,
                         const struct registers *registers, struct trap_evidence *trap)
{
    uint64_t divisor = 0, address;
    bool is_known = operation->source >= 0
                        ? registers_have(registers, operation->source)
                        : operation->operand_count &&
                              operand_address(&operation->operands[0], registers, &address) &&
                              target_read_integer(target, address, operation->width, &divisor);
    if (operation->source >= 0)
        divisor = registers->value[operation->source] << (64 - 8 * operation->width) % 64;
    trap->divisor = !is_known ? DIVISOR_UNKNOWN : divisor ? DIVISOR_OTHER : DIVISOR_ZERO;
}

bool trap_is_past_file(struct target *target, uint64_t address)
{
    const struct mapping *mapping = target_mapping(target, address);
    return target->is_local_process && mapping && mapping->path &&
           mapping->protection & PROT_READ && !target_read(target, address, &(char){0}, 1);
}

static bool foresee_access(struct target *target, uint64_t address, int needed,
                           struct fatal_signal *ret)
{
    const struct mapping *mapping = target_mapping(target, target->arch->untag(address));
    ret->has_address = target->arch->is_canonical(address);
    ret->address = target->arch->untag(address);
    ret->number = !mapping || !(mapping->protection & needed) ? SIGSEGV
                  : trap_is_past_file(target, address)        ? SIGBUS
                                                              : 0;
    return ret->number;
}

bool trap_foresee(struct target *target, const struct native_frame *frame, struct fatal_signal *ret)
{
    const struct registers *registers = &frame->registers;
    struct operation operation;
    struct trap_evidence division = {0};
    uint64_t address;
    ret->code = SI_KERNEL;
    if (foresee_access(target, registers->value[REGISTER_PC], PROT_EXEC, ret))
        return true;
    if (!instructions_inspect(target, registers->value[REGISTER_PC], &operation))
        return false;
    for (size_t i = 0; i < operation.operand_count; i++)
        if (operand_address(&operation.operands[i], registers, &address) &&
            foresee_access(target, address, operation.operands[i].writes ? PROT_WRITE : PROT_READ,
                           ret))
            return true;
    if (operation.divides)
        read_divisor(target, &operation, registers, &division);
    ret->has_address = false;
    ret->number = operation.is_trap ? SIGILL : division.divisor == DIVISOR_ZERO ? SIGFPE : 0;
    return ret->number;
}

void trap_read(struct capture *capture, struct evidence *evidence)
{
    struct target *target = capture->target;
    const struct fatal_signal *signal = &evidence->signal;
    const struct registers *registers = &evidence->frame->native->registers;
    struct trap_evidence *trap = &evidence->trap;
    uint64_t pc = registers->value[REGISTER_PC];
    struct operation operation = {.source = -1};
    if (instructions_inspect(target, pc, &operation) && *operation.text)
        trap->instruction = arena_strdup(&capture->snapshot->arena, operation.text);
    trap->is_deliberate = operation.is_trap;
    trap->native_depth = thread_of_stack(evidence->stack)->native.frames.count;

    if (signal->number == SIGFPE) {
        trap->kind = TRAP_ARITHMETIC;
        if (operation.divides)
            read_divisor(target, &operation, registers, trap);
    } else if (signal->number == SIGILL) {
        trap->kind = TRAP_ILLEGAL;
    } else if (signal->has_address && signal->address == target->arch->untag(pc) &&
               (signal->number == SIGSEGV || pc % target->arch->instruction_alignment)) {
        trap->kind = TRAP_JUMP;
        trap->instruction = NULL;
        read_place(capture, evidence, pc);
    } else {
        read_place(capture, evidence, read_access(target, evidence, &operation));
    }
}
