/** Stays in vfork(), where it cannot be stopped, until there is a line on its input. */
#include <unistd.h>

int main(void)
{
    char byte;
    // NOLINTBEGIN(clang-analyzer-*): the child is meant to keep its parent waiting
    if (vfork() == 0)
        _exit(write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) != 1);
    // NOLINTEND(clang-analyzer-*)
    return write(STDOUT_FILENO, "back\n", 5) != 5 || pause();
}
