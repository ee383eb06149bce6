#include "debugger/frames/splice/overlay.h"

#include <dwarf.h>
#include <sys/param.h>

#include "unwinder/image/elf_writer.h"

// Frames that share a pc share its rules, so each rule picks its value by the stack pointer. A jump
// in an expression reaches 32 KiB, which bounds the unwind rules that one search tree may hold.
enum { RULES_PER_TREE = 1024, FIELD_CFA = -1 };

static void finish_record(struct buffer *frames, size_t start)
{
    buffer_align(frames, 8);
    buffer_patch_integer(frames, start, frames->size - start - 4, 4);
}

static void put_common_record(const struct arch *arch, struct buffer *frames)
{
    // The version, no augmentation, and the two alignment factors.
    const uint8_t settings[] = {1, 0, 1, 1, arch_return_column(arch)};
    buffer_extend(frames, 4);
    buffer_put_integer(frames, UINT32_MAX, 4);
    buffer_append(frames, settings, sizeof(settings));
    finish_record(frames, 0);
}

static void put_constant(struct buffer *out, uint64_t value)
{
    buffer_putc(out, DW_OP_const8u);
    buffer_put_integer(out, value, 8);
}

/** Returns what to give land_jump(). */
static size_t put_jump(struct buffer *out, int operation)
{
    buffer_putc(out, operation);
    buffer_extend(out, 2);
    return out->size;
}

static void land_jump(struct buffer *out, size_t jump)
{
    buffer_patch_integer(out, jump - 2, out->size - jump, 2);
}

static size_t put_jump_if_below(const struct arch *arch, struct buffer *out, uint64_t sp)
{
    buffer_putc(out, DW_OP_breg0 + arch->registers[REGISTER_SP].dwarf_number);
    buffer_put_sleb(out, 0);
    put_constant(out, sp);
    buffer_putc(out, DW_OP_lt);
    return put_jump(out, DW_OP_bra);
}

/** Push the field of the last unwind rule whose sp is at most the frame's. */
static void put_tree(const struct arch *arch, struct buffer *out, const struct splice_rule *rules,
                     size_t count, int field)
{
    if (count == 1) {
        put_constant(out, field == FIELD_CFA ? rules->wire.cfa : rules->wire.caller.value[field]);
        return;
    }
    size_t half = count / 2, to_lower = put_jump_if_below(arch, out, rules[half].wire.sp);
    put_tree(arch, out, rules + half, count - half, field);
    size_t to_end = put_jump(out, DW_OP_skip);
    land_jump(out, to_lower);
    put_tree(arch, out, rules, half, field);
    land_jump(out, to_end);
}

static void put_lookup(const struct arch *arch, struct buffer *frames,
                       const struct splice_rule *rules, size_t count, int field)
{
    AUTO_BUFFER struct buffer expression = {0};
    for (size_t first = 0; first < count; first += RULES_PER_TREE) {
        size_t past_tree = first ? put_jump_if_below(arch, &expression, rules[first].wire.sp) : 0;
        put_tree(arch, &expression, rules + first, MIN(count - first, RULES_PER_TREE), field);
        if (first)
            land_jump(&expression, past_tree);
    }
    buffer_put_uleb(frames, expression.size);
    buffer_append(frames, expression.data, expression.size);
}

static void put_rules(const struct arch *arch, struct buffer *frames,
                      const struct splice_rule *rules, size_t count)
{
    uint64_t known = arch->caller_registers;
    for (size_t i = 0; i < count; i++)
        known &= rules[i].wire.caller.known;
    if (rules->wire.caller.value[REGISTER_PC] == rules->wire.pc && !rules->wire.sp)
        known &= ~(UINT64_C(1) << REGISTER_PC); // the last Python frame of a broken stack
    size_t start = frames->size;
    buffer_extend(frames, 8); // the length, and the offset of the common record
    buffer_put_integer(frames, rules->instruction, 8);
    buffer_put_integer(frames, 1, 8);
    buffer_putc(frames, DW_CFA_def_cfa_expression);
    put_lookup(arch, frames, rules, count, FIELD_CFA);
    for (int number = 0; number < REGISTER_COUNT; number++) {
        if (!(arch->caller_registers >> number & 1))
            continue;
        buffer_putc(frames, known >> number & 1 ? DW_CFA_val_expression : DW_CFA_undefined);
        buffer_put_uleb(frames, number == REGISTER_PC ? arch_return_column(arch)
                                                      : arch->registers[number].dwarf_number);
        if (known >> number & 1)
            put_lookup(arch, frames, rules, count, number);
    }
    finish_record(frames, start);
}

static int compare_rules(const void *left, const void *right)
{
    const struct splice_rule *a = left, *b = right;
    if (a->instruction != b->instruction)
        return a->instruction < b->instruction ? -1 : 1;
    return (a->wire.sp > b->wire.sp) - (a->wire.sp < b->wire.sp);
}

void overlay_write(const struct arch *arch, const struct splice *splice, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    struct splice sorted = *splice;
    sorted.rules.items =
        arena_copy(&arena, splice->rules.items, splice->rules.count * sizeof(struct splice_rule));
    vector_sort(&sorted.rules, compare_rules);
    const struct splice_rule *rules = sorted.rules.items;

    AUTO_BUFFER struct buffer frames = {0};
    put_common_record(arch, &frames);
    for (size_t first = 0, past = 0; first < sorted.rules.count; first = past) {
        bool is_natural = true;
        for (; past < sorted.rules.count && rules[past].instruction == rules[first].instruction;
             past++)
            is_natural &= rules[past].is_natural;
        if (!is_natural)
            put_rules(arch, &frames, &rules[first], past - first);
    }
    struct elf_section sections[] = {
        // A debugger takes a file's offsets from its code, so there must be some.
        elf_writer_code(arch->virtual_code_start - 1, 1, NULL),
        elf_writer_data(".debug_frame", &frames),
    };
    elf_writer_write(arch, ET_EXEC, sections, COUNT_OF(sections), out);
}
