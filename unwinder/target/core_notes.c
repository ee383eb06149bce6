#include "unwinder/target/core_notes.h"

#include <signal.h>
#include <string.h>

#include "unwinder/arch/arch.h"
#include "unwinder/support/text.h"
#include "unwinder/target/core_description.h"
#include "unwinder/target/core_format.h"
#include "unwinder/target/elf_headers.h"

enum { MAX_STACK_WORDS = 100000, MAX_ARGUMENT_SIZE = 128 * 1024 };

static void read_status(struct target *target, struct cursor note)
{
    if (note.left < STATUS_REGISTERS + target->arch->kernel_registers_size ||
        !target_count_thread(target, target->threads.count))
        return;
    struct target_thread *thread = vector_push(&target->arena, &target->threads);
    thread->tid = thread->inner_tid = (int)cursor_peek(note, STATUS_TID, 4);
    int number = (int)cursor_peek(note, STATUS_SIGNAL, 2);
    // The first thread is the one that took the signal.
    if (target->threads.count == 1 && target_signal_dumps_core(number)) {
        target->signal.number = number;
        target->signal.tid = thread->tid;
    }
    cursor_take(&note, STATUS_REGISTERS);
    note.left = target->arch->kernel_registers_size;
    target_take_registers(target, NT_PRSTATUS, note, thread);
}

static void read_siginfo(struct target *target, struct cursor note)
{
    int number = (int)cursor_peek(note, 0, 4), code = (int)cursor_peek(note, SIGINFO_CODE, 4);
    if (number == target->signal.number)
        target_note_signal(target, target->signal.tid, number, code,
                           cursor_peek(note, SIGINFO_ADDRESS, 8));
}

static void read_process_info(struct target *target, struct cursor note, struct core_notes *notes)
{
    target->pid = (int)cursor_peek(note, INFO_PID, 4);
    target->is_fork = cursor_peek(note, INFO_FLAGS, 4) & TARGET_FLAG_FORK;
    target->core.uid = cursor_peek(note, INFO_UID, 4);
    target->parent = (int)cursor_peek(note, INFO_PARENT, 4);
    cursor_take(&note, INFO_COMMAND);
    const char *command = cursor_take(&note, INFO_COMMAND_SIZE);
    if (command)
        notes->short_command = arena_copy(&target->arena, command, INFO_COMMAND_SIZE);
}

static struct cursor keep(struct target *target, struct cursor note)
{
    return cursor_over(arena_copy(&target->arena, note.next, note.left), note.left);
}

static void read_auxv(struct target *target, struct cursor note, struct core_notes *notes)
{
    target->auxv = keep(target, note);
    notes->first_auxv[0] = cursor_peek(note, 0, 8);
    notes->first_auxv[1] = cursor_peek(note, 8, 8);
    while (note.left) {
        uint64_t type = cursor_integer(&note, 8), value = cursor_integer(&note, 8);
        target_note_auxv(target, type, value);
        if (type == AT_RANDOM)
            notes->random_bytes = value;
        else if (type == AT_BASE)
            notes->loader = value;
        else if (type == AT_PHDR)
            notes->program_headers = value;
        else if (type == AT_EXECFN)
            notes->program_name = value;
    }
}

static void read_files(struct target *target, struct cursor note)
{
    const size_t row_size = 24;
    uint64_t count = cursor_integer(&note, 8), page_size = cursor_integer(&note, 8);
    if (count > note.left / row_size)
        return;
    struct cursor rows = cursor_over(cursor_take(&note, count * row_size), count * row_size);
    while (rows.left && note.left) {
        struct mapping mapping = {.start = cursor_integer(&rows, 8)};
        mapping.end = cursor_integer(&rows, 8);
        mapping.offset = cursor_integer(&rows, 8) * page_size;
        const char *path = cursor_take(&note, strnlen((const char *)note.next, note.left) + 1);
        if (path)
            target_add_mapping(target, mapping, path);
    }
}

void core_notes_read(struct target *target, struct cursor segment, struct core_notes *notes)
{
    for (struct elf_note note; elf_headers_next_note(&segment, &note);) {
        // A thread's other registers follow its status.
        if ((strcmp(note.owner, "LINUX") == 0 || note.type == NT_FPREGSET) &&
            note.type != NT_PRSTATUS && target->threads.count)
            target_take_registers(target, note.type, note.data, vector_end(&target->threads) - 1);
        if (strcmp(note.owner, NOTE_OWNER) == 0 && note.type == NOTE_DESCRIPTION)
            core_description_read(target, note.data);
        if (strcmp(note.owner, NOTE_OWNER) == 0 && note.type == NOTE_REPORT)
            target->core.report = keep(target, note.data);
        if (strcmp(note.owner, "CORE") != 0)
            continue;
        if (note.type == NT_PRSTATUS) {
            read_status(target, note.data);
        } else if (note.type == NOTE_SIGINFO && !notes->has_siginfo) {
            notes->has_siginfo = true;
            read_siginfo(target, note.data);
        } else if (note.type == NT_PRPSINFO) {
            // The kernel writes this after the first thread's status, and gdb before it.
            target->is_debuggers_stop = !target->threads.count;
            read_process_info(target, note.data, notes);
        } else if (note.type == NT_AUXV) {
            read_auxv(target, note.data, notes);
        } else if (note.type == NOTE_FILE) {
            notes->has_files = true;
            read_files(target, note.data);
        }
    }
}

static uint64_t find_auxv_on_stack(struct target *target, const struct core_notes *notes)
{
    uint64_t top = notes->random_bytes & ~7UL;
    for (uint64_t at = top; top && top - at < TARGET_PAGE_SIZE; at -= 8)
        if (target_pointer(target, at) == notes->first_auxv[0] &&
            target_pointer(target, at + 8) == notes->first_auxv[1])
            return at;
    return 0;
}

/** Below the auxiliary vector lie, upwards: argc, argv, NULL, the environment, NULL. */
static void read_initial_stack(struct target *target, uint64_t auxv)
{
    uint64_t terminator = 0;
    for (uint64_t at = auxv - 8, word; (auxv - at) / 8 < MAX_STACK_WORDS; at -= 8) {
        if (!target_read_integer(target, at, 8, &word))
            return;
        if (!word) {
            terminator = at;
        } else if (terminator && word == (terminator - at) / 8 - 1) {
            for (at += 8; at < terminator; at += 8) {
                const char *argument =
                    target_string(target, target_pointer(target, at), MAX_ARGUMENT_SIZE);
                *vector_push(&target->arena, &target->command) = argument ? argument : "";
            }
            break;
        }
    }
    for (uint64_t at = terminator + 8; terminator && at < auxv; at += 8) {
        const char *setting = target_string(target, target_pointer(target, at), MAX_ARGUMENT_SIZE);
        if (setting)
            *vector_push(&target->arena, &target->first_environment) = setting;
    }
    const char *directory = text_setting(&target->first_environment, "PWD");
    target->directory = directory && *directory == '/' ? directory : NULL;
}

void core_notes_finish(struct target *target, const struct core_notes *notes)
{
    uint64_t auxv = find_auxv_on_stack(target, notes);
    if (auxv)
        read_initial_stack(target, auxv);
    if (target->command.count || !notes->short_command)
        return;
    char *rest = arena_strdup(&target->arena, notes->short_command);
    for (char *word; (word = strsep(&rest, " "));)
        if (*word)
            *vector_push(&target->arena, &target->command) = word;
}
