/** Faults that the processor raised: which instruction, and what was wrong with its address. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "analysis/fault.h"
#include "analysis/operand.h"
#include "unwinder/image/instructions.h"
#include "unwinder/target/files.h"

// Nothing is mapped below the first, and no instruction reaches further below sp than the second.
enum { NULL_PAGES_SIZE = 64 * 1024, STACK_REACH = 64 * 1024, MAX_FRAME_SIZE = 1 << 30 };
enum { MAX_VECTOR_SIZE = 64 };

/** The operand that touched the signal's address or, if it has none, that no address can hold. */
static const struct memory_operand *guilty_operand(const struct target *target,
                                                   const struct operation *operation,
                                                   const struct registers *registers,
                                                   const struct target_signal *signal,
                                                   uint64_t *address)
{
    for (size_t i = 0; i < operation->operand_count; i++) {
        const struct memory_operand *operand = &operation->operands[i];
        if (operand_address(operand, registers, address) &&
            (signal->has_address
                 ? signal->address - *address < (operand->size ? operand->size : MAX_VECTOR_SIZE)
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
    uint64_t slot;
    if (!operation->transfers)
        return false;
    if (operation->source >= 0) {
        *ret = registers->value[operation->source];
        return registers_have(registers, operation->source);
    }
    return operation->operand_count && !operation->operands[0].writes &&
           operand_address(&operation->operands[0], registers, &slot) &&
           target_read_integer(target, slot, 8, ret);
}

bool fault_confirm_trap(struct target *target, const struct native_frame *frame,
                        const struct target_signal *signal)
{
    const struct registers *registers = &frame->registers;
    uint64_t pc = registers->value[REGISTER_PC], address;
    struct operation operation;
    if (signal->has_address && signal->address == pc)
        return true;
    // The decoder lacks some vector instructions; a system call, where signals come, it knows.
    if (!instructions_inspect(target, pc, &operation))
        return signal->number != SIGFPE;
    if (signal->number == SIGFPE)
        return operation.divides;
    if (signal->number == SIGILL)
        return !instructions_follow_system_call(target, pc);
    if (destination_of(target, &operation, registers, &address) &&
        !target->arch->is_canonical(address))
        return true;
    return guilty_operand(target, &operation, registers, signal, &address) ||
           (operation.operand_count && !operation.operands[0].is_plain);
}

/** It must be beside the stack pointer, and below the memory that holds the thread's frames. */
static bool is_below_stack(const struct target *target, const struct fault *fault, uint64_t address)
{
    const struct native_frame *frame = fault->frame->native;
    const struct native_stack *stack = &fault->thread->native;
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

static void describe_file_page(struct target *target, const struct mapping *mapping,
                               uint64_t address, struct buffer *out)
{
    uint64_t offset = mapping->offset + address - mapping->start;
    struct stat status;
    if (!mapping->deleted && files_stat(target, mapping->path, &status) &&
        (uint64_t)status.st_size <= offset)
        buffer_printf(out, "past the end of the mapped file %s (offset %" PRIu64 ", size %jd)",
                      mapping->path, offset, (intmax_t)status.st_size);
    else
        buffer_printf(out,
                      "in a page that the mapped file %s could not supply: it is past the "
                      "end of the file, or the file system is full or failing",
                      mapping->path);
}

/** Completes "which is ...". */
static enum fault_cause describe_address(struct target *target, const struct fault *fault,
                                         bool writes, struct buffer *out)
{
    uint64_t address = fault->signal.address;
    const struct mapping *mapping = target_mapping(target, address);
    if (!target->arch->is_canonical(address)) {
        buffer_puts(out, "non-canonical: no memory can be there");
        return CAUSE_BAD_ADDRESS;
    }
    if (fault->signal.number == SIGBUS) {
        if (mapping && mapping->path)
            describe_file_page(target, mapping, address, out);
        else
            buffer_puts(out, "in memory that the kernel could not supply");
        return CAUSE_BUS_ERROR;
    }
    if (address < NULL_PAGES_SIZE) {
        buffer_puts(out, address ? "just past null" : "null");
        return CAUSE_NULL_DEREFERENCE;
    }
    if (is_below_stack(target, fault, address)) {
        buffer_printf(out, "%s below the thread's stack: it has overflowed, %zu native frames deep",
                      mapping ? "in the guard page" : "just", fault->thread->native.frames.count);
        return CAUSE_STACK_OVERFLOW;
    }
    if (!mapping)
        buffer_puts(out, "unmapped");
    else if (!mapping->protection)
        buffer_puts(out, "in a guard page or other memory with no access");
    else if (!(mapping->protection & PROT_WRITE) && (writes || mapping->protection & PROT_READ))
        buffer_puts(out, "read-only");
    else
        buffer_puts(out, "in memory that forbade it");
    if (mapping && mapping->path && strcmp(mapping->path, "/dev/zero") != 0)
        buffer_printf(out, ", in %s", mapping->path);
    return CAUSE_BAD_ADDRESS;
}

static void explain_jump(struct target *target, struct fault *fault, uint64_t destination,
                         struct buffer *out)
{
    const struct mapping *mapping = target_mapping(target, destination);
    fault->signal.has_address = true;
    fault->signal.address = destination;
    fault->cause = destination < NULL_PAGES_SIZE ? CAUSE_NULL_CALL : CAUSE_BAD_ADDRESS;
    if (!destination)
        buffer_puts(out, "A call or jump through a null function pointer");
    else
        buffer_printf(out, "A call, jump or return to 0x%" PRIx64 ", which is %s", destination,
                      !target->arch->is_canonical(destination) ? "non-canonical"
                      : fault->cause == CAUSE_NULL_CALL        ? "just past null"
                      : mapping                                ? "not executable"
                                : "unmapped, as code that has been freed is");
}

static void explain_access(struct target *target, struct fault *fault,
                           const struct operation *operation, struct buffer *out)
{
    const struct registers *registers = &fault->frame->native->registers;
    struct target_signal *signal = &fault->signal;
    uint64_t address;
    const struct memory_operand *operand =
        guilty_operand(target, operation, registers, signal, &address);
    if (!operand && !signal->has_address &&
        destination_of(target, operation, registers, &address) &&
        !target->arch->is_canonical(address)) {
        explain_jump(target, fault, address, out);
        return;
    }
    const struct memory_operand *vague =
        operation->operand_count == 1 && !operation->operands[0].is_plain ? operation->operands
                                                                          : NULL;
    if (operand) {
        fault->base = operand_describe(target, fault->frame->native, operand, out);
    } else if (vague && !signal->has_address) {
        // Such as a gather or a scatter, whose indices are in a vector register.
        fault->cause = CAUSE_BAD_ADDRESS;
        fault->base = vague->base >= 0 ? registers->value[vague->base] : 0;
        buffer_printf(out,
                      "A %s at an address that is non-canonical or misaligned; its index is not in "
                      "a general register",
                      vague->writes ? "write" : "read");
        return;
    } else if (vague) {
        buffer_printf(out, "A %s at 0x%" PRIx64, vague->writes ? "write" : "read", signal->address);
    } else if (signal->has_address) {
        buffer_printf(out, "An access to 0x%" PRIx64, signal->address);
    } else {
        // The kernel says no more when a handler's frame does not fit on the stack.
        signal->address = registers->value[REGISTER_SP] - TARGET_PAGE_SIZE;
        bool is_full = is_below_stack(target, fault, signal->address);
        fault->cause = is_full ? CAUSE_STACK_OVERFLOW : CAUSE_UNKNOWN;
        buffer_puts(out, is_full ? "The thread's stack has overflowed"
                                 : "A protection fault, for which the kernel gives no address");
        return;
    }
    bool is_misaligned = !signal->has_address && target->arch->is_canonical(address);
    if (!signal->has_address)
        signal->address = address;
    signal->has_address = true;
    buffer_puts(out, ", which is ");
    if (is_misaligned) {
        fault->cause = CAUSE_BAD_ADDRESS;
        buffer_puts(out, "not aligned as the instruction needs");
    } else {
        fault->cause = describe_address(target, fault, operand && operand->writes, out);
    }
}

static void explain_arithmetic(struct target *target, const struct operation *operation,
                               const struct registers *registers, struct buffer *out)
{
    uint64_t divisor = 0, address;
    bool is_known = operation->source >= 0
                        ? registers_have(registers, operation->source)
                        : operation->operand_count &&
                              operand_address(&operation->operands[0], registers, &address) &&
                              target_read_integer(target, address, operation->width, &divisor);
    if (operation->source >= 0)
        divisor = registers->value[operation->source] << (64 - 8 * operation->width) % 64;
    buffer_puts(out, !operation->divides ? "A floating-point exception that was set to trap"
                     : !is_known         ? "An integer division by zero, or one that overflowed"
                     : divisor           ? "An integer division overflowed"
                                         : "An integer division by zero");
}

void fault_explain_trap(struct snapshot *snapshot, struct fault *fault, struct buffer *out)
{
    struct target *target = snapshot->target;
    const struct registers *registers = &fault->frame->native->registers;
    uint64_t pc = registers->value[REGISTER_PC];
    struct operation operation = {.source = -1};
    if (instructions_inspect(target, pc, &operation) && *operation.text)
        fault->instruction = arena_strdup(&target->arena, operation.text);

    if (fault->signal.number == SIGFPE) {
        fault->cause = CAUSE_ARITHMETIC;
        if (fault->instruction)
            explain_arithmetic(target, &operation, registers, out);
        else
            buffer_puts(out, "An arithmetic instruction trapped");
    } else if (fault->signal.number == SIGILL) {
        fault->cause = CAUSE_ILLEGAL_INSTRUCTION;
        if (operation.is_trap)
            buffer_puts(out,
                        "A deliberate trap (ud2), which a compiler puts where code must not go");
        else if (fault->instruction)
            buffer_printf(out, "This processor refused `%s`: the code may be built for a newer one",
                          fault->instruction);
        else
            buffer_puts(out, "This processor refused an instruction: the code may be built for a "
                             "newer one, or these bytes are not code");
    } else if (fault->signal.number == SIGSEGV && fault->signal.has_address &&
               fault->signal.address == pc) {
        fault->instruction = NULL;
        explain_jump(target, fault, pc, out);
    } else {
        explain_access(target, fault, &operation, out);
    }
}
