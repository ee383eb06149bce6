/* A library for Python to call through ctypes: code to step through, and code without CFI. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

int counter;

int leaf(int value)
{
    int doubled = value * 2;
    for (int i = 0; i < 3; i++)
        counter += doubled;
    return doubled + 1;
}

int work(int value)
{
    int first = leaf(value);
    int second = leaf(first);
    return first + second;
}

int call_back(int (*function)(int), int value)
{
    int result = function(value);
    return result + 1;
}

void block(void)
{
    for (;;)
        pause();
}

pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;

void lock_ledger(void)
{
    pthread_mutex_lock(&ledger);
}

void spin(void)
{
    for (;;) {
        counter = (int)time(NULL) & getppid() & 1;
        counter = work(counter);
    }
}

/* The parent of vfork() sleeps uninterruptibly until the child ends. */
void sleep_uninterruptibly(void)
{
    if (vfork() == 0) {                   /* NOLINT */
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* NOLINT */
        block();
    }
}

static void *block_thread(void *unused)
{
    block();
    return unused;
}

void start_native_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, block_thread, NULL);
}

static void on_signal(int number)
{
    (void)number;
    block();
}

void block_in_handler(void)
{
    static char other_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

void smash_and_block(void)
{
    memset(__builtin_frame_address(0), 0x41, 2 * sizeof(void *));
    block();
}

/* Each calls its argument, and has no CFI. */
#ifdef __aarch64__
__asm__(".globl returns_plainly, keeps_frame_pointer, never_returns\n"
        ".type returns_plainly, @function\n"
        "returns_plainly: sub sp, sp, #64; stp x19, x30, [sp, #48]; blr x0\n"
        "ldp x19, x30, [sp, #48]; add sp, sp, #64; ret\n"
        ".size returns_plainly, . - returns_plainly\n"
        ".type keeps_frame_pointer, @function\n"
        "keeps_frame_pointer: stp x29, x30, [sp, #-16]!; mov x29, sp\n"
        "stp xzr, xzr, [sp, #-16]!; blr x0; mov sp, x29; ldp x29, x30, [sp], #16; ret\n"
        ".size keeps_frame_pointer, . - keeps_frame_pointer\n"
        ".type never_returns, @function\n"
        "never_returns: stp x29, x30, [sp, #-16]!; adr x1, 1f; stp x1, x1, [sp, #-16]!\n"
        "blr x0; udf #0; nop; 1: udf #0\n"
        ".size never_returns, . - never_returns\n");
#else
__asm__(".globl returns_plainly, keeps_frame_pointer, never_returns\n"
        ".type returns_plainly, @function\n"
        "returns_plainly: push %rbx; sub $48, %rsp; call *%rdi; add $48, %rsp; pop %rbx; ret\n"
        ".size returns_plainly, . - returns_plainly\n"
        ".type keeps_frame_pointer, @function\n"
        "keeps_frame_pointer: push %rbp; mov %rsp, %rbp; push $0; push $0; call *%rdi; leave; ret\n"
        ".size keeps_frame_pointer, . - keeps_frame_pointer\n"
        /* It leaves a code address on the stack that no call precedes. */
        ".type never_returns, @function\n"
        "never_returns: lea 1f(%rip), %rax; push %rax; call *%rdi; ud2; .fill 16, 1, 0x90; 1: ud2\n"
        ".size never_returns, . - never_returns\n");
#endif
