// The main thread joins one that waits for a mutex, and a third waits for pthread_once().
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

pthread_mutex_t ledger;
pthread_once_t started = PTHREAD_ONCE_INIT;
static sem_t has_both;

static void start(void)
{
    sem_post(&has_both);
    for (;;)
        pause();
}

static void *hold(void *unused)
{
    pthread_mutex_lock(&ledger);
    pthread_once(&started, start);
    return unused;
}

static void *wait_for_mutex(void *unused)
{
    pthread_mutex_lock(&ledger);
    return unused;
}

static void *wait_for_once(void *unused)
{
    pthread_once(&started, start);
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    pthread_mutexattr_t records_owner;
    pthread_mutexattr_init(&records_owner);
    pthread_mutexattr_settype(&records_owner, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&ledger, &records_owner);
    sem_init(&has_both, 0, 0);
    pthread_create(&threads[0], NULL, hold, NULL);
    sem_wait(&has_both);
    pthread_create(&threads[1], NULL, wait_for_mutex, NULL);
    pthread_create(&threads[2], NULL, wait_for_once, NULL);
    puts("ready");
    fflush(stdout);
    pthread_join(threads[1], NULL);
    return 1;
}
