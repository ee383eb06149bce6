#include "unwinder/arch/aarch64_decode.h"

#include <capstone.h>
#include <stdio.h>
#include <string.h>

#include "unwinder/arch/aarch64_registers.h"

// The masks in this file are those of the A64 encoding index, in Arm's architecture manual.

enum { WORD_SIZE = 4, RT = 0, RN = 5, RT2 = 10, RM = 16 }; // where the registers' fields start
enum { POST_INDEXED = 1, PRE_INDEXED = 3 };

int aarch64_register(uint32_t word, int lowest, bool may_be_sp)
{
    int field = (int)aarch64_bits(word, lowest, 5);
    return field == 31   ? (may_be_sp ? REGISTER_SP : -1)
           : field == 30 ? AARCH64_LINK
           : field == 29 ? REGISTER_FP
                         : AARCH64_X(field);
}

static uint64_t bit_of(int number)
{
    return number < 0 ? 0 : UINT64_C(1) << number;
}

static void set_offset(struct aarch64_access *access, int64_t offset, uint32_t mode)
{
    access->operand.displacement = mode == POST_INDEXED ? 0 : offset;
    access->base_change = mode == POST_INDEXED || mode == PRE_INDEXED ? offset : 0;
}

static void read_pair(uint32_t word, bool is_vector, struct aarch64_access *ret)
{
    uint32_t form = aarch64_bits(word, 30, 2);
    int size = is_vector ? 4 << form : form == 2 ? 8 : 4;
    ret->operand.size = 2UL * size;
    ret->moved_count = is_vector ? 0 : 2;
    ret->sign_extends = form == 1;
    set_offset(ret, aarch64_signed_bits(word, 15, 7) * size, aarch64_bits(word, 23, 2));
}

/** Fails for a prefetch. */
static bool read_single(uint32_t word, bool is_vector, struct aarch64_access *ret)
{
    uint32_t form = aarch64_bits(word, 22, 2), mode = aarch64_bits(word, 10, 2),
             scale = aarch64_bits(word, 30, 2) | (is_vector ? form & 2 : 0) << 1;
    struct memory_operand *operand = &ret->operand;
    operand->size = 1UL << scale;
    operand->writes = !(is_vector ? form & 1 : form);
    ret->moved_count = !is_vector;
    ret->sign_extends = form & 2;
    if (aarch64_bits(word, 24, 1)) {
        operand->displacement = (int64_t)aarch64_bits(word, 10, 12) << scale;
    } else if (!aarch64_bits(word, 21, 1)) {
        set_offset(ret, aarch64_signed_bits(word, 12, 9), mode);
    } else if (mode == 2) {
        operand->index = aarch64_register(word, RM, false);
        operand->scale = aarch64_bits(word, 12, 1) ? 1 << scale : 1;
        operand->index_part = aarch64_bits(word, 13, 1)   ? INDEX_WHOLE
                              : aarch64_bits(word, 15, 1) ? INDEX_SIGNED_HALF
                                                          : INDEX_UNSIGNED_HALF;
    } else {
        // An atomic operation, of which only LDAPR does not write; or a load by a signed pointer.
        operand->is_plain = !mode;
        operand->writes = !mode && aarch64_bits(word, 12, 4) != 0xc;
        ret->moved_count = ret->sign_extends = 0;
        return true;
    }
    return is_vector || scale != 3 || form != 2;
}

bool aarch64_access_of(uint32_t word, uint64_t address, struct aarch64_access *ret)
{
    bool is_vector = aarch64_bits(word, 26, 1);
    *ret = (struct aarch64_access){
        .operand = {.writes = !aarch64_bits(word, 22, 1),
                    .is_plain = true,
                    .base = aarch64_register(word, RN, true),
                    .index = -1},
        .moved = {aarch64_register(word, RT, false), aarch64_register(word, RT2, false)}};
    struct memory_operand *operand = &ret->operand;
    if ((word & 0x3a000000) == 0x38000000)
        return read_single(word, is_vector, ret);
    if ((word & 0x3a000000) == 0x28000000) {
        read_pair(word, is_vector, ret);
    } else if ((word & 0x3f000000) == 0x08000000) { // exclusive, ordered, or compare and swap
        operand->size = 1UL << aarch64_bits(word, 30, 2);
        operand->writes |= aarch64_bits(word, 21, 1) && aarch64_bits(word, 23, 1);
        ret->moved_count = (word & 0x00a00000) == 0x00800000;
    } else if ((word & 0xbf000000) == 0x18000000) { // a literal
        *operand = (struct memory_operand){
            .size = 4UL << aarch64_bits(word, 30, 1),
            .is_plain = true,
            .base = -1,
            .index = -1,
            .displacement = (int64_t)address + aarch64_signed_bits(word, 5, 19) * WORD_SIZE};
        ret->moved_count = 1;
    } else if ((word & 0x9e000000) == 0x84000000) { // SVE, whose offsets depend on its vectors
        operand->is_plain = false;
        operand->writes = aarch64_bits(word, 29, 2) == 3;
    } else if ((word & 0xffffffe0) == 0xd50b7420) { // DC ZVA, by which memset() clears a line
        operand->base = ret->moved[0];
    } else {
        return (word & 0xbe000000) == 0x0c000000; // several vectors
    }
    return true;
}

static void read_branch(uint32_t word, uint64_t address, struct instruction *ret)
{
    static const enum instruction_kind by_register[] = {INSTRUCTION_JUMP, INSTRUCTION_CALL,
                                                        INSTRUCTION_RETURN, INSTRUCTION_TRAP};
    int64_t distance;
    if ((word & 0x7c000000) == 0x14000000) {
        ret->kind = word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP;
        distance = aarch64_signed_bits(word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
        ret->kind = INSTRUCTION_BRANCH;
        distance = aarch64_signed_bits(word, 5, (word & 0x7e000000) == 0x36000000 ? 14 : 19);
    } else {
        if ((word & 0xfe000000) == 0xd6000000)
            ret->kind = by_register[aarch64_bits(word, 21, 2)];
        else if (word >> 16 == 0 || word >> 21 == 0x6a1 || word >> 21 == 0x6a2) // UDF, BRK, HLT
            ret->kind = INSTRUCTION_TRAP;
        return;
    }
    ret->destination = address + distance * WORD_SIZE;
}

static bool adds_constant(uint32_t word)
{
    return (word & 0xbf800000) == 0x91000000; // ADD or SUB, of 64 bits and with no flags
}

static int64_t constant_added(uint32_t word)
{
    int64_t constant = (int64_t)aarch64_bits(word, 10, 12) << 12 * aarch64_bits(word, 22, 1);
    return aarch64_bits(word, 30, 1) ? -constant : constant;
}

/** The register that an instruction sets, unless it is a load or a call; -1 for none. */
static int destination_of(uint32_t word)
{
    bool may_be_sp = (word & 0x3f800000) == 0x11000000 || (word & 0x3fe00000) == 0x0b200000 ||
                     ((word & 0x1f800000) == 0x12000000 && aarch64_bits(word, 29, 2) != 3);
    bool is_integer = (word & 0x1c000000) == 0x10000000 ||
                      ((word & 0x0e000000) == 0x0a000000 && (word & 0x1fe00000) != 0x1a400000);
    bool is_from_vector = ((word & 0x5f20fc00) == 0x1e200000 && aarch64_bits(word, 16, 3) != 7 &&
                           aarch64_bits(word, 17, 2) != 1) ||
                          (word & 0xbfe0ec00) == 0x0e002c00;
    // SVE's counts of elements, and its additions to a stack address.
    bool is_from_sve = (word & 0xff20c000) == 0x0420c000 || (word & 0xff20f800) == 0x04205000;
    if (is_integer || is_from_vector || is_from_sve || word >> 20 == 0xd53) // MRS
        return aarch64_register(word, RT, may_be_sp || is_from_sve);
    return word == 0xd4000001 ? AARCH64_X(0) : -1; // SVC
}

static void describe_access(const struct aarch64_access *access, struct instruction *ret)
{
    const struct memory_operand *operand = &access->operand;
    if (operand->base < 0)
        ret->global = operand->displacement;
    if (access->base_change)
        ret->changes |= bit_of(operand->base);
    if (operand->base == REGISTER_SP)
        ret->stack_change = access->base_change;
    for (size_t i = 0; i < access->moved_count && !operand->writes; i++) {
        ret->changes |= bit_of(access->moved[i]);
        if (operand->base != REGISTER_SP || operand->index >= 0 || access->moved[i] < 0 ||
            operand->size != 8 * access->moved_count)
            continue;
        ret->restored[ret->restored_count].number = access->moved[i];
        ret->restored[ret->restored_count++].offset = operand->displacement + 8 * (int64_t)i;
    }
}

bool aarch64_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *ret)
{
    uint32_t word;
    if (size < WORD_SIZE || address % WORD_SIZE)
        return false;
    memcpy(&word, code, WORD_SIZE);
    *ret = (struct instruction){.size = WORD_SIZE, .changes = bit_of(destination_of(word))};
    read_branch(word, address, ret);
    struct aarch64_access access;
    if (ret->kind == INSTRUCTION_CALL) {
        ret->changes = AARCH64_ALL_REGISTERS & ~AARCH64_CALLER_REGISTERS;
    } else if (aarch64_access_of(word, address, &access)) {
        describe_access(&access, ret);
        // An atomic operation gives its results in these.
        if (!access.moved_count && !aarch64_bits(word, 26, 1))
            ret->changes |= bit_of(access.moved[0]) | bit_of(aarch64_register(word, RM, false));
    } else if (destination_of(word) == REGISTER_SP) {
        ret->loses_stack = !adds_constant(word) || aarch64_register(word, RN, true) != REGISTER_SP;
        ret->stack_change = ret->loses_stack ? 0 : constant_added(word);
    }
    return true;
}

static void describe_data_flow(uint32_t word, uint64_t address, struct operation *ret)
{
    int destination = destination_of(word);
    if ((word & 0x1f000000) == 0x10000000) { // ADR, ADRP
        uint64_t distance = aarch64_signed_bits(word, 5, 19) * 4 + aarch64_bits(word, 29, 2);
        ret->constant = word >> 31 ? (address & ~0xfffUL) + (distance << 12) : address + distance;
        ret->copied_to = destination;
    } else if (adds_constant(word)) {
        ret->source = aarch64_register(word, RN, true);
        ret->constant = constant_added(word);
        ret->copied_to = destination;
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0) { // MOV
        ret->source = aarch64_register(word, RM, false);
        ret->copied_to = destination;
    } else if ((word & 0xff000000) == 0x8b000000 || (word & 0xffe08000) == 0x9b000000) {
        // ADD, or MADD, which has its addend in another field.
        ret->addend = aarch64_register(word, aarch64_bits(word, 28, 1) ? RT2 : RN, false);
        ret->added_to = ret->addend >= 0 ? destination : -1;
    } else if ((word & 0xfe000000) == 0xd6000000) { // a branch to a register
        ret->source = aarch64_register(word, RN, false);
    }
}

static void write_text(const uint8_t *code, uint64_t address, struct operation *ret)
{
    static csh decoder;
    static cs_insn *decoded;
    if (!decoded && cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &decoder) == CS_ERR_OK)
        decoded = cs_malloc(decoder);
    if (!decoded || !cs_disasm_iter(decoder, &code, &(size_t){WORD_SIZE}, &address, decoded))
        return;
    snprintf(ret->text, sizeof(ret->text), "%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "",
             decoded->op_str);
}

bool aarch64_inspect(const uint8_t *code, size_t size, uint64_t address, struct operation *ret)
{
    struct instruction decoded;
    if (!aarch64_decode(code, size, address, &decoded))
        return false;
    uint32_t word;
    memcpy(&word, code, WORD_SIZE);
    enum instruction_kind kind = decoded.kind;
    *ret = (struct operation){
        .size = WORD_SIZE,
        .source = -1,
        .width = 8,
        .copied_to = -1,
        .loaded_to = -1,
        .added_to = -1,
        .changes = decoded.changes,
        .branches = kind != INSTRUCTION_OTHER && kind != INSTRUCTION_CALL,
        .transfers =
            kind == INSTRUCTION_CALL || kind == INSTRUCTION_JUMP || kind == INSTRUCTION_RETURN,
        .is_trap = kind == INSTRUCTION_TRAP,
    };
    if (word >> 16 == 0)
        snprintf(ret->text, sizeof(ret->text), "udf #%u", word);
    else
        write_text(code, address, ret);
    struct aarch64_access access;
    if (!aarch64_access_of(word, address, &access)) {
        describe_data_flow(word, address, ret);
        return true;
    }
    ret->operands[ret->operand_count++] = access.operand;
    ret->needs_alignment = (word & 0x3f000000) == 0x08000000 || (word & 0x3f200c00) == 0x38200000;
    if (access.moved_count == 1 && access.operand.size == 8 && !access.operand.writes)
        ret->loaded_to = access.moved[0];
    return true;
}
