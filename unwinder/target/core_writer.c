#include "unwinder/target/core_writer.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "unwinder/support/text.h"
#include "unwinder/target/core_description.h"
#include "unwinder/target/core_format.h"
#include "unwinder/target/files.h"

struct page {
    uint64_t address;
    const uint8_t *bytes;
};

struct pages {
    struct page *items;
    size_t count, capacity;
};

/** `contents` is emptied. */
static void put_note(struct buffer *out, const char *owner, uint32_t type, struct buffer *contents)
{
    buffer_put_integer(out, strlen(owner) + 1, 4);
    buffer_put_integer(out, contents->size, 4);
    buffer_put_integer(out, type, 4);
    buffer_append(out, owner, strlen(owner) + 1);
    buffer_align(out, 4);
    buffer_append(out, contents->data, contents->size);
    buffer_align(out, 4);
    buffer_truncate(contents, 0);
}

/** A core cannot mark a register as unknown, and a debugger's 0 would pass for its value. */
static const uint64_t unknown_register = 0xdeadbeefdeadbeef;

/** A thread that was not stopped has no set of the kernel's. */
static void put_status(const struct target *target, const struct target_thread *thread,
                       struct buffer *out)
{
    const struct arch *arch = target->arch;
    AUTO_BUFFER struct buffer note = {0};
    buffer_extend(&note, STATUS_REGISTERS + arch->kernel_registers_size + STATUS_TAIL_SIZE);
    buffer_patch_integer(&note, STATUS_SIGNAL, target->signal.number, 2);
    buffer_patch_integer(&note, STATUS_TID, thread->inner_tid, 4);
    if (arch->thread_pointer_set == NT_PRSTATUS)
        buffer_patch_integer(&note, STATUS_REGISTERS + arch->thread_pointer.kernel_offset,
                             thread->pthread, 8);
    for (int i = 0; i < arch->register_count; i++)
        buffer_patch_integer(&note, STATUS_REGISTERS + arch->registers[i].kernel_offset,
                             registers_have(&thread->registers, i) ? thread->registers.value[i]
                                                                   : unknown_register,
                             8);
    vector_each (set, &thread->sets)
        if (set->type == NT_PRSTATUS)
            memcpy(note.data + STATUS_REGISTERS, set->bytes.next,
                   MIN(set->bytes.left, arch->kernel_registers_size));
    put_note(out, "CORE", NT_PRSTATUS, &note);
}

static void put_process(const struct target *target, struct buffer *out)
{
    AUTO_BUFFER struct buffer note = {0};
    AUTO_BUFFER struct buffer command = {0};
    vector_each (word, &target->command)
        buffer_printf(&command, "%s%s", command.size ? " " : "", *word);
    const struct mapping *program = target_mapping(target, target->entry);
    const char *name = program && program->path ? text_basename(program->path) : "";
    buffer_extend(&note, INFO_COMMAND + INFO_COMMAND_SIZE);
    buffer_patch_integer(&note, INFO_FLAGS, target->is_fork ? TARGET_FLAG_FORK : 0, 4);
    buffer_patch_integer(&note, INFO_UID, target->core.uid, 4);
    buffer_patch_integer(&note, INFO_PID, target_inner_pid(target), 4);
    buffer_patch_integer(&note, INFO_PARENT, target->parent, 4);
    memcpy(note.data + INFO_NAME, name, strnlen(name, INFO_NAME_SIZE - 1));
    memcpy(note.data + INFO_COMMAND, buffer_text(&command),
           MIN(command.size, INFO_COMMAND_SIZE - 1));
    put_note(out, "CORE", NT_PRPSINFO, &note);

    const struct fatal_signal *signal = &target->signal;
    buffer_extend(&note, SIGINFO_SIZE);
    buffer_patch_integer(&note, 0, signal->number, 4);
    buffer_patch_integer(&note, SIGINFO_CODE, signal->code, 4);
    buffer_patch_integer(&note, SIGINFO_ADDRESS, signal->address, 8);
    put_note(out, "CORE", NOTE_SIGINFO, &note);

    buffer_append(&note, target->auxv.next, target->auxv.left);
    put_note(out, "CORE", NT_AUXV, &note);
}

/** A debugger reads what the core lacks from these, so a file that may be stale is not named. */
static void put_files(const struct target *target, struct buffer *out)
{
    AUTO_BUFFER struct buffer note = {0};
    AUTO_BUFFER struct buffer paths = {0};
    size_t count = 0;
    buffer_put_integer(&note, 0, 8);
    buffer_put_integer(&note, TARGET_PAGE_SIZE, 8);
    vector_each (mapping, &target->mappings) {
        if (!mapping->path || mapping->is_partly_saved)
            continue;
        buffer_put_integer(&note, mapping->start, 8);
        buffer_put_integer(&note, mapping->end, 8);
        buffer_put_integer(&note, mapping->offset / TARGET_PAGE_SIZE, 8);
        buffer_printf(&paths, "%s%s", mapping->path, mapping->deleted ? " (deleted)" : "");
        buffer_putc(&paths, '\0');
        count++;
    }
    buffer_patch_integer(&note, 0, count, 8);
    buffer_append(&note, paths.data, paths.size);
    put_note(out, "CORE", NOTE_FILE, &note);
}

static void put_notes(struct target *target, struct buffer *out)
{
    AUTO_BUFFER struct buffer note = {0};
    vector_each (thread, &target->threads) {
        put_status(target, thread, out);
        if (thread == target->threads.items) {
            put_process(target, out);
            put_files(target, out);
        }
        vector_each (set, &thread->sets) {
            if (set->type == NT_PRSTATUS)
                continue;
            buffer_append(&note, set->bytes.next, set->bytes.left);
            put_note(out, set->type == NT_FPREGSET ? "CORE" : "LINUX", set->type, &note);
        }
    }
    core_description_write(target, &note);
    put_note(out, NOTE_OWNER, NOTE_DESCRIPTION, &note);
    buffer_append(&note, target->core.report.next, target->core.report.left);
    put_note(out, NOTE_OWNER, NOTE_REPORT, &note);
}

static int compare_pages(const void *left, const void *right)
{
    const struct page *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static bool is_as_in_file(struct target *target, const struct mapping *mapping,
                          const struct page *page)
{
    uint8_t bytes[TARGET_PAGE_SIZE] = {0};
    return mapping->path && !mapping->is_partly_saved && !mapping->deleted &&
           pread(files_find(target, mapping).fd, bytes, sizeof(bytes),
                 (off_t)(mapping->offset + page->address - mapping->start)) > 0 &&
           memcmp(bytes, page->bytes, sizeof(bytes)) == 0;
}

/**
 * A mapping that is as in its file needs only its header, which identifies that. It goes by whole
 * mappings, as a debugger takes all of a read from where the first byte is.
 */
static void choose_pages(struct target *target, struct arena *arena, struct pages *ret)
{
    struct pages all = {0};
    for (size_t i = 0; i < target->kept.pages.capacity; i++) {
        const struct address_entry *entry = &target->kept.pages.entries[i];
        if (entry->value && target_mapping(target, entry->key))
            *vector_push(arena, &all) = (struct page){entry->key, entry->value};
    }
    vector_sort(&all, compare_pages);
    for (size_t first = 0, past; first < all.count; first = past) {
        const struct mapping *mapping = target_mapping(target, all.items[first].address);
        bool differs = false;
        for (past = first; past < all.count && all.items[past].address < mapping->end; past++)
            differs = differs || !is_as_in_file(target, mapping, &all.items[past]);
        for (size_t i = first; i < past; i++)
            if (differs || (!mapping->offset && all.items[i].address == mapping->start))
                *vector_push(arena, ret) = all.items[i];
    }
}

/** Memory that is left out has no segment: one without contents would read as zeros. */
static void put_headers(const struct target *target, const struct pages *pages,
                        const struct buffer *notes, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    VECTOR(Elf64_Phdr) segments = {0};
    *vector_push(&arena, &segments) =
        (Elf64_Phdr){.p_type = PT_NOTE, .p_filesz = notes->size, .p_align = 4};
    vector_each (page, pages) {
        const struct mapping *mapping = target_mapping(target, page->address);
        if (page == pages->items || page->address == mapping->start ||
            page->address != page[-1].address + TARGET_PAGE_SIZE)
            *vector_push(&arena, &segments) =
                (Elf64_Phdr){.p_type = PT_LOAD,
                             .p_flags = (mapping->protection & PROT_READ ? PF_R : 0) |
                                        (mapping->protection & PROT_WRITE ? PF_W : 0) |
                                        (mapping->protection & PROT_EXEC ? PF_X : 0),
                             .p_vaddr = page->address,
                             .p_align = TARGET_PAGE_SIZE};
        Elf64_Phdr *last = vector_end(&segments) - 1;
        last->p_memsz = last->p_filesz += TARGET_PAGE_SIZE;
    }
    // Past what the header's field can count, the first section has the number.
    bool is_many = segments.count >= PN_XNUM;
    Elf64_Shdr section = {.sh_size = 1, .sh_info = segments.count};
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = target->arch->elf_machine,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof(header) + is_many * sizeof(section),
        .e_shoff = is_many * sizeof(header),
        .e_ehsize = sizeof(header),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = MIN(segments.count, PN_XNUM),
        .e_shentsize = is_many * sizeof(section),
        .e_shnum = is_many};
    buffer_append(out, &header, sizeof(header));
    buffer_append(out, &section, is_many * sizeof(section));
    uint64_t offset = out->size + segments.count * sizeof(Elf64_Phdr);
    vector_each (segment, &segments) {
        segment->p_offset = roundup(offset, segment->p_align);
        offset = segment->p_offset + segment->p_filesz;
        buffer_append(out, segment, sizeof(*segment));
    }
    buffer_append(out, notes->data, notes->size);
    buffer_align(out, TARGET_PAGE_SIZE);
}

bool core_writer_write(struct target *target, int fd)
{
    enum { BLOCK_SIZE = 1 << 20 };
    vector_each (thread, &target->threads) {
        struct target_thread found = *thread, *first = target->threads.items;
        if (target->signal.number && found.tid == target->signal.tid) {
            memmove(first + 1, first, (thread - first) * sizeof(*first));
            *first = found;
        }
    }
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer notes = {0};
    AUTO_BUFFER struct buffer out = {0};
    struct pages pages = {0};
    choose_pages(target, &arena, &pages);
    put_notes(target, &notes);
    put_headers(target, &pages, &notes, &out);
    vector_each (page, &pages) {
        if (out.size >= BLOCK_SIZE) {
            if (!buffer_write_fd(&out, fd))
                return false;
            buffer_truncate(&out, 0);
        }
        buffer_append(&out, page->bytes, TARGET_PAGE_SIZE);
    }
    return buffer_write_fd(&out, fd);
}
