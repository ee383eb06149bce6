/* restless.c MODE: threads that spin and take signals, while the process does as MODE says. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_long received;

static void count(int number)
{
    received += number != 0;
}

static void *spin(void *forever)
{
    for (volatile long i = 0; forever || i < 1000; i++)
        if (i % 20000 == 19999)
            usleep(200);
    return NULL;
}

int main(int argc, char **argv)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = count, .sa_flags = SA_RESTART}, NULL);
    pthread_t thread;
    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, spin, argv);
    if (argc == 2)
        puts("ready");
    fflush(stdout);
    while (strcmp(argv[1], "count") == 0 && getchar() != EOF) {
        printf("%ld\n", (long)received);
        fflush(stdout);
    }
    for (;;) {
        if (strcmp(argv[1], "threads") == 0 && pthread_create(&thread, NULL, spin, NULL) == 0)
            pthread_join(thread, NULL);
        if (strcmp(argv[1], "forks") == 0 && fork() == 0)
            _exit(0);
        wait(NULL);
        if (strcmp(argv[1], "execs") == 0) {
            usleep(2000);
            execl(argv[0], argv[0], argv[1], "again", NULL);
        }
        if (strcmp(argv[1], "exits") == 0) {
            usleep(getpid() % 16 * 1000);
            exit(7);
        }
    }
}
