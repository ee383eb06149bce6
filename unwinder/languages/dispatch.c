#include "unwinder/languages/dispatch.h"

#include <fnmatch.h>
#include <string.h>

#include "unwinder/image/stack.h"
#include "unwinder/languages/cython_name.h"
#include "unwinder/support/address_map.h"
#include "unwinder/support/text.h"

enum dispatch_kind {
    /** The frame calls through a pointer, so no code of the user's is inlined into it. */
    DISPATCH_INDIRECT,
    /** The frame's function is compiled for one function of the user's, which may be inlined into
       it. */
    DISPATCH_TEMPLATE,
    /** The same; and its name says which function or type that is, which a reader would miss. */
    DISPATCH_NAMED,
    /** Part of a language's own library, which counts only where dispatch code has called it. */
    DISPATCH_HELPER,
};

struct dispatch_rule {
    enum dispatch_kind kind;
    const char *function; // a pattern for fnmatch()
    const char *file;     // another; NULL for any
};

static const struct dispatch_rule rules[] = {
    {DISPATCH_INDIRECT, "pybind11::cpp_function::dispatcher", NULL},
    {DISPATCH_INDIRECT, "pybind11_meta_call", NULL},
    {DISPATCH_INDIRECT, "pybind11::detail::object_api<*>::operator()*", NULL},
    {DISPATCH_INDIRECT, "pybind11::detail::*_collector<*>::call", NULL},
    {DISPATCH_TEMPLATE, "pybind11::cpp_function::*::{lambda*", NULL},
    {DISPATCH_TEMPLATE, "pybind11::cpp_function::call_impl<*", NULL},
    {DISPATCH_TEMPLATE, "pybind11::detail::argument_loader<*>::call*", NULL},
    {DISPATCH_TEMPLATE, "pybind11::detail::function_ref<*", NULL},
    {DISPATCH_TEMPLATE, "pybind11::detail::initimpl::*::{lambda*", NULL},
    // GCC's DWARF has no scopes in the name of what is compiled for a lambda.
    {DISPATCH_TEMPLATE, "operator()", "*/pybind11/pybind11.h"},
    {DISPATCH_TEMPLATE, "operator()", "*/pybind11/detail/init.h"},
    {DISPATCH_TEMPLATE, "call_impl<*", "*/pybind11/cast.h"},
    {DISPATCH_TEMPLATE, "call<*", "*/pybind11/cast.h"},
    {DISPATCH_TEMPLATE, "callback_fn<*", "*/pybind11/detail/function_ref.h"},

    {DISPATCH_INDIRECT, "nanobind::detail::nb_*vectorcall*", NULL},
    {DISPATCH_INDIRECT, "nanobind::detail::obj_*call*", NULL},
    {DISPATCH_INDIRECT, "nanobind::detail::api<*>::operator()*", NULL},
    {DISPATCH_TEMPLATE, "nanobind::detail::func_create<*::{lambda*", NULL},
    {DISPATCH_TEMPLATE, "nanobind::cpp_function*::{lambda*", NULL},
    {DISPATCH_TEMPLATE, "nanobind::init<*::{lambda*", NULL},
    {DISPATCH_TEMPLATE, "operator()", "*/nanobind/nb_func.h"},
    {DISPATCH_TEMPLATE, "operator()", "*/nanobind/nb_class.h"},

    {DISPATCH_INDIRECT, "<pyo3::instance::Bound<*> as pyo3::types::any::PyAnyMethods>::call*",
     NULL},
    {DISPATCH_INDIRECT, "<* as pyo3::call::PyCallArgs>::call*", NULL},
    {DISPATCH_INDIRECT, "pyo3::types::any::PyAny::call*", NULL},
    {DISPATCH_TEMPLATE, "pyo3::impl_::trampoline::*", NULL},
    {DISPATCH_TEMPLATE, "*::py_methods::ITEMS::trampoline", NULL},
    {DISPATCH_TEMPLATE, "*::_PYO3_DEF::trampoline", NULL},
    {DISPATCH_NAMED, "*::__pyfunction_*", NULL},
    {DISPATCH_NAMED, "*::__pymethod_*", NULL},
    {DISPATCH_HELPER, "std::panic::catch_unwind*", NULL},
    {DISPATCH_HELPER, "std::panicking::catch_unwind*", NULL},
    {DISPATCH_HELPER, "std::panicking::try*", NULL},
    {DISPATCH_HELPER, "__rust_try*", NULL},

    {DISPATCH_INDIRECT, "__Pyx_CyFunction_Call*", NULL},
    {DISPATCH_INDIRECT, "__Pyx_CyFunction_Vectorcall_*", NULL},
    {DISPATCH_INDIRECT, "__pyx_FusedFunction_call*", NULL},
    {DISPATCH_INDIRECT, "__Pyx_*PyObject_Call*", NULL},
    {DISPATCH_INDIRECT, "__Pyx_*FastCall*", NULL},
    {DISPATCH_INDIRECT, "__Pyx_*CallUnboundCMethod*", NULL},
    {DISPATCH_INDIRECT, "__Pyx_Coroutine_*Send*", NULL},
    {DISPATCH_INDIRECT, "__Pyx_Generator_Next", NULL},
    {DISPATCH_NAMED, "__Pyx_Call*AsVectorcall*", NULL},
    {DISPATCH_NAMED, "__pyx_tp_*", NULL},
    {DISPATCH_NAMED, "__pyx_sq_*", NULL},
    {DISPATCH_NAMED, "__pyx_mp_*", NULL},
    {DISPATCH_NAMED, "__pyx_nb_*", NULL},
    {DISPATCH_NAMED, "__pyx_setprop_*", NULL},
    {DISPATCH_NAMED, "__pyx_specialmethod_*", NULL},
};

struct matcher {
    struct arena arena;
    struct address_map known; // by the address of a name, which frames at one place share
};

/** fnmatch() is slow. Each pattern that starts with a star is of a name that has a scope. */
static bool may_match(const char *pattern, const char *name)
{
    size_t same = 0;
    while (name[same] && name[same] == pattern[same] && name[same] != '*')
        same++;
    return !pattern[same] || (pattern[same] == '*' && (same || strchr(name, ':')));
}

/** NULL if the frame is not dispatch code. */
static const struct dispatch_rule *rule_for(struct matcher *matcher, const struct frame *frame)
{
    static const struct dispatch_rule none;
    if (frame->kind != FRAME_NATIVE || !frame->function || frame->role != ROLE_SHOWN)
        return NULL;
    const struct dispatch_rule *found =
        address_map_get(&matcher->known, (uintptr_t)frame->function);
    if (found)
        return found == &none ? NULL : found;
    for (const struct dispatch_rule *rule = rules; rule < rules + COUNT_OF(rules) && !found; rule++)
        if (may_match(rule->function, frame->function) &&
            fnmatch(rule->function, frame->function, 0) == 0 &&
            (!rule->file || (frame->file && fnmatch(rule->file, frame->file, 0) == 0)))
            found = rule;
    address_map_put(&matcher->arena, &matcher->known, (uintptr_t)frame->function,
                    (void *)(found ? found : &none));
    return found;
}

/** A C++ template's name has the type of what it calls: a lambda's own, or a plain pointer's. */
static bool is_template_for(const char *function, const char *callee)
{
    const char *pointer = strstr(function, "(*&)("), *lambda = strstr(function, "{lambda");
    if (pointer && (!lambda || pointer < lambda))
        return true;
    const char *callback = strstr(function, "::callback_fn<");
    if (callback && !lambda && strstr(callback, "(*)("))
        return true;
    if (!callee || !text_ends_with(callee, "::operator()"))
        return false;
    return memmem(function, strlen(function), callee, strlen(callee) - strlen("::operator()"));
}

/** PyO3 wraps `f` in `__pyfunction_f`, or in `__pymethod_f__`. */
static bool is_pyo3_wrapper_of(const char *function, const char *callee)
{
    const char *name = callee ? strrchr(callee, ':') : NULL;
    if (!name)
        return false;
    AUTO_FREE char *plain = memory_printf("::__pyfunction_%s", name + 1);
    AUTO_FREE char *method = memory_printf("::__pymethod_%s__", name + 1);
    return text_ends_with(function, plain) || text_ends_with(function, method);
}

/** Whether the user's function has a frame of its own, so that this one need not stand for it. */
static bool only_passes_on(const struct dispatch_rule *rule, const struct frame *frame,
                           const struct dispatch_rule *callees_rule)
{
    const struct frame *callee = frame - 1;
    bool calls_dispatch = callees_rule && callees_rule->kind != DISPATCH_INDIRECT;
    // A frame that has a file has debug information, and so has frames for what was inlined.
    bool hides_nothing = frame->file;
    switch (rule->kind) {
    case DISPATCH_INDIRECT:
        return true;
    case DISPATCH_NAMED:
        // The slots of a Cython type call its special methods.
        if (callee->cython)
            return text_ends_with(callee->cython->function, "__");
        return (calls_dispatch && hides_nothing) ||
               is_pyo3_wrapper_of(frame->function, callee->function);
    default:
        return calls_dispatch || hides_nothing ||
               is_template_for(frame->function, callee->function);
    }
}

static bool is_called_by_dispatch(struct matcher *matcher, const struct stack *stack,
                                  const struct frame *frame)
{
    enum { MAX_HELPERS = 8 };
    for (const struct frame *caller = frame + 1;
         caller < vector_end(&stack->frames) && caller - frame <= MAX_HELPERS; caller++) {
        const struct dispatch_rule *rule = rule_for(matcher, caller);
        if (!rule || rule->kind != DISPATCH_HELPER)
            return rule && rule->kind == DISPATCH_TEMPLATE;
    }
    return false;
}

void dispatch_mark(struct stack *stack)
{
    struct matcher matcher = {0};
    const struct dispatch_rule *callees_rule = NULL;
    vector_each (frame, &stack->frames) {
        const struct dispatch_rule *rule = rule_for(&matcher, frame);
        if (rule && rule->kind == DISPATCH_HELPER && !is_called_by_dispatch(&matcher, stack, frame))
            rule = NULL;
        // The frame that a signal has interrupted was the innermost one.
        bool is_innermost =
            frame == stack->frames.items || (frame[-1].native && frame[-1].native->is_signal);
        if (rule && !is_innermost && only_passes_on(rule, frame, callees_rule))
            frame->role = ROLE_PLUMBING;
        callees_rule = rule;
    }
    arena_deinit(&matcher.arena);
}
