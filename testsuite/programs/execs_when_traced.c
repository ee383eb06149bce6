/* The last of many threads calls exec as soon as the first is traced, or at the first input. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *rest(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *exec_when_traced(void *unused)
{
    char status[4096] = "";
    int file = open("/proc/self/status", O_RDONLY);
    puts("ready");
    fflush(stdout);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (pread(file, status, sizeof status - 1, 0) > 0 && strstr(status, "TracerPid:\t0") &&
           poll(&input, 1, 0) == 0)
        continue;
    execl("/bin/cat", "cat", NULL);
    return unused;
}

int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 1000; i++)
        pthread_create(&thread, NULL, rest, NULL);
    pthread_create(&thread, NULL, exec_when_traced, NULL);
    rest(NULL);
}
