#include "unwinder/arch/x86_64_evex.h"

#include <string.h>

#include "unwinder/arch/x86_64_registers.h"
#include "unwinder/support/cursor.h"
#include "unwinder/support/memory.h"

enum { ESCAPE = 0x62, MAP_0F = 1, MAP_0F38 = 2, MAP_0F3A = 3, PREFIX_F3 = 2 };
enum { MODE_REGISTER = 3, HAS_SIB = 4, NO_INDEX = 4, NO_BASE = 5 };

static bool is_one_of(int opcode, const char *opcodes)
{
    return opcode && strchr(opcodes, opcode);
}

static bool stores(int map, int prefix, int opcode)
{
    if (map == MAP_0F)
        return is_one_of(opcode, "\x11\x13\x17\x29\x2b\x7f\xd6\xe7") ||
               (opcode == 0x7e && prefix != PREFIX_F3);
    if (map == MAP_0F38)
        return is_one_of(opcode, "\x63\x8a\x8b\xa0\xa1\xa2\xa3") ||
               (prefix == PREFIX_F3 && opcode >= 0x10 && opcode <= 0x35 && opcode % 16 <= 5);
    return map == MAP_0F3A && is_one_of(opcode, "\x14\x15\x16\x17\x19\x1b\x1d\x39\x3b");
}

static int register_of(uint64_t encoded)
{
    static const int low[] = {X86_64_RAX,  X86_64_RCX,  X86_64_RDX, X86_64_RBX,
                              REGISTER_SP, REGISTER_FP, X86_64_RSI, X86_64_RDI};
    return encoded < COUNT_OF(low) ? low[encoded] : X86_64_R8 + (int)(encoded - COUNT_OF(low));
}

bool evex_inspect(const uint8_t *code, size_t size, uint64_t address, struct operation *ret)
{
    struct cursor bytes = cursor_over(code, size);
    if (cursor_integer(&bytes, 1) != ESCAPE)
        return false;
    uint64_t head = cursor_integer(&bytes, 3);
    int map = (int)(head & 7), prefix = (int)(head >> 8 & 3),
        opcode = (int)cursor_integer(&bytes, 1);
    uint64_t form = cursor_integer(&bytes, 1), mode = form >> 6;
    uint64_t high_base = ~head >> 2 & 8, high_index = ~head >> 3 & 8;
    bool has_vector_index =
        map == MAP_0F38 && is_one_of(opcode, "\x90\x91\x92\x93\xa0\xa1\xa2\xa3");
    struct memory_operand operand = {
        .writes = stores(map, prefix, opcode), .is_plain = !has_vector_index, .index = -1};

    uint64_t base = form & 7;
    if (mode != MODE_REGISTER && base == HAS_SIB) {
        uint64_t sib = cursor_integer(&bytes, 1), index = (sib >> 3 & 7) | high_index;
        operand.index = index == NO_INDEX || has_vector_index ? -1 : register_of(index);
        operand.scale = 1 << (sib >> 6);
        base = sib & 7;
    }
    bool lacks_base = mode == 0 && base == NO_BASE;
    operand.base = lacks_base ? -1 : register_of(base | high_base);
    if (mode == 2 || lacks_base)
        operand.displacement = (int32_t)cursor_integer(&bytes, 4);
    // A short displacement is scaled by a size that takes a table of all instructions to know.
    if (mode == 1 && cursor_integer(&bytes, 1))
        operand.is_plain = false;
    if (map == MAP_0F3A || (map == MAP_0F && is_one_of(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6")))
        cursor_take(&bytes, 1);
    size -= bytes.left;
    if (lacks_base && (form & 7) == NO_BASE)
        operand.displacement += (int64_t)(address + size);

    *ret = (struct operation){.size = size,
                              .operands = {operand},
                              .operand_count = mode != MODE_REGISTER,
                              .source = -1,
                              .copied_to = -1,
                              .loaded_to = -1,
                              .added_to = -1};
    // Conversions and extractions may set a general register.
    if ((map == MAP_0F && is_one_of(opcode, "\x2c\x2d\x78\x79\x7e\xc5")) ||
        (map == MAP_0F3A && operand.writes))
        ret->changes = X86_64_ALL_REGISTERS;
    return !bytes.failed && map;
}
