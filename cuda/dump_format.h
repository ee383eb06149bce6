/**
 * What is read of a GPU dump. Rows only ever grow at their end, so these hold for every driver. The
 * tests write their dumps from NVIDIA's cudacoredump.h, and so check them.
 */
#pragma once

#include <elf.h>

#include "unwinder/support/cursor.h"

enum dump_section_type {
    SECTION_CUBIN = SHT_LOUSER + 7,
    SECTION_CALLERS = SHT_LOUSER + 8,
    SECTION_DEVICES = SHT_LOUSER + 9,
    SECTION_CONTEXTS = SHT_LOUSER + 10,
    SECTION_SMS = SHT_LOUSER + 11,
    SECTION_GRIDS = SHT_LOUSER + 12,
    SECTION_BLOCKS = SHT_LOUSER + 13,
    SECTION_WARPS = SHT_LOUSER + 14,
    SECTION_LANES = SHT_LOUSER + 15,
    SECTION_MODULES = SHT_LOUSER + 16,
    SECTION_GENERATOR = SHT_LOUSER + 22,
};

#define DUMP_FIELD(offset, size) ((offset) << 4 | (size))

enum dump_field {
    DEVICE_NAME = DUMP_FIELD(0, 8),
    DEVICE_ID = DUMP_FIELD(24, 4),
    DEVICE_STATUS = DUMP_FIELD(68, 4),

    CONTEXT_ID = DUMP_FIELD(0, 8),
    CONTEXT_TID = DUMP_FIELD(36, 4),

    GRID_ID = DUMP_FIELD(0, 8),
    GRID_CONTEXT = DUMP_FIELD(8, 8),
    GRID_ENTRY = DUMP_FIELD(24, 8),
    GRID_IS_FROM_GPU = DUMP_FIELD(60, 4),
    GRID_HOST_TID = DUMP_FIELD(100, 4),

    SM_ID = DUMP_FIELD(0, 4),
    SM_EXCEPTION = DUMP_FIELD(8, 4),
    SM_HAS_ERROR_PC = DUMP_FIELD(12, 4),
    SM_ERROR_PC = DUMP_FIELD(16, 8),
    SM_EXCEPTION_TEXT = DUMP_FIELD(40, 8),

    BLOCK_GRID = DUMP_FIELD(0, 8),
    BLOCK_X = DUMP_FIELD(8, 4),
    BLOCK_Y = DUMP_FIELD(12, 4),
    BLOCK_Z = DUMP_FIELD(16, 4),

    WARP_ERROR_PC = DUMP_FIELD(0, 8),
    WARP_ID = DUMP_FIELD(8, 4),
    WARP_VALID_LANES = DUMP_FIELD(12, 4),
    WARP_ACTIVE_LANES = DUMP_FIELD(16, 4),
    WARP_IS_BROKEN = DUMP_FIELD(20, 4),
    WARP_HAS_ERROR_PC = DUMP_FIELD(24, 4),
    WARP_BARRIER_SCOPE = DUMP_FIELD(64, 4),

    LANE_PC = DUMP_FIELD(0, 8),
    LANE_NUMBER = DUMP_FIELD(16, 4),
    LANE_X = DUMP_FIELD(20, 4),
    LANE_Y = DUMP_FIELD(24, 4),
    LANE_Z = DUMP_FIELD(28, 4),
    LANE_EXCEPTION = DUMP_FIELD(32, 4),
    LANE_CALL_DEPTH = DUMP_FIELD(36, 4),
    LANE_DRIVER_DEPTH = DUMP_FIELD(40, 4),

    CALLER_PC = DUMP_FIELD(8, 8),
    CALLER_LEVEL = DUMP_FIELD(16, 4),
};

/** 0 if the row is too old to have it. */
static inline uint64_t dump_field_in(struct cursor row, enum dump_field field)
{
    return cursor_peek(row, field >> 4, field & 0xf);
}

/** The size of the shortest row that has it. */
static inline size_t dump_field_end(enum dump_field field)
{
    return (field >> 4) + (field & 0xf);
}
