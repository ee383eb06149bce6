#include "unwinder/faults/known_causes.h"

#include <string.h>
#include <sys/mman.h>

#include "unwinder/faults/loader_traces.h"
#include "unwinder/support/source_path.h"

enum { NEAREST_FRAMES = 3, COINCIDENCE_ODDS = 16, MAX_TYPE_SIZE = 416 };

static const struct frame *end_of(const struct evidence *evidence)
{
    return vector_end(&evidence->stack->frames);
}

static bool is_in(const struct frame *frame, const char *modules)
{
    return frame->native && text_matches_any(module_name(frame->native->module), modules);
}

static bool has_frame_in(const struct frame *frame, const struct frame *end, const char *modules)
{
    while (frame < end && frame->native && !is_in(frame, modules))
        frame++;
    return frame < end && frame->native;
}

static bool is_near(const struct evidence *evidence, const struct frame *frame)
{
    return frame < end_of(evidence) && frame->native &&
           frame->native - evidence->frame->native < NEAREST_FRAMES;
}

static bool is_changed_library(struct capture *capture, const struct evidence *evidence,
                               struct known_cause *ret)
{
    for (const struct frame *frame = evidence->frame; is_near(evidence, frame); frame++) {
        struct module *module = frame->native->module;
        if (module && module->path &&
            (loader_traces_lost_relocations(capture->modules, module) ||
             (evidence->trap.place.is_past_file &&
              modules_file_at(capture->modules, evidence->signal.address) == module))) {
            ret->name = frame->module;
            return true;
        }
    }
    return false;
}

static bool is_unloaded_library(struct capture *capture, const struct evidence *evidence,
                                struct known_cause *ret)
{
    const struct bad_place *place = &evidence->trap.place;
    return evidence->trap.kind == TRAP_JUMP && !place->is_mapped &&
           place->address >= NULL_PAGES_SIZE &&
           loader_traces_find_unloaded(capture->target, place->address, &ret->address);
}

static bool lacks_gil(struct capture *capture, const struct evidence *evidence,
                      struct known_cause *ret)
{
    static const char allowed[] =
        "PyGILState_* PyEval_RestoreThread PyEval_Acquire* PyMem_Raw* PyThread* PyOS_* "
        "Py_AddPendingCall Py_FatalError Py_Exit Py_Initialize* Py_Finalize* Py_*Main PyConfig_*";
    const struct cpython *py = &capture->python;
    const struct frame *frame = evidence->abort.is_fatal_error ? evidence->abort.caller
                                                               : evidence->frame,
                       *first = frame;
    while (frame && frame < end_of(evidence) && frame->native &&
           frame->native->module == py->module)
        frame++;
    if (frame == first || frame == end_of(evidence) || !frame->native ||
        py->state != CPYTHON_RUNNING || py->free_threaded || !capture->states.list.count ||
        !capture->states.list.items->gil || evidence->stack->gil != GIL_UNKNOWN ||
        evidence->trap.place.is_below_stack)
        return false;
    ret->name = frame[-1].function;
    return ret->name && text_starts_with(ret->name, "Py") && !text_matches_any(ret->name, allowed);
}

/** A wild address is the lower half of a mapped one by chance, if much is mapped. */
static bool is_truncated_pointer(struct capture *capture, const struct evidence *evidence,
                                 struct known_cause *ret)
{
    const struct bad_place *place = &evidence->trap.place;
    uint64_t mapped = 0, upper = place->address >> 32;
    if (evidence->signal.number != SIGSEGV || !evidence->signal.has_address || place->is_mapped ||
        (upper && upper != UINT32_MAX) ||
        (uint32_t)(place->address + NULL_PAGES_SIZE) < 2 * NULL_PAGES_SIZE ||
        !has_frame_in(evidence->frame, end_of(evidence), "_ctypes.*"))
        return false;
    vector_each (mapping, &capture->target->mappings) {
        uint64_t whole = mapping->start + (uint32_t)(place->address - mapping->start);
        if (!(mapping->protection & PROT_READ) || !(mapping->start >> 32))
            continue;
        mapped += mapping->end - mapping->start;
        ret->address = whole < mapping->end ? whole : ret->address;
    }
    ret->is_uncertain = mapped > UINT32_MAX / COINCIDENCE_ODDS;
    return ret->address;
}

static bool is_shared_work_queue(struct capture *capture, const struct evidence *evidence,
                                 struct known_cause *ret)
{
    const struct frame *frame = evidence->frame;
    while (frame < end_of(evidence) && is_in(frame, SOURCE_PATH_LIBC))
        frame++;
    if (evidence->signal.number != SIGABRT || evidence->signal.sender != capture->target->pid ||
        evidence->abort.abort || frame == end_of(evidence) || !is_in(frame, "workqueue.*"))
        return false;
    vector_each (thread, &capture->threads)
        if (&thread->stack != evidence->stack && thread->python.frames.count &&
            has_frame_in(thread->stack.frames.items, vector_end(&thread->stack.frames),
                         "workqueue.*"))
            ret->other = &thread->stack;
    return ret->other;
}

static bool follows_gpu_dump(struct capture *capture, const struct evidence *evidence,
                             struct known_cause *ret)
{
    static const char *const settings[] = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION",
                                           "CUDA_ENABLE_USER_TRIGGERED_COREDUMP"};
    bool is_on = false;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *value = text_setting(&capture->target->environment, settings[i]);
        is_on |= value && strcmp(value, "1") == 0;
    }
    if (!is_on || evidence->signal.number != SIGABRT || !evidence->abort.caller ||
        !is_in(evidence->abort.caller, "libcuda.so*") ||
        thread_of_stack(evidence->stack)->python.frames.count)
        return false;
    vector_each (thread, &capture->threads)
        if (thread->stack.gpu_call && thread->python.frames.count)
            ret->other = &thread->stack;
    return true;
}

/** Python's allocator and its collector fault only on what another has damaged. */
static bool is_in_pythons_heap(struct capture *capture, const struct evidence *evidence,
                               struct known_cause *ret)
{
    static const char
        allocator[] =
            "_PyObject_Malloc* _PyObject_Calloc* _PyObject_Realloc* _PyObject_Free* pymalloc_* "
            "PyObject_Malloc PyObject_Free allocate_from_new_pool*",
        collector[] =
            "visit_decref* visit_reachable* subtract_refs* update_refs* move_unreachable* "
            "deduce_unreachable* gc_collect_main* gc_collect_region* gc_list_*";
    if (evidence->signal.number != SIGSEGV || evidence->trap.place.is_below_stack)
        return false;
    for (const struct frame *frame = evidence->frame;
         !ret->name && is_near(evidence, frame) && frame->native->module == capture->python.module;
         frame++)
        ret->name = !frame->function                               ? NULL
                    : text_matches_any(frame->function, allocator) ? "allocator"
                    : text_matches_any(frame->function, collector) ? "garbage collector"
                                                                   : NULL;
    return ret->name;
}

/** The interpreter has followed an object's pointer to its type, and found no memory there. */
static bool is_typeless_object(struct capture *capture, const struct evidence *evidence,
                               struct known_cause *ret)
{
    const struct access *access = &evidence->trap.access;
    const struct registers *registers = &evidence->frame->native->registers;
    struct cpython *py = &capture->python;
    if (evidence->trap.kind != TRAP_ACCESS || evidence->frame->native->module != py->module ||
        py->state != CPYTHON_RUNNING || !access->base || access->index_register || access->writes ||
        access->displacement <= py->at.type_name || access->displacement >= MAX_TYPE_SIZE ||
        target_mapping(capture->target, access->base))
        return false;
    for (int i = 0; i < REGISTER_COUNT; i++)
        if (registers_have(registers, i) && i != REGISTER_SP && registers->value[i] % 16 == 0 &&
            cpython_field(py, registers->value[i], py->at.object_type) == access->base)
            ret->address = registers->value[i];
    return ret->address;
}

void known_causes_find(struct capture *capture, struct evidence *evidence)
{
    static bool (*const tests[])(struct capture *, const struct evidence *,
                                 struct known_cause *) = {
        [KNOWN_LIBRARY_CHANGED] = is_changed_library,
        [KNOWN_LIBRARY_UNLOADED] = is_unloaded_library,
        [KNOWN_TRUNCATED_POINTER] = is_truncated_pointer,
        [KNOWN_NO_GIL] = lacks_gil,
        [KNOWN_GPU_DUMP] = follows_gpu_dump,
        [KNOWN_SHARED_WORK_QUEUE] = is_shared_work_queue,
        [KNOWN_PYTHON_HEAP] = is_in_pythons_heap,
        [KNOWN_TYPELESS_OBJECT] = is_typeless_object};
    for (size_t kind = KNOWN_NONE + 1; kind < COUNT_OF(tests) && !evidence->known.kind; kind++) {
        struct known_cause found = {.kind = kind};
        if (tests[kind](capture, evidence, &found))
            evidence->known = found;
    }
}
