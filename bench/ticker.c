/* Preloaded into a target: a thread that notes, in a file, the longest time that it did not run. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *tick(void *shared)
{
    volatile int64_t *longest = shared;
    for (int64_t last = now_ns(), now;; last = now) {
        usleep(100);
        now = now_ns();
        if (now - last > *longest)
            *longest = now - last;
    }
    return NULL;
}

__attribute__((constructor)) static void start(void)
{
    int fd = open("longest", O_RDWR | O_CREAT, 0600);
    pthread_t thread;
    if (fd >= 0 && ftruncate(fd, sizeof(int64_t)) == 0)
        pthread_create(&thread, NULL, tick,
                       mmap(NULL, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
}
