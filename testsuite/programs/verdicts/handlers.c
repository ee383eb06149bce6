/** Faults, and handlers that do each of the things that a program's handler may do with one. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigjmp_buf landing;
static volatile char *page;
static volatile long faults;

void on_exit_at_once(int number)
{
    _exit(number == SIGABRT ? 60 : 59);
}

void on_lock(int number)
{
    (void)number;
    pthread_mutex_lock(&lock);
}

void on_spin(int number)
{
    for (;;)
        faults += number;
}

void on_return(int number)
{
    faults += number;
}

void on_mend(int number)
{
    faults += number;
    mprotect((void *)page, 1, PROT_READ | PROT_WRITE);
}

void on_jump(int number)
{
    siglongjmp(landing, number);
}

int read_with_lock(const volatile char *address)
{
    pthread_mutex_lock(&lock);
    return *address;
}

void touch_pages(long count)
{
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static long done;
    for (; done < count; done++) {
        *page = 1;
        mprotect((void *)page, 1, PROT_NONE);
    }
}

void probe(const volatile char *address, long count)
{
    static long done;
    while (done++ < count)
        if (!sigsetjmp(landing, 1))
            faults += *address;
}
