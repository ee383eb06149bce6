#include "cuda/codes.h"

#include <inttypes.h>

#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"

// A test holds these to the cudadebugger.h of several releases. A number may be retired, and an
// older driver still gives it, but it never gets a new meaning.
static const char *const errors[] = {
    [0x1] = "UNKNOWN",
    [0x2] = "BUFFER_TOO_SMALL",
    [0x3] = "UNKNOWN_FUNCTION",
    [0x4] = "INVALID_ARGS",
    [0x5] = "UNINITIALIZED",
    [0x6] = "INVALID_COORDINATES",
    [0x7] = "INVALID_MEMORY_SEGMENT",
    [0x8] = "INVALID_MEMORY_ACCESS",
    [0x9] = "MEMORY_MAPPING_FAILED",
    [0xa] = "INTERNAL",
    [0xb] = "INVALID_DEVICE",
    [0xc] = "INVALID_SM",
    [0xd] = "INVALID_WARP",
    [0xe] = "INVALID_LANE",
    [0xf] = "SUSPENDED_DEVICE",
    [0x10] = "RUNNING_DEVICE",
    [0x12] = "INVALID_ADDRESS",
    [0x13] = "INCOMPATIBLE_API",
    [0x14] = "INITIALIZATION_FAILURE",
    [0x15] = "INVALID_GRID",
    [0x16] = "NO_EVENT_AVAILABLE",
    [0x17] = "SOME_DEVICES_WATCHDOGGED",
    [0x18] = "ALL_DEVICES_WATCHDOGGED",
    [0x19] = "INVALID_ATTRIBUTE",
    [0x1a] = "ZERO_CALL_DEPTH",
    [0x1b] = "INVALID_CALL_LEVEL",
    [0x1c] = "COMMUNICATION_FAILURE",
    [0x1d] = "INVALID_CONTEXT",
    [0x1e] = "ADDRESS_NOT_IN_DEVICE_MEM",
    [0x1f] = "MEMORY_UNMAPPING_FAILED",
    [0x20] = "INCOMPATIBLE_DISPLAY_DRIVER",
    [0x21] = "INVALID_MODULE",
    [0x22] = "LANE_NOT_IN_SYSCALL",
    [0x23] = "MEMCHECK_NOT_ENABLED",
    [0x24] = "INVALID_ENVVAR_ARGS",
    [0x25] = "OS_RESOURCES",
    [0x26] = "FORK_FAILED",
    [0x27] = "NO_DEVICE_AVAILABLE",
    [0x28] = "ATTACH_NOT_POSSIBLE",
    [0x29] = "WARP_RESUME_NOT_POSSIBLE",
    [0x2a] = "INVALID_WARP_MASK",
    [0x2b] = "AMBIGUOUS_MEMORY_ADDRESS",
    [0x2c] = "RECURSIVE_API_CALL",
    [0x2d] = "MISSING_DATA",
    [0x2e] = "NOT_SUPPORTED",
    [0x2f] = "BREAKPOINT_STATE_CONFLICT",
};
static const char *const exceptions[] = {
    [1] = "LANE_ILLEGAL_ADDRESS",
    [2] = "LANE_USER_STACK_OVERFLOW",
    [3] = "DEVICE_HARDWARE_STACK_OVERFLOW",
    [4] = "WARP_ILLEGAL_INSTRUCTION",
    [5] = "WARP_OUT_OF_RANGE_ADDRESS",
    [6] = "WARP_MISALIGNED_ADDRESS",
    [7] = "WARP_INVALID_ADDRESS_SPACE",
    [8] = "WARP_INVALID_PC",
    [9] = "WARP_HARDWARE_STACK_OVERFLOW",
    [10] = "DEVICE_ILLEGAL_ADDRESS",
    [11] = "LANE_MISALIGNED_ADDRESS",
    [12] = "WARP_ASSERT",
    [13] = "LANE_SYSCALL_ERROR",
    [14] = "WARP_ILLEGAL_ADDRESS",
    [15] = "LANE_NONMIGRATABLE_ATOMSYS",
    [16] = "LANE_INVALID_ATOMSYS",
    [17] = "CLUSTER_OUT_OF_RANGE_ADDRESS",
    [18] = "CLUSTER_BLOCK_NOT_PRESENT",
    [19] = "WARP_STACK_CANARY",
    [20] = "WARP_TMEM_ACCESS_CHECK",
    [21] = "WARP_TMEM_LEAK",
    [22] = "WARP_CALL_REQUIRES_NEWER_DRIVER",
    [23] = "WARP_MISALIGNED_PC",
    [24] = "WARP_PC_OVERFLOW",
    [25] = "WARP_MISALIGNED_REG",
    [26] = "WARP_ILLEGAL_INSTR_ENCODING",
    [27] = "WARP_ILLEGAL_INSTR_PARAM",
    [28] = "WARP_OUT_OF_RANGE_REGISTER",
    [29] = "WARP_INVALID_CONST_ADDR_LDC",
    [30] = "WARP_MMU_FAULT",
    [31] = "WARP_ARRIVE",
    [32] = "CLUSTER_POISON",
    [33] = "WARP_API_STACK_ERROR",
    [34] = "WARP_BLOCK_NOT_PRESENT",
    [35] = "WARP_USER_STACK_OVERFLOW",
};

const char *codes_error_name(struct arena *arena, uint64_t code)
{
    uint32_t number = code;
    return number < COUNT_OF(errors) && errors[number]
               ? arena_printf(arena, "CUDBG_ERROR_%s", errors[number])
               : arena_printf(arena, "an error (0x%" PRIx32 ") that this build has no name for",
                              number);
}

const char *codes_exception_name(struct arena *arena, uint32_t code)
{
    if (code == UINT32_MAX)
        return "CUDBG_EXCEPTION_UNKNOWN";
    return code < COUNT_OF(exceptions) && exceptions[code]
               ? arena_printf(arena, "CUDBG_EXCEPTION_%s", exceptions[code])
               : arena_printf(arena, "exception %" PRIu32, code);
}

const char *codes_barrier_scope(uint32_t code)
{
    static const char *const scopes[] = {NULL, "warp", "warp group", "block", "cluster", "kernel"};
    return code < COUNT_OF(scopes) ? scopes[code] : NULL;
}

void codes_warn_of_driver_error(struct modules *modules)
{
    struct target *target = modules->target;
    vector_each (mapping, &target->mappings) {
        bool is_driver =
            mapping->path && text_starts_with(text_basename(mapping->path), "libcuda.so");
        struct module *module = is_driver ? modules_starting_at(modules, mapping) : NULL;
        struct symbol variable;
        uint64_t code =
            module && module_has_file(module) &&
                    symbols_find_exported(module, "cudbgReportedDriverInternalErrorCode", &variable)
                ? target_pointer(target, variable.address)
                : 0;
        if (code)
            target_warn(target,
                        "the CUDA driver has reported %s (0x%" PRIx64
                        ") to a debugger: `pyframes doctor` looks for the cause",
                        codes_error_name(&target->arena, code), code);
    }
}
