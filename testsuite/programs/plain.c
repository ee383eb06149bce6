/* A program with no Python in it. */
#include <stdlib.h>

static int square(int value)
{
    int result = value * value;
    return result;
}

int main(int argc, char **argv)
{
    (void)argv;
    int total = 0;
    for (int i = 0; i < 3; i++)
        total += square(i + argc);
    if (total > 0)
        abort();
    return 0;
}
