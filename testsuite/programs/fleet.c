/** Two callers of one function that crashes, and a recursion of two functions. */
#define KEPT __attribute__((noinline))

static volatile int *volatile nowhere;

KEPT void store(void)
{
    *nowhere = 1;
}

KEPT void parse(void)
{
    store();
}

KEPT void flush(void)
{
    store();
}

void pong(void);

KEPT void ping(void)
{
    if (!nowhere)
        pong();
}

KEPT void pong(void)
{
    if (!nowhere)
        ping();
}
