#include "debugger/control/watch/monitor_loader.h"

#include <inttypes.h>

#include "debugger/control/breakpoints/own_code.h"
#include "debugger/trampoline/traced_thread.h"
#include "unwinder/target/proc/procfs.h"

/** The pending call. Its argument is its own address, and a `struct operands` follows it. */
extern const char loader_code[], loader_code_end[];
__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "loader_code:\n"
#ifdef __x86_64__
        "push %rbp; mov %rsp, %rbp; push %rbx; push %r12; push %r13; push %rdi\n"
        "lea loader_code_end(%rip), %rbx\n"
        // A bad format fails only if there are audit hooks, and before any is called.
        "lea 80(%rbx), %rdi; mov %rdi, %rsi; xor %eax, %eax; call *0(%rbx)\n"
        "test %eax, %eax; jz 1f\n"
        "call *8(%rbx)\n"
        "mov (%rsp), %rdi; mov 16(%rbx), %rsi; call *24(%rbx); mov %rax, %rdi; call *32(%rbx)\n"
        "xor %eax, %eax; jmp 2f\n"
        // The text runs in globals of its own, and no tracer or profiler sees it.
        "1: call *40(%rbx); mov %rax, %rdi; call *48(%rbx)\n"
        "call *56(%rbx); mov %rax, %r12\n"
        "lea 88(%rbx), %rdi; mov $257, %esi; mov %r12, %rdx; mov %r12, %rcx; call *64(%rbx)\n"
        "mov %rax, %r13; mov %r12, %rdi; call *32(%rbx)\n"
        "call *40(%rbx); mov %rax, %rdi; call *72(%rbx)\n"
        // What a signal handler has raised meanwhile is the program's.
        "cmp $1, %r13; sbb %eax, %eax\n"
        "2: pop %rdi; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
#endif
        ".balign 8\n"
        "loader_code_end:\n"
        ".popsection\n");

/** At 0, 8, 16 and so on. The one without a name is ascii(). */
static const char *const symbols[] = {"PySys_Audit",
                                      "PyErr_Clear",
                                      "_Py_NoneStruct",
                                      NULL,
                                      "Py_DecRef",
                                      "PyThreadState_Get",
                                      "PyThreadState_EnterTracing",
                                      "PyDict_New",
                                      "PyRun_String",
                                      "PyThreadState_LeaveTracing"};

#define LOADER_TEXT                                                                                \
    "try:\n"                                                                                       \
    " from sys import monitoring as m\n"                                                           \
    " for n in range(6):\n"                                                                        \
    "  if "                                                                                        \
    "m.get_tool(n)=='pyframes':m.register_callback(n,m.events.LINE,None).__globals__['leave']()\n" \
    " b=b'" MONITOR_MESSAGE_START "load\\n'.ljust(16384)\n"                                        \
    " ascii(id(b))\n"                                                                              \
    " exec(compile(b,'" MONITOR_FILE "','exec'),{})\n"                                             \
    "except(AttributeError,MemoryError,RecursionError,ValueError):pass\n"

struct operands {
    uint64_t addresses[COUNT_OF(symbols)];
    char bad_format[8];
    char text[sizeof(LOADER_TEXT)];
};

uint64_t monitor_loader_find_ascii(struct inferior *inferior)
{
    return inferior_builtin(inferior, "builtins", "ascii");
}

uint64_t monitor_loader_put(struct control *control)
{
    struct inferior *inferior = &control->inferior;
    struct operands operands = {.bad_format = "?", .text = LOADER_TEXT};
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        operands.addresses[i] = symbols[i] ? inferior_symbol(inferior, symbols[i])
                                           : monitor_loader_find_ascii(inferior);
        if (!operands.addresses[i])
            return 0;
    }
    AUTO_BUFFER struct buffer loader = {0};
    buffer_append(&loader, loader_code, loader_code_end - loader_code);
    buffer_append(&loader, &operands, sizeof(operands));
    return inferior_symbol(inferior, "_PyEval_AddPendingCall")
               ? padding_put(&control->parking->padding, &inferior->program->modules,
                             inferior->thread.tid, loader.data, loader.size)
               : 0;
}

/** A pthread mutex's state, its count, its owner and its users. */
enum { GIL_MUTEX = 80, LOCK_WORDS = 2 };

/**
 * From 3.13, queueing a call takes the GIL's mutex or, without a GIL, the lock of the list of
 * threads. A stopped thread may hold that. All are stopped, so it is opened for the call's
 * duration.
 */
static void put_lock(struct inferior *inferior, const struct thread_state *state,
                     struct buffer *opening, struct buffer *closing)
{
    struct cpython *py = &inferior->py;
    uint64_t lock =
        py->free_threaded ? py->runtime + py->at.runtime_interpreters - 8 : state->gil + GIL_MUTEX;
    if (!cpython_since(py, 3, 13) || !cpython_small_field(py, lock, 0, 1))
        return;
    for (int i = 0; i < (py->free_threaded ? 1 : LOCK_WORDS); i++, lock += 8) {
        buffer_printf(opening, "set var *(long *) %#" PRIx64 " = 0\n", lock);
        buffer_printf(closing, "set var *(long *) %#" PRIx64 " = %#" PRIx64 "\n", lock,
                      cpython_field(py, lock, 0));
    }
}

/** Any thread of the interpreter may take such a call, unlike one from Py_AddPendingCall(). */
bool monitor_loader_send(struct control *control, struct request *request, uint64_t loader)
{
    struct inferior *inferior = &control->inferior;
    const struct thread_states *states = inferior_states(inferior);
    if (!states->list.count)
        return false;
    const struct thread_state *state = vector_end(&states->list) - 1;
    AUTO_BUFFER struct buffer opening = {0}, closing = {0};
    put_lock(inferior, state, &opening, &closing);
    if (opening.size && control->is_non_stop)
        return false;
    // cuda-gdb cannot keep the other threads still.
    bool is_alone =
        procfs_status_number(inferior->target->pid, "Threads") == 1 && !control->keeps_children;
    // The lock is closed again even if the call fails.
    buffer_printf(&request->reply,
                  "define _pyframes-call-loader\n%s_pyframes-safely _pyframes-add-call\n%send\n"
                  "define _pyframes-add-call\n%s"
                  "set var $pyframes_refused = ((int (*)(long, long, long, int)) %#" PRIx64
                  ")(%#" PRIx64 ", %#" PRIx64 ", %#" PRIx64 ", 0)\nend\n_pyframes-send-loader\n",
                  buffer_text(&opening), buffer_text(&closing),
                  is_alone ? "" : "with scheduler-locking on -- ",
                  inferior_symbol(inferior, "_PyEval_AddPendingCall"), state->interpreter, loader,
                  loader);
    return true;
}

bool monitor_loader_queue(struct control *control)
{
    // pop rdi; pop rsi; mov rdx, rsi; xor ecx, ecx; pop rax; call rax; pop rax; pop rdi; pop rsi;
    // pop rdx; ret
    static const uint8_t code[] = {0x5f, 0x5e, 0x48, 0x89, 0xf2, 0x31, 0xc9, 0x58,
                                   0xff, 0xd0, 0x58, 0x5f, 0x5e, 0x5a, 0xc3};
    struct inferior *inferior = &control->inferior;
    const struct thread_states *states = inferior_states(inferior);
    const struct target_thread *thread = &inferior->thread;
    const uint64_t stack[] = {states->list.count ? vector_end(&states->list)[-1].interpreter : 0,
                              control->monitor.loader_address,
                              inferior_symbol(inferior, "_PyEval_AddPendingCall"),
                              0, // aligns the stack for the call
                              inferior_argument(inferior, 0),
                              inferior_argument(inferior, 1),
                              inferior_argument(inferior, 2),
                              thread->registers.value[REGISTER_PC]};
    uint64_t sp = thread->registers.value[REGISTER_SP] - sizeof(stack),
             pc = padding_put(&control->parking->padding, &inferior->program->modules, thread->tid,
                              code, sizeof(code));
    return pc && *stack && traced_thread_write(thread->tid, sp, stack, sizeof(stack)) &&
           traced_thread_move(inferior->target, thread->tid, pc, sp);
}
