// What an extension does with a buffer, right or wrong.
#include <cstdlib>

extern "C" {
void *make_by_malloc(long size)
{
    void *volatile made = malloc(size);
    return made;
}

void *make_by_new(long size)
{
    char *volatile made = new char[size];
    return made;
}

void drop_by_malloc(void *block)
{
    free(block);
}

void drop_by_new(char *block)
{
    delete[] block;
}

void poke(volatile char *start, long offset)
{
    start[offset] = 1;
}

int peek(const volatile char *start, long offset)
{
    return start[offset];
}
}
