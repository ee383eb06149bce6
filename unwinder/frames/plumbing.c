#include "unwinder/frames/plumbing.h"

#include <string.h>

#include "guard/record.h"
#include "unwinder/languages/dispatch.h"
#include "unwinder/languages/languages.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

/** What only passes a call on. */
static const char calling_functions[] =
    "_PyEval_Eval* PyEval_Eval* _PyEval_Vector _TAIL_CALL_* PyEval_Call* PyObject_Call* "
    "_PyObject_Call* _PyObject_FastCall* _PyObject_MakeTpCall _PyObject_Vectorcall* "
    "PyObject_Vectorcall* PyVectorcall_Call _PyVectorcall_Call _PyFunction_* PyCFunction_Call "
    "_PyCFunction_* _PyMethodDef_* _PyMethodDescr_* _Py_VectorCall* _Py_BuiltinCall* _PyCall* "
    "cfunction_* method_vectorcall* method_call call_function* fast_function function_call "
    "function_code_fastcall do_call* ext_do_call instancemethod_call slot_tp_call type_call";

/** The rest of what lies between Python frames, for a program that has Python linked into it. */
static const char running_functions[] =
    "Py* _Py* py_trampoline* pyrun_* pymain_* run_mod run_eval_code_obj builtin_* slot_* gen_* "
    "t_bootstrap thread_run pythread_wrapper";

static const char start_functions[] = "main _start __libc_start_* start_thread clone* __clone*";

bool plumbing_is_interpreter_alone(const struct module *module)
{
    return text_matches_any(module_name(module), "python* libpython*");
}

static bool is_interpreter_plumbing(const struct frame *frame, bool is_under_python)
{
    // Further in than any Python frame, the interpreter's frames say what the thread is doing.
    if (!is_under_python)
        return !frame->function || text_matches_any(frame->function, calling_functions);
    if (plumbing_is_interpreter_alone(frame->native->module))
        return true;
    return frame->function && (text_matches_any(frame->function, calling_functions) ||
                               text_matches_any(frame->function, running_functions));
}

static bool is_language_plumbing(const struct frame *frame)
{
    for (const struct language *const *language = languages; *language; language++)
        if ((*language)->is_plumbing && (*language)->is_plumbing(frame))
            return true;
    return false;
}

static enum frame_role role_of(const struct capture *capture, const struct frame *frame,
                               bool is_under_python)
{
    const struct module *module = frame->native->module;
    bool in_interpreter = module && module == capture->python.module;
    if (frame->function && text_matches_any(frame->function, start_functions) &&
        (strcmp(frame->function, "main") != 0 || plumbing_is_interpreter_alone(module)))
        return is_under_python ? ROLE_START : ROLE_SHOWN;
    if (strcmp(module_name(module), GUARD_LIBRARY) == 0)
        return ROLE_PLUMBING;
    if (in_interpreter ? is_interpreter_plumbing(frame, is_under_python)
                       : is_language_plumbing(frame))
        return ROLE_PLUMBING;
    return ROLE_SHOWN;
}

void plumbing_mark(const struct capture *capture, struct thread *thread)
{
    bool is_under_python = false;
    for (size_t i = 0; i < thread->stack.frames.count; i++) {
        struct frame *frame = &thread->stack.frames.items[i];
        if (frame->kind == FRAME_PYTHON)
            is_under_python = true;
        else if (i > 0 && thread->python.frames.count)
            frame->role = role_of(capture, frame, is_under_python);
    }
    // Without its symbols, the C library's start-up code is known by its place.
    for (size_t i = thread->stack.frames.count;
         is_under_python && thread->native.complete && i-- > 1;) {
        struct frame *frame = &thread->stack.frames.items[i];
        if (frame->kind == FRAME_PYTHON)
            break;
        if (!frame->function &&
            text_matches_any(module_name(frame->native->module), SOURCE_PATH_LIBC))
            frame->role = ROLE_START;
        else if (frame->role == ROLE_SHOWN)
            break;
    }
}

static void mark_carriers(struct stack *stack)
{
    bool carries = false;
    vector_each (frame, &stack->frames) {
        if (carries && !frame->inlined && frame->role == ROLE_PLUMBING)
            frame->role = ROLE_CARRIER;
        carries = frame->inlined && (carries || frame->role == ROLE_SHOWN);
    }
}

void plumbing_mark_inlined(struct stack *stack)
{
    for (const struct language *const *language = languages; *language; language++)
        if ((*language)->choose_frames)
            (*language)->choose_frames(stack);
    dispatch_mark(stack);
    mark_carriers(stack);
}
