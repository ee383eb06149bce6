#include "report/sentences/trap.h"

#include <inttypes.h>

/** "8-byte write at base + 8 x 5 (...)". */
static void tell_access(const struct access *access, struct buffer *out)
{
    if (access->size)
        buffer_printf(out, "%zu-byte ", access->size);
    buffer_printf(out, "%s%s at ", access->size ? "" : "A ", access->writes ? "write" : "read");
    if (!access->index_register && !access->is_summed) {
        buffer_printf(out, "address 0x%" PRIx64, access->address);
        if (access->base_register && access->displacement)
            buffer_printf(out, ", %" PRId64 " bytes %s the pointer 0x%" PRIx64,
                          imaxabs(access->displacement),
                          access->displacement < 0 ? "before" : "from", access->base);
        return;
    }
    if (access->is_summed) {
        buffer_printf(out, "base + %zu x %" PRId64 " (base 0x%" PRIx64 ", summed in %s)",
                      access->size, access->index, access->base, access->base_register);
        return;
    }
    buffer_puts(out, access->base_register ? "base" : "0");
    buffer_printf(out, " + %d x %" PRId64, access->scale, access->index);
    if (access->displacement)
        buffer_printf(out, " %c %" PRId64, access->displacement < 0 ? '-' : '+',
                      imaxabs(access->displacement));
    buffer_puts(out, " (");
    if (access->base_register)
        buffer_printf(out, "base %s = 0x%" PRIx64 ", ", access->base_register, access->base);
    buffer_printf(out, "index in %s)", access->index_register);
}

static void tell_missing_page(const struct bad_place *place, struct buffer *out)
{
    if (!place->path)
        buffer_puts(out, "in memory that the kernel could not supply");
    else if (place->is_past_file)
        buffer_printf(out,
                      "past the end of the mapped file %s (offset %" PRIu64 ", size %" PRIu64 ")",
                      place->path, place->file_offset, place->file_size);
    else
        buffer_printf(out,
                      "in a page that the mapped file %s could not supply: it is past the "
                      "end of the file, or the file system is full or failing",
                      place->path);
}

/** Completes "which is ...". */
static void tell_problem(const struct fault *fault, struct buffer *out)
{
    static const char *const mapping_problems[] = {
        [ADDRESS_UNMAPPED] = "unmapped",
        [ADDRESS_NO_ACCESS] = "in a guard page or other memory with no access",
        [ADDRESS_READ_ONLY] = "read-only",
        [ADDRESS_FORBIDDEN] = "in memory that forbade it",
    };
    const struct bad_place *place = &fault->trap->place;
    switch (fault->problem) {
    case ADDRESS_NON_CANONICAL:
        buffer_puts(out, "non-canonical: no memory can be there");
        break;
    case ADDRESS_MISALIGNED:
        buffer_puts(out, "not aligned as the instruction needs");
        break;
    case ADDRESS_NOT_SUPPLIED:
        tell_missing_page(place, out);
        break;
    case ADDRESS_NEAR_NULL:
        buffer_puts(out, place->address ? "just past null" : "null");
        break;
    case ADDRESS_BELOW_STACK:
        buffer_printf(out, "%s below the thread's stack: it has overflowed, %zu native frames deep",
                      place->is_accessible ? "in other memory,"
                      : place->is_mapped   ? "in the guard page"
                                           : "just",
                      fault->trap->native_depth);
        break;
    default:
        buffer_puts(out, mapping_problems[fault->problem]);
        if (place->path && strcmp(place->path, "/dev/zero") != 0)
            buffer_printf(out, ", in %s", place->path);
    }
}

static void tell_jump(const struct fault *fault, struct buffer *out)
{
    static const char *const problems[] = {
        [ADDRESS_NON_CANONICAL] = "non-canonical",
        [ADDRESS_NEAR_NULL] = "just past null",
        [ADDRESS_UNMAPPED] = "unmapped, as code that has been freed is",
        [ADDRESS_FORBIDDEN] = "not executable",
    };
    if (!fault->signal.address)
        buffer_puts(out, "A call or jump through a null function pointer");
    else
        buffer_printf(out, "A call, jump or return to 0x%" PRIx64 ", which is %s",
                      fault->signal.address, problems[fault->problem]);
}

static void tell_bad_access(const struct fault *fault, struct buffer *out)
{
    const struct trap_evidence *trap = fault->trap;
    const char *direction = trap->access.writes ? "write" : "read";
    if (!fault->problem && trap->kind == TRAP_VECTOR_ACCESS)
        buffer_printf(out,
                      "A %s at an address that is non-canonical or misaligned; its index is not in "
                      "a general register",
                      direction);
    else if (!fault->problem)
        buffer_puts(out, trap->place.is_below_stack
                             ? "The thread's stack has overflowed"
                             : "A protection fault, for which the kernel gives no address");
    else if (trap->kind == TRAP_ACCESS)
        tell_access(&trap->access, out);
    else if (trap->kind == TRAP_VECTOR_ACCESS)
        buffer_printf(out, "A %s at 0x%" PRIx64, direction, fault->signal.address);
    else
        buffer_printf(out, "An access to 0x%" PRIx64, fault->signal.address);
    if (fault->problem) {
        buffer_puts(out, ", which is ");
        tell_problem(fault, out);
    }
}

static void tell_illegal(const struct trap_evidence *trap, struct buffer *out)
{
    if (trap->is_deliberate)
        buffer_printf(out, "A deliberate trap (%s), which a compiler puts where code must not go",
                      trap->instruction);
    else if (trap->instruction)
        buffer_printf(out, "This processor refused `%s`: the code may be built for a newer one",
                      trap->instruction);
    else
        buffer_puts(out, "This processor refused an instruction: the code may be built for a "
                         "newer one, or these bytes are not code");
}

void trap_tell(const struct fault *fault, struct buffer *out)
{
    static const char *const divisions[] = {
        [DIVISOR_NONE] = "A floating-point exception that was set to trap",
        [DIVISOR_UNKNOWN] = "An integer division by zero, or one that overflowed",
        [DIVISOR_ZERO] = "An integer division by zero",
        [DIVISOR_OTHER] = "An integer division overflowed",
    };
    const struct trap_evidence *trap = fault->trap;
    if (trap->kind == TRAP_ARITHMETIC)
        buffer_puts(out, trap->instruction ? divisions[trap->divisor]
                                           : "An arithmetic instruction trapped");
    else if (trap->kind == TRAP_ILLEGAL)
        tell_illegal(trap, out);
    else if (trap->kind == TRAP_JUMP)
        tell_jump(fault, out);
    else
        tell_bad_access(fault, out);
    if (fault->cause == CAUSE_HEAP_CORRUPTION && !fault->known)
        buffer_puts(
            out, ", inside the allocator: the heap is damaged, or the pointer was not from malloc");
}
