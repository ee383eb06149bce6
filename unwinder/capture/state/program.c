#include "unwinder/capture/state/program.h"

#include <sys/mman.h>

#include "unwinder/cpython/discover.h"

static uint64_t hash_of_code(const struct target *target)
{
    AUTO_BUFFER struct buffer all = {0};
    buffer_printf(&all, "%d %s", target->pid, target->paths.sysroot ? target->paths.sysroot : "");
    vector_each (mapping, &target->mappings) {
        if (!mapping->path || !(mapping->protection & PROT_EXEC))
            continue;
        const uint64_t place[] = {mapping->start, mapping->end, mapping->offset, mapping->deleted};
        buffer_append(&all, place, sizeof(place));
        buffer_puts(&all, mapping->path);
    }
    return address_map_hash(all.data, all.size);
}

static void start_anew(struct program *program, struct target *target)
{
    *program = (struct program){
        .target = target, .modules.target = target, .code_hash = hash_of_code(target)};
}

struct program *program_create(struct target *target)
{
    struct program *program = memory_zeroed(sizeof(*program));
    start_anew(program, target);
    return program;
}

static bool still_holds(const struct program *program, const struct target *target)
{
    if (!target->is_local_process || !program->target->is_local_process ||
        target->copying.has_failed_reads || hash_of_code(target) != program->code_hash)
        return false;
    // A library that was built anew may have been loaded just where the old one was.
    vector_each (module, &program->modules.created)
        if (module_file_has_changed(*module))
            return false;
    return true;
}

void program_update(struct program *program, struct target *target)
{
    struct target *earlier = program->target;
    if (still_holds(program, target)) {
        program->target = target;
        modules_move_to(&program->modules, target);
    } else {
        modules_deinit(&program->modules);
        start_anew(program, target);
        target->copying.has_failed_reads = false;
    }
    if (earlier != target)
        target_destroy(earlier);
}

void program_find_python(struct program *program, struct arena *arena, struct cpython *ret)
{
    if (cpython_reopen(&program->interpreter, arena, ret))
        return;
    cpython_find(&program->modules, arena, ret);
    // A core's may be in a module that was made up for it, and does not last.
    if (ret->state == CPYTHON_RUNNING && program->target->is_local_process)
        program->interpreter = *ret;
}

void program_destroy(struct program *program)
{
    if (!program)
        return;
    modules_deinit(&program->modules);
    target_destroy(program->target);
    free(program);
}
