#include "jit-reader/typed_command.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_STACK_WORDS = 16384,
    FIRST_READ = 256,
    MAX_COMMAND_SIZE = 1 << 16,
    LOWEST_POINTER = 1 << 16
};

static void read_text(int fd, uint64_t address, char *ret, size_t room)
{
    ssize_t length = pread(fd, ret, room - 1, (off_t)address);
    ret[length > 0 ? length : 0] = '\0';
}

static bool is_one_line(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\t')
            return false;
    return true;
}

static bool may_name_place(const char *text)
{
    text += strspn(text, " \t");
    return is_one_line(text) &&
           (strstr(text, ".py") || (*text && strchr("btdcj#", *text) && strchr(text, ' ')));
}

const char *typed_command_find(size_t *size)
{
    static uint64_t words[MAX_STACK_WORDS];
    static char found[4 * MAX_COMMAND_SIZE];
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
        read_text(fd, words[i], text, FIRST_READ);
        // Of one that is longer still, the start has the location.
        if (strlen(text) == FIRST_READ - 1 && is_one_line(text))
            read_text(fd, words[i], text, MAX_COMMAND_SIZE);
        if (may_name_place(text) && !memmem(found, *size, text, strlen(text) + 1))
            *size += strlen(text) + 1;
    }
    close(fd);
    return found;
}
