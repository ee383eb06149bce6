/** Native waits that never end, and loops that look like them but get work done. For paces.py. */
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

static volatile int never, turn;
static volatile long done;

void spin(void)
{
    while (!never)
        continue;
}

void spin_and_yield(void)
{
    for (volatile long tries = 0; !never; tries++)
        sched_yield();
}

void poll_and_sleep(void)
{
    while (!never)
        usleep(1000);
}

void take_spin_lock_twice(void)
{
    static pthread_spinlock_t lock;
    pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
    pthread_spin_lock(&lock);
    pthread_spin_lock(&lock);
}

void launch_for_ever(void (*synchronize)(long ms))
{
    while (!never)
        synchronize(5);
}

void give_turns(void)
{
    for (; !never; usleep(5000))
        turn = 1;
}

/** Each call is just like spin(), but it ends. */
void await_turn(void)
{
    while (!turn)
        continue;
    turn = 0;
}

void nap_until_turn(void)
{
    while (!turn)
        usleep(1000);
    turn = 0;
}

void yield_until_turn(void)
{
    while (!turn)
        sched_yield();
    turn = 0;
}

void take_turns(void)
{
    while (!never)
        yield_until_turn();
}

void nap(void)
{
    usleep(5000);
}

void count_and_sleep(void)
{
    for (; !never; usleep(5000))
        done++;
}

long count(void)
{
    long sum = 0;
    for (long i = 0; !never; i++)
        sum ^= i * i;
    return sum;
}

/** The calling thread has no share of the work, and waits at the barrier. */
void share_unevenly(void)
{
    pthread_t caller = pthread_self();
#pragma omp parallel num_threads(2)
    if (pthread_self() != caller)
        done = count();
}

/** Only its vector registers change. */
double converge(void)
{
    double sum = 0, term = 1;
    while (!never) {
        sum += 1 / term;
        term += 1;
    }
    return sum;
}

void scan(void)
{
    enum { SIZE = 1 << 24 };
    static char block[SIZE];
    while (!memchr(block, 1 + never, SIZE))
        continue;
}

void call_back(void (*function)(void))
{
    for (; !never; usleep(5000))
        function();
}
