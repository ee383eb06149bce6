// Stands in for libcuda, whose calls return at once without a GPU. Each of these stays for ever, in
// the way that FAKE_DRIVER names, once it has printed a line.
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *handle_events(void *unused)
{
    if (getenv("FAKE_DRIVER_ABORTS")) {
        read(STDIN_FILENO, &(char){0}, 1);
        abort();
    }
    for (;;)
        poll(NULL, 0, -1);
    return unused;
}

static int is_way(const char *name)
{
    const char *way = getenv("FAKE_DRIVER");
    return way && strcmp(way, name) == 0;
}

static int stay(void)
{
    volatile int yields = is_way("yield"), pauses = is_way("pause");
    pthread_t thread;
    sem_t done;
    int ends[2];
    pthread_create(&thread, NULL, handle_events, NULL);
    write(STDOUT_FILENO, "\n", 1);
    while (is_way("block") && pipe(ends) == 0)
        poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1);
    while (is_way("futex") && sem_init(&done, 0, 0) == 0)
        sem_wait(&done);
    while (yields)
        sched_yield();
    while (pauses)
        __asm__ volatile("1: pause; pause; jmp 1b");
    for (volatile unsigned work = 0;; work++)
        ;
}

// The first that libcudart calls.
int cuGetProcAddress_v2(void)
{
    return stay();
}

int cuGetProcAddress(void)
{
    return stay();
}

int cuDriverGetVersion(void)
{
    return stay();
}

int cuCtxSynchronize(void)
{
    return stay();
}
