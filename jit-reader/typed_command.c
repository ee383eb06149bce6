#include "jit-reader/typed_command.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jit-reader/wire.h"

enum {
    MAX_STACK_WORDS = 16384,
    WIPED_WORDS = 2048,
    LOWEST_POINTER = 1 << 16,
    PAGE_SIZE = WIRE_PAGE_SIZE
};
enum {
    MAX_PREFIX_SIZE = 64,
    MAX_ARGUMENTS_SIZE = 1 << 16,
    MAX_COMMANDS = 16,
    SHORT_STRING_SIZE = 15
};

/** With the fewest letters that stand for each. */
static const struct {
    const char *name;
    size_t least;
} names[] = {{"break", 1},    {"tbreak", 2},  {"dprintf", 2}, {"condition", 4}, {"jump", 1},
             {"print", 1},    {"inspect", 3}, {"call", 3},    {"output", 2},    {"display", 4},
             {"variable", 3}, {"printf", 6},  {"watch", 2},   {"rwatch", 2},    {"awatch", 2},
             {"until", 1},    {"advance", 3}, {"line", 3}};

static uint64_t words[MAX_STACK_WORDS];
static struct command {
    uint64_t address; // of its arguments
    uint64_t copy;    // of them that the debugger has made, to trim blanks from their end; or 0
    size_t room;
} commands[MAX_COMMANDS];
static size_t command_count;

/** Through /proc/self/mem, a word that is no pointer gives an error and not a fault. */
static size_t read_memory(int fd, uint64_t address, void *ret, size_t size)
{
    ssize_t length = pread(fd, ret, size, (off_t)address);
    return length > 0 ? length : 0;
}

/** Of a text that is too long for `room`, the start. */
static void read_text(int fd, uint64_t address, char *ret, size_t room)
{
    size_t size = read_memory(fd, address, ret, PAGE_SIZE);
    if (!memchr(ret, '\0', size))
        size = read_memory(fd, address, ret, room - 1);
    ret[size] = '\0';
}

/** The command whose arguments start at `address`, or NULL. */
static const char *name_before(int fd, uint64_t address)
{
    char text[MAX_PREFIX_SIZE + 1];
    if (address < LOWEST_POINTER || address >> 48 ||
        read_memory(fd, address - MAX_PREFIX_SIZE, text, sizeof(text)) < sizeof(text))
        return NULL;
    const char *first = text + MAX_PREFIX_SIZE, *end = first, *start;
    while (end > text && isblank((unsigned char)end[-1]))
        end--;
    // The first letter may have become a `#`: see script_lines.h.
    for (start = end; start > text && (isalnum((unsigned char)start[-1]) || start[-1] == '#' ||
                                       start[-1] == '-' || start[-1] == '_');)
        start--;
    // Any text or pointer may have a `u` or a `#` in it, so only a word that could be typed counts.
    unsigned char before = start > text ? start[-1] : 0, next = *first;
    if ((before && !isspace(before)) || isblank(next) ||
        (end == first && next && next != '\n' && (!ispunct(next) || strchr("_-.", next))))
        return NULL;
    if (end > start && end - start <= 2 && *start == '#')
        return "#";
    for (size_t i = 0, size = end - start; i < sizeof(names) / sizeof(*names); i++)
        if (size >= names[i].least && (*start == *names[i].name || *start == '#') &&
            strncmp(start + 1, names[i].name + 1, size - 1) == 0)
            return names[i].name;
    return NULL;
}

static bool is_known(uint64_t address)
{
    for (size_t i = 0; i < command_count; i++)
        if (commands[i].address == address)
            return true;
    return false;
}

/**
 * The copy is a std::string, which has its length after its pointer, and a short text after that.
 * The debugger will free what its pointers to it point to, so the text itself must be rewritten.
 */
static void find_copy(int fd, const char *text, uint64_t stack, size_t count,
                      struct command *command)
{
    size_t length = strlen(text);
    // Not from malloc(), whose block an earlier command's pointer on the stack may lead to.
    static char found[MAX_ARGUMENTS_SIZE];
    command->room = 0;
    for (size_t i = 0; i + 1 < count; i++)
        if (words[i + 1] == length &&
            (length > SHORT_STRING_SIZE || words[i] == stack + (i + 2) * sizeof(*words)) &&
            read_memory(fd, words[i], found, length + 1) > length &&
            memcmp(found, text, length + 1) == 0 && !name_before(fd, words[i]))
            *command = (struct command){command->address, words[i],
                                        length > SHORT_STRING_SIZE ? length : SHORT_STRING_SIZE};
}

const char *typed_command_find(size_t *size)
{
    static char found[4 * MAX_ARGUMENTS_SIZE];
    *size = command_count = 0;
    int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    uint64_t stack = (uintptr_t)__builtin_frame_address(0);
    size_t count = read_memory(fd, stack, words, sizeof(words)) / sizeof(*words);
    for (size_t i = 0; i < count && command_count < MAX_COMMANDS &&
                       *size < sizeof(found) - MAX_ARGUMENTS_SIZE - MAX_PREFIX_SIZE;
         i++) {
        const char *name = is_known(words[i]) ? NULL : name_before(fd, words[i]);
        if (!name)
            continue;
        static char arguments[MAX_ARGUMENTS_SIZE];
        read_text(fd, words[i], arguments, sizeof(arguments));
        size_t whole = strlen(arguments), length = whole;
        while (length && isspace((unsigned char)arguments[length - 1]))
            arguments[--length] = '\0';
        struct command *command = &commands[command_count++];
        *command = (struct command){.address = words[i],
                                    .room = whole < sizeof(arguments) - 1 ? SIZE_MAX : 0};
        if (length < whole)
            find_copy(fd, arguments, stack, count, command);
        *size += sprintf(found + *size, "%zu%s%c%s", command->room, name, '\0', arguments) + 1;
    }
    close(fd);
    return found;
}

/** Our own search has left the pointers there, for a later one to take as a new command's. */
__attribute__((noinline)) static void wipe_unused_stack(void)
{
    volatile uint64_t unused[WIPED_WORDS];
    for (size_t i = 0; i < sizeof(unused) / sizeof(*unused); i++)
        unused[i] = 0;
}

__attribute__((no_sanitize("address"))) void typed_command_replace(uint64_t number,
                                                                   const char *arguments)
{
    struct command *command = &commands[number % MAX_COMMANDS];
    if (number >= command_count || strlen(arguments) > command->room)
        return;
    if (command->copy) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        memcpy((char *)command->copy, arguments, strlen(arguments) + 1);
        return;
    }
    // The command reads its arguments long before so many more have been replaced.
    static char *kept[4 * MAX_COMMANDS];
    static size_t next;
    char **text = &kept[next++ % (sizeof(kept) / sizeof(*kept))];
    free(*text);
    *text = strdup(arguments);
    uint64_t *stack = __builtin_frame_address(0);
    int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    size_t count = read_memory(fd, (uintptr_t)stack, words, sizeof(words)) / sizeof(*words);
    close(fd);
    for (size_t i = 0; *text && i < count; i++)
        if (words[i] == command->address)
            stack[i] = (uintptr_t)*text;
    command->address = (uintptr_t)*text;
    wipe_unused_stack();
}
