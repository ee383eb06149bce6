#include "debugger/jit/static_data.h"

#include <sys/param.h>

#include "debugger/session/added_slots.h"
#include "debugger/symfile/names_file.h"
#include "unwinder/frames/plumbing.h"
#include "unwinder/image/module_files.h"

struct cover {
    struct arena *arena;
    uint64_t start, end;
    VECTOR(struct symbol) variables;
};

/** From the last gap before .data, to the end of the variables. */
static bool find_extent(struct module *module, struct cover *cover)
{
    MODULE_READING(module, MODULE_FILE, false);
    Elf_Scn *data = module_find_section(module_elf(module), ".data");
    uint64_t start = 0, end = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; data && (section = elf_nextscn(module->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_flags & SHF_TLS)
            continue;
        if (header.sh_addr > end && elf_ndxscn(section) <= elf_ndxscn(data))
            start = header.sh_flags & SHF_WRITE ? header.sh_addr - 1 : 0;
        end = MAX(end, header.sh_addr + header.sh_size);
    }
    cover->start = module->bias + start;
    cover->end = module->bias + end;
    return start;
}

static void add_variable(const struct symbol *variable, void *context)
{
    struct cover *cover = context;
    if (variable->address > cover->start && variable->address + variable->size <= cover->end)
        *vector_push(cover->arena, &cover->variables) = *variable;
}

static bool is_needed(const struct captions *captions, const struct cover *cover)
{
    for (size_t i = 0; i < captions->shown.count; i++)
        if (captions->shown.items[i]->address - cover->start < cover->end - cover->start)
            return true;
    return false;
}

void static_data_update(struct session *session, struct request *request)
{
    if (!session->capture)
        return;
    struct module *module = session->capture->python.module;
    struct cover cover = {.arena = &request->arena};
    // A program that has Python linked into it may need its symbols, as for C++'s virtual tables.
    bool can_cover = session->capture->python.state != CPYTHON_ABSENT &&
                     plumbing_is_interpreter_alone(module) && find_extent(module, &cover);
    for (struct added_object *object = session->record.added;
         object < session->record.added + COUNT_OF(session->record.added); object++) {
        if (object->inferior != request->inferior || !object->is_static_data)
            continue;
        if (can_cover && object->start == cover.start && object->end == cover.end &&
            object->hash == module->key)
            return;
        added_slots_unload(session, request, object);
    }
    if (!can_cover || !is_needed(&session->frames.captions, &cover))
        return;
    symbols_each_variable(module, add_variable, &cover);
    AUTO_BUFFER struct buffer file = {0};
    names_file_write_variables(session->capture->target->arch, cover.start, cover.end,
                               cover.variables.items, cover.variables.count, &file);
    added_slots_load(session, request, "add-symbol-file -readnow",
                     (struct added_object){.inferior = request->inferior,
                                           .start = cover.start,
                                           .end = cover.end,
                                           .hash = module->key,
                                           .is_static_data = true},
                     &file);
}
