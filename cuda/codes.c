#include "cuda/codes.h"

#include <inttypes.h>

#ifdef HAVE_CUDA_HEADERS
#include <cudadebugger.h>
#endif

#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"

static const char *name_of(const char *prefix, uint32_t code)
{
    static const struct {
        const char *name;
        uint32_t code;
    } codes[] = {
#define CODE(name) {#name, name},
#include "cuda/codes.inc"
        {"", 0}};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].code == code && text_starts_with(codes[i].name, prefix))
            return codes[i].name;
    return NULL;
}

const char *codes_error_name(struct arena *arena, uint64_t code)
{
    const char *name = name_of("CUDBG_ERROR_", (uint32_t)code);
    return name ? name
                : arena_printf(arena, "an error (0x%" PRIx32 ") that this build has no name for",
                               (uint32_t)code);
}

const char *codes_exception_name(struct arena *arena, uint32_t code)
{
    const char *name = name_of("CUDBG_EXCEPTION_", code);
    return name && !strstr(name, "RESERVED") ? name
                                             : arena_printf(arena, "exception %" PRIu32, code);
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
