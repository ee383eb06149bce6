#include "jit-reader/typed_command.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum { MAX_STACK_WORDS = 16384, MAX_COMMAND_SIZE = 1024, LOWEST_POINTER = 1 << 16 };

static bool may_set_breakpoint(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\t')
            return false;
    text += strspn(text, " \t");
    return strstr(text, ".py") || (*text && strchr("btdc#", *text) && strchr(text, ' '));
}

const char *typed_command_find(size_t *size)
{
    static uint64_t words[MAX_STACK_WORDS];
    static char found[16 * MAX_COMMAND_SIZE];
    *size = 0;
    // Through this file, a word that is no pointer gives an error and not a fault.
    int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return found;
    ssize_t stack_size = pread(fd, words, sizeof(words), (off_t)__builtin_frame_address(0));
    for (ssize_t i = 0; i < stack_size / (ssize_t)sizeof(*words); i++) {
        char *text = found + *size;
        if (words[i] < LOWEST_POINTER || words[i] >> 48 || *size + MAX_COMMAND_SIZE > sizeof(found))
            continue;
        ssize_t length = pread(fd, text, MAX_COMMAND_SIZE, (off_t)words[i]);
        if (length > 0 && memchr(text, '\0', length) && may_set_breakpoint(text) &&
            !memmem(found, *size, text, strlen(text) + 1))
            *size += strlen(text) + 1;
    }
    close(fd);
    return found;
}
