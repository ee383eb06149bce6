// Stands in for libcuda, whose calls return at once without a GPU. Each of these stays for ever, in
// the way that FAKE_DRIVER names, once it has printed a line.
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *handle_events(void *unused)
{
    for (;;)
        poll(NULL, 0, -1);
    return unused;
}

static int stay(void)
{
    const char *way = getenv("FAKE_DRIVER");
    int yields = strcmp(way, "yield") == 0, pauses = strcmp(way, "pause") == 0;
    pthread_t thread;
    pthread_create(&thread, NULL, handle_events, NULL);
    write(STDOUT_FILENO, "\n", 1);
    if (strcmp(way, "block") == 0)
        handle_events(NULL);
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
