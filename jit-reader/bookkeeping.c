#include "jit-reader/bookkeeping.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jit-reader/imports.h"
#include "jit-reader/wire.h"

enum { MAX_CANDIDATES = 1 << 14, MAX_DISPLAYS = 1000, MAX_DISPLAY_SIZE = 1 << 12 };

/** The debugger's writable data. */
static char *data, *data_end;

static struct {
    int *candidates[MAX_CANDIDATES];
    int count, probes;
    int other;       // the count that is set aside: ours, or the user's
    bool is_swapped; // ours is in place
} numbers = {.other = WIRE_FIRST_OWN_NUMBER};

/** A std::vector of pointers. */
struct vector {
    uint64_t start, end, room;
};

/**
 * A display starts with a std::string, then has a pointer and its number. The string starts with
 * its text's address, and is one word long in libstdc++'s old ABI and four in its new one.
 */
struct display {
    uint64_t text;
    int64_t words[5];
};

static struct vector *displays;
static uint64_t hidden_end;

static int find_data(struct dl_phdr_info *program, size_t size, void *context)
{
    (void)size, (void)context;
    for (const Elf64_Phdr *segment = program->dlpi_phdr;
         segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): both start as zero, so they are in .bss
        data = (char *)((program->dlpi_addr + segment->p_vaddr + segment->p_filesz) & -8UL);
        data_end = data + (segment->p_memsz - segment->p_filesz) / 8 * 8;
    }
    return 1;
}

static bool has_count(void)
{
    return numbers.probes >= WIRE_PROBES && numbers.count == 1;
}

/** A breakpoint has just got this number. Only the count has been right each time. */
__attribute__((no_sanitize("address"))) static void probe(int number)
{
    int kept = 0;
    for (int *word = (int *)data; !numbers.probes && word < (int *)data_end; word++)
        if (*word == number && numbers.count < MAX_CANDIDATES)
            numbers.candidates[numbers.count++] = word;
    for (int i = 0; i < numbers.count; i++)
        if (*numbers.candidates[i] == number)
            numbers.candidates[kept++] = numbers.candidates[i];
    numbers.count = kept;
    if (++numbers.probes == WIRE_PROBES && has_count())
        **numbers.candidates -= WIRE_PROBES;
}

static void swap_numbers(void)
{
    int count = **numbers.candidates;
    **numbers.candidates = numbers.other;
    numbers.other = count;
    numbers.is_swapped = !numbers.is_swapped;
}

/** Through /proc/self/mem, a word that is no pointer gives an error and not a fault. */
static bool is_listed(int memory, uint64_t element, const char *listing)
{
    struct display display;
    char text[MAX_DISPLAY_SIZE], number[sizeof("\n-2147483648:")];
    if (pread(memory, &element, sizeof(element), (off_t)element) <= 0 ||
        pread(memory, &display, sizeof(display), (off_t)element) != sizeof(display))
        return false;
    ssize_t size = pread(memory, text, sizeof(text), (off_t)display.text);
    size_t length = size > 0 ? strnlen(text, size) : 0;
    if (!length || length == (size_t)size)
        return false;
    bool is_new_abi = display.words[0] == (int64_t)length;
    snprintf(number, sizeof(number), "\n%d:", (int)display.words[is_new_abi ? 4 : 1]);
    const char *row = strstr(listing, number);
    return row && memmem(row, strcspn(row + 1, "\n") + 1, text, length);
}

__attribute__((no_sanitize("address"))) static void find_displays(const char *listing)
{
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    for (char *at = data; !displays && at + sizeof(*displays) <= data_end; at += 8) {
        struct vector *list = (struct vector *)at;
        uint64_t next = list->start;
        while (next < list->end && list->end <= list->room &&
               list->room - list->start <= 8UL * MAX_DISPLAYS && is_listed(memory, next, listing))
            next += 8;
        displays = next > list->start && next == list->end ? list : NULL;
    }
    close(memory);
}

void bookkeeping_restore(void)
{
    if (numbers.is_swapped)
        swap_numbers();
    if (hidden_end)
        displays->end = hidden_end;
    hidden_end = 0;
}

static void obey(const char *order)
{
    bookkeeping_restore();
    if (*order == WIRE_ORDER_PROBE && numbers.probes < WIRE_PROBES) {
        probe((int)strtol(order + 1, NULL, 10));
    } else if (*order == WIRE_ORDER_OWN_NUMBERS && has_count()) {
        swap_numbers();
    } else if (*order == WIRE_ORDER_REUSE_NUMBER && has_count()) {
        --**numbers.candidates;
    } else if (*order == WIRE_ORDER_HIDE_DISPLAYS && displays) {
        hidden_end = displays->end;
        displays->end = displays->start;
    }
}

static FILE *open_file(const char *path, const char *mode)
{
    bool is_order = strncmp(path, WIRE_ORDER_PATH, strlen(WIRE_ORDER_PATH)) == 0;
    if (is_order)
        obey(path + strlen(WIRE_ORDER_PATH));
    return fopen(is_order ? "/dev/null" : path, mode);
}

bool bookkeeping_follow(const char *listing)
{
    static bool is_following;
    if (!data) {
        dl_iterate_phdr(find_data, NULL);
        is_following = imports_replace("fopen", (void (*)(void))open_file) +
                       imports_replace("fopen64", (void (*)(void))open_file);
    }
    if (is_following && *listing)
        find_displays(listing);
    return is_following;
}
