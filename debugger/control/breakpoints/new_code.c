#include "debugger/control/breakpoints/new_code.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

/** PyTypeObject and PyGetSetDef have been so since Python 2. */
enum { TYPE_GETSET = 248, TYPE_NEW = 312, GETSET_SETTER = 16, GETSET_SIZE = 40, MAX_GETSETS = 64 };

static uint64_t find_code_setter(struct cpython *py, uint64_t type)
{
    static const char wanted[] = "__code__";
    uint64_t entry = cpython_field(py, type, TYPE_GETSET);
    char name[sizeof(wanted)];
    for (int i = 0; i < MAX_GETSETS; i++, entry += GETSET_SIZE) {
        if (!target_read(py->target, cpython_field(py, entry, 0), name, sizeof(name)))
            break;
        if (memcmp(name, wanted, sizeof(name)) == 0)
            return cpython_field(py, entry, GETSET_SETTER);
    }
    return 0;
}

uint64_t new_code_place(struct inferior *inferior, enum question question)
{
    if (question == QUESTION_NEW_CODE)
        return inferior_symbol(inferior, "PyEval_EvalCode");
    uint64_t type = inferior_symbol(inferior, "PyFunction_Type");
    return question == QUESTION_NEW_FUNCTION ? cpython_field(&inferior->py, type, TYPE_NEW)
           : question == QUESTION_SET_CODE   ? find_code_setter(&inferior->py, type)
                                             : 0;
}

uint64_t new_code_argument(struct inferior *inferior, enum question question)
{
    if (question != QUESTION_NEW_FUNCTION)
        return inferior_argument(inferior, question == QUESTION_SET_CODE);
    uint64_t items, count = 0;
    object_items(&inferior->py, inferior_argument(inferior, 1), &items, &count);
    return count ? target_pointer(inferior->target, items)
                 : dict_lookup(&inferior->py, inferior_argument(inferior, 2), "code");
}

bool new_code_starts_child(struct inferior *inferior, enum question question)
{
    if (question == QUESTION_FORK) {
        struct python_stack stack = inferior_frames(inferior);
        return stack.frames.count &&
               !text_ends_with(stack.frames.items->code->file, "/subprocess.py");
    }
    // multiprocessing imports this as it starts its first child, in whichever way.
    const struct code *code = question == QUESTION_NEW_CODE
                                  ? code_at(&inferior->py, inferior_argument(inferior, 0))
                                  : NULL;
    return code && text_ends_with(code->file, "/multiprocessing/popen_fork.py");
}
