#include "debugger/gdb/described_target.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "unwinder/arch/processors.h"
#include "unwinder/support/text.h"
#include "unwinder/target/elf_headers.h"
#include "unwinder/target/proc/procfs.h"

static int number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? (int)strtol(found + strlen(label), NULL, 10) : 0;
}

static char *skip_spaces(char *text)
{
    return text + strspn(text, " \t");
}

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
}

/** "START END SIZE OFFSET [PERMISSIONS] [PATH]"; before gdb 12 there are no permissions. */
static void parse_mapping(struct target *target, char *line)
{
    if (!text_starts_with(skip_spaces(line), "0x"))
        return;
    struct mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line, &line, 16);
    strtoull(line, &line, 16);
    mapping.offset = strtoull(line, &line, 16);
    line = skip_spaces(line);
    mapping.protection = PROT_READ | PROT_WRITE | PROT_EXEC;
    if (strspn(line, "rwxps-") == 4) {
        mapping.protection = target_parse_protection(line);
        line = skip_spaces(line + 4);
    }
    trim_end(line);
    target_add_mapping(target, mapping, line);
}

/** "TYPE NAME DESCRIPTION... VALUE" */
static void parse_auxv(struct target *target, char *line)
{
    trim_end(line);
    const char *value = strrchr(line, ' ');
    if (value)
        target_note_auxv(target, strtoull(line, NULL, 10), strtoull(value, NULL, 0));
}

/**
 * "Thread 1 (Thread 0x7f... (LWP 5) "name"):", "... (process 5):", "... (Thread PID.TID):", or
 * valgrind's "... (Thread 5 (tid 1 ...)):".
 */
static int parse_heading(struct target *target, char *line)
{
    line[strcspn(line, "\"")] = '\0';
    if (strstr(line, "LWP ") || strstr(line, "process "))
        return number_after(line, strstr(line, "LWP ") ? "LWP " : "process ");
    int number = number_after(line, "(Thread ");
    if (!target->pid)
        target->pid = number;
    if (!strchr(line, '.'))
        return number;
    target->pid = number;
    return number_after(line, ".");
}

/** "PROCESSOR VALUE..." */
static struct target_thread *add_thread(struct target *target, int tid, char *line)
{
    const struct arch *arch = processors_by_name(strsep(&line, " "));
    if (!arch)
        return NULL;
    target->arch = arch;
    struct target_thread *thread = vector_push(&target->arena, &target->threads);
    thread->tid = thread->inner_tid = tid;
    thread->system_call = ARCH_NO_SYSTEM_CALL;
    for (int number = 0; number < arch->register_count && line && *line; number++)
        registers_set(&thread->registers, number, strtoull(line, &line, 16));
    return thread;
}

static void parse_threads(struct target *target, int inferior, char *rest)
{
    int tid = 0;
    struct target_thread *thread = NULL;
    for (char *line;
         (line = strsep(&rest, "\n")) && target_count_thread(target, target->threads.count);) {
        if (text_starts_with(line, "Thread ")) {
            tid = parse_heading(target, line);
            thread = NULL;
        } else if (strstr(line, "is running")) {
            target_warn(target, "threads that are running have no Python frames until they stop");
        } else if (text_starts_with(line, "registers ") &&
                   strtol(line + strlen("registers "), &line, 10) == inferior) {
            thread = add_thread(target, tid, skip_spaces(line));
        } else if (thread && text_starts_with(line, "more ")) {
            thread->thread_pointer = strtoull(line + strlen("more "), &line, 16);
            if (*line)
                thread->system_call = (int)strtoull(line, NULL, 16);
        }
    }
}

void debugger_note_signal(struct target *target, int inferior, char *listing)
{
    int tid = 0;
    target->signal = (struct fatal_signal){0};
    target->signal_is_unknown = true;
    // A SIGTRAP may only be the debugger's own stop, so another thread's fault goes first.
    for (char *line; (!target->signal.number || target->signal.number == SIGTRAP) &&
                     (line = strsep(&listing, "\n"));) {
        if (text_starts_with(line, "Thread "))
            tid = parse_heading(target, line);
        if (!text_starts_with(line, "signal ") ||
            strtol(line + strlen("signal "), &line, 10) != inferior)
            continue;
        int number = (int)strtol(line, &line, 10), code = (int)strtol(line, &line, 10);
        target->signal_is_unknown = false;
        if (target_signal_dumps_core(number) && number != target->signal.number)
            target_note_signal(target, tid, number, code, strtoull(line, NULL, 16));
    }
}

/** Add the mappings of the file whose first section is at `address`, by its header in memory. */
static void map_file(struct target *target, uint64_t address, const char *path)
{
    const uint64_t page_mask = TARGET_PAGE_SIZE - 1;
    uint64_t start = address & ~page_mask, bias = 0;
    uint8_t head[TARGET_PAGE_SIZE];
    struct elf_segment segment;
    bool is_first = true;
    for (size_t i = 0; target_read(target, start, head, sizeof(head)) &&
                       elf_headers_segment(cursor_over(head, sizeof(head)), i, &segment);
         i++) {
        if (segment.type != PT_LOAD)
            continue;
        if (is_first)
            bias = start - (segment.address & ~page_mask);
        is_first = false;
        target_add_mapping(
            target,
            (struct mapping){.start = (bias + segment.address) & ~page_mask,
                             .end = (bias + segment.address + segment.file_size + page_mask) &
                                    ~page_mask,
                             .offset = segment.offset & ~page_mask,
                             .protection = segment.protection},
            path);
    }
}

/**
 * A remote target such as valgrind's has no /proc. The debugger still knows where each file's
 * sections are, as "START - END is NAME [in FILE]". All between the files is taken to be memory.
 */
static void map_by_sections(struct target *target, char *rest)
{
    const uint64_t lowest = 1 << 16, highest = 1UL << target->arch->address_bits;
    const char *program = "", *previous = NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *quoted = strchr(line, '`'), *end = strstr(line, "', file type");
        if (quoted && end > quoted)
            program = arena_copy(&target->arena, quoted + 1, end - quoted - 1);
        const char *file = strstr(line, " in "), *path = file ? file + strlen(" in ") : program;
        path += text_starts_with(path, "target:") ? strlen("target:") : 0;
        if (strstr(line, " is .") && (!previous || strcmp(path, previous) != 0))
            map_file(target, strtoull(line, NULL, 16), previous = path);
    }
    target_sort_mappings(target);
    uint64_t start = lowest;
    for (size_t i = 0, count = target->mappings.count; count && i <= count; i++) {
        struct mapping next =
            i < count ? target->mappings.items[i] : (struct mapping){.start = highest};
        target_add_mapping(target,
                           (struct mapping){.start = start,
                                            .end = next.start,
                                            .protection = PROT_READ | PROT_WRITE | PROT_EXEC},
                           "");
        start = next.end;
    }
    target_sort_mappings(target);
}

static void parse_lines(struct target *target, const char *text,
                        void (*parse)(struct target *, char *))
{
    char *rest = arena_strdup(&target->arena, text ? text : "");
    for (char *line; (line = strsep(&rest, "\n"));)
        parse(target, line);
}

/**
 * With PyTorch loaded, reading them takes as long as the rest of a stop. A process cannot have
 * begun to use a new mapping without a page fault.
 */
static void add_local_mappings(struct target *target, int tid, struct procfs_stat stat,
                               bool may_reuse)
{
    static struct target last;
    static uint64_t last_key;
    uint64_t key = address_map_mix(target->pid, stat.page_faults, stat.mapped_size);
    if (!may_reuse || key != last_key || !stat.page_faults || !last.mappings.count) {
        arena_deinit(&last.arena);
        last = (struct target){0};
        last_key = key;
        procfs_read_mappings(&last, tid);
    }
    vector_reserve(&target->arena, &target->mappings, last.mappings.count);
    vector_each (mapping, &last.mappings) {
        struct mapping *copy = vector_push(&target->arena, &target->mappings);
        *copy = *mapping;
        copy->path = arena_strdup(&target->arena, mapping->path);
    }
}

struct target *debugger_open(const struct debugger_description *description,
                             debugger_read_page *read_page)
{
    struct target *target = target_create(NULL, NULL, &description->paths);
    target->ops = arena_copy(&target->arena, &(struct target_ops){.read_page = read_page},
                             sizeof(struct target_ops));
    target->pid = description->pid;
    target->is_debuggers_stop = true;
    target->is_local_process = description->is_local;
    if (description->threads)
        parse_threads(target, description->inferior,
                      arena_strdup(&target->arena, description->threads));
    int tid = target->threads.count ? target->threads.items[0].tid : target->pid;
    if (target->is_local_process) {
        target->pid = (int)procfs_status_number(tid, "Tgid");
        add_local_mappings(target, tid, procfs_describe(target, tid),
                           description->may_reuse_mappings);
    }
    if (!target->mappings.count) {
        parse_lines(target, description->auxv, parse_auxv);
        parse_lines(target, description->mappings, parse_mapping);
        target_sort_mappings(target);
    }
    if (!target->mappings.count && description->sections)
        map_by_sections(target, arena_strdup(&target->arena, description->sections));
    return target;
}
