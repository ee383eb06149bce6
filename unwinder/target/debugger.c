#include "unwinder/target/debugger.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "unwinder/support/text.h"
#include "unwinder/target/procfs.h"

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

/** "Thread 1 (Thread 0x7f... (LWP 5) "name"):", "... (process 5):" or "... (Thread PID.TID):". */
static int parse_heading(struct target *target, char *line)
{
    line[strcspn(line, "\"")] = '\0';
    if (strstr(line, "LWP ") || !strchr(line, '.'))
        return number_after(line, strstr(line, "LWP ") ? "LWP " : "process ");
    target->pid = number_after(line, "(Thread ");
    return number_after(line, ".");
}

static void parse_threads(struct target *target, int inferior, char *rest)
{
    int tid = 0;
    for (char *line;
         (line = strsep(&rest, "\n")) && target_count_thread(target, target->threads.count);) {
        if (text_starts_with(line, "Thread ")) {
            tid = parse_heading(target, line);
        } else if (strstr(line, "is running")) {
            target_warn(target, "threads that are running have no Python frames until they stop");
        } else if (text_starts_with(line, "registers ") &&
                   strtol(line + strlen("registers "), &line, 10) == inferior) {
            struct target_thread *thread = vector_push(&target->arena, &target->threads);
            thread->tid = thread->inner_tid = tid;
            for (int number = 0; number < REGISTER_COUNT && *line == ' '; number++)
                registers_set(&thread->registers, number, strtoull(line, &line, 16));
            thread->thread_pointer = strtoull(line, NULL, 16);
        }
    }
}

void debugger_note_signal(struct target *target, int inferior, char *listing)
{
    int tid = 0;
    target->signal = (struct target_signal){0};
    for (char *line; !target->signal.number && (line = strsep(&listing, "\n"));) {
        if (text_starts_with(line, "Thread "))
            tid = parse_heading(target, line);
        if (!text_starts_with(line, "signal ") ||
            strtol(line + strlen("signal "), &line, 10) != inferior)
            continue;
        int number = (int)strtol(line, &line, 10), code = (int)strtol(line, &line, 10);
        if (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
            number == SIGABRT || number == SIGSYS)
            target_note_signal(target, tid, number, code, strtoull(line, NULL, 16));
    }
}

static void parse_lines(struct target *target, const char *text,
                        void (*parse)(struct target *, char *))
{
    char *rest = arena_strdup(&target->arena, text ? text : "");
    for (char *line; (line = strsep(&rest, "\n"));)
        parse(target, line);
}

struct target *debugger_open(const struct debugger_description *description,
                             debugger_read_page *read_page)
{
    struct target *target = target_create(NULL, NULL, &description->paths);
    target->ops = arena_copy(&target->arena, &(struct target_ops){.read_page = read_page},
                             sizeof(struct target_ops));
    target->pid = description->pid;
    target->is_local_process = description->is_local;
    if (description->threads)
        parse_threads(target, description->inferior,
                      arena_strdup(&target->arena, description->threads));
    int tid = target->threads.count ? target->threads.items[0].tid : target->pid;
    if (target->is_local_process) {
        target->pid = (int)procfs_status_number(tid, "Tgid");
        procfs_describe(target, tid);
    }
    if (!target->mappings.count) {
        parse_lines(target, description->auxv, parse_auxv);
        parse_lines(target, description->mappings, parse_mapping);
        target_sort_mappings(target);
    }
    return target;
}
