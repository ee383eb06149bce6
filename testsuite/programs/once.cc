// Initializers that call back into Python, and other native waits.
#include <cstdio>
#include <mutex>
#include <pthread.h>

typedef int (*callback)();

std::once_flag opened;
pthread_once_t started = PTHREAD_ONCE_INIT;
pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static thread_local callback starter;

// It is copied into each of its callers, and its guard is one that libraries share.
inline __attribute__((always_inline)) int registry(callback load)
{
    static int entries = load();
    return entries;
}

extern "C" {

/** `before` and `after` run in the function that has the guards, but outside them. */
int table(callback before, callback load, callback load_more, callback after)
{
    before();
    static int loaded = load();
    static int more = load_more();
    return after() + loaded + more;
}

int first_user(callback load)
{
    return registry(load) + 1;
}

int second_user(callback load)
{
    return registry(load) * 3;
}

void open_once(callback load)
{
    std::call_once(opened, load);
}

int start_once(callback load)
{
    starter = load;
    return !pthread_once(&started, [] { starter(); });
}

int with_stderr(callback use)
{
    flockfile(stderr);
    return use() + 1;
}

int complain()
{
    return fputs("late\n", stderr) + 1;
}

void lock_ledger()
{
    pthread_mutex_lock(&ledger);
}

int in_parallel()
{
    int count = 0;
#pragma omp parallel num_threads(3) reduction(+ : count)
    count++;
    return count;
}

/** The pool's other threads never leave the region. */
void stall_in_parallel(callback stall)
{
    pthread_t first = pthread_self();
#pragma omp parallel num_threads(2)
    if (!pthread_equal(first, pthread_self()))
        stall();
}
}
