#include "unwinder/target/core.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unwinder/arch/processors.h"
#include "unwinder/support/text.h"
#include "unwinder/target/core_libraries.h"
#include "unwinder/target/core_notes.h"
#include "unwinder/target/decompress.h"
#include "unwinder/target/elf_headers.h"
#include "unwinder/target/files.h"

enum { MAX_SEGMENTS = 4 << 20, MAX_NOTES_SIZE = 512 << 20 };

struct core {
    int fd;
    uint64_t size;
    VECTOR(struct elf_segment) segments; // the loadable ones, in address order
};

static int compare_segments(const void *left, const void *right)
{
    const struct elf_segment *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static int compare_to_segment(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct elf_segment *segment = item;
    return address < segment->address ? -1 : address - segment->address >= segment->memory_size;
}

static const struct elf_segment *segment_at(const struct core *core, uint64_t address)
{
    if (!core->segments.count)
        return NULL;
    return bsearch(&address, core->segments.items, core->segments.count, sizeof(struct elf_segment),
                   compare_to_segment);
}

/** The segment that the dump's writer put this page in, even if the file was cut before it. */
static const struct elf_segment *dumped_segment(const struct core *core, uint64_t address)
{
    const struct elf_segment *segment = segment_at(core, address);
    return segment && address - segment->address < segment->file_size ? segment : NULL;
}

static bool core_read_page(struct target *target, uint64_t address, uint8_t *page)
{
    const struct core *core = target->state;
    const struct elf_segment *segment = dumped_segment(core, address);
    return segment &&
           pread(core->fd, page, TARGET_PAGE_SIZE,
                 (off_t)(segment->offset + address - segment->address)) == TARGET_PAGE_SIZE;
}

static bool core_read_file_page(struct target *target, uint64_t address, uint8_t *page)
{
    const struct mapping *mapping = target_mapping(target, address);
    if (!mapping || !mapping->path || mapping->is_partly_saved)
        return false;
    // A page that was dumped and then cut off had been changed, unless it only holds the headers.
    uint64_t offset = mapping->offset + address - mapping->start;
    if (offset && dumped_segment(target->state, address))
        return false;
    int fd = files_find(target, mapping).fd;
    memset(page, 0, TARGET_PAGE_SIZE);
    return fd >= 0 && pread(fd, page, TARGET_PAGE_SIZE, (off_t)offset) > 0;
}

static void core_close(struct target *target)
{
    struct core *core = target->state;
    close(core->fd);
    free(core);
}

/** Append as much of a range as the file has. */
static struct cursor read_range(const struct core *core, uint64_t offset, uint64_t size,
                                struct buffer *storage)
{
    size = offset < core->size ? MIN(size, core->size - offset) : 0;
    ssize_t got = pread(core->fd, buffer_extend(storage, size), size, (off_t)offset);
    return cursor_over(storage->data, MAX(got, 0));
}

static uint64_t count_segments(const struct core *core, struct cursor head)
{
    uint64_t count = cursor_peek(head, offsetof(Elf64_Ehdr, e_phnum), 2);
    if (count != PN_XNUM)
        return count;
    AUTO_BUFFER struct buffer storage = {0};
    struct cursor section = read_range(core, cursor_peek(head, offsetof(Elf64_Ehdr, e_shoff), 8),
                                       sizeof(Elf64_Shdr), &storage);
    count = cursor_peek(section, offsetof(Elf64_Shdr, sh_info), 4);
    if (!count) {
        // An extended count of program headers is at the file's end, and is cut off first. The
        // notes follow the table.
        uint64_t table = cursor_peek(head, offsetof(Elf64_Ehdr, e_phoff), 8);
        AUTO_BUFFER struct buffer first_storage = {0};
        struct cursor first = read_range(core, table, sizeof(Elf64_Phdr), &first_storage);
        count =
            (cursor_peek(first, offsetof(Elf64_Phdr, p_offset), 8) - table) / sizeof(Elf64_Phdr);
    }
    return MIN(count, MAX_SEGMENTS);
}

/** The notes name the mapped files; the segments give their protection, and all other mappings. */
static void complete_mappings(struct target *target)
{
    struct core *core = target->state;
    target_sort_mappings(target);
    vector_each (mapping, &target->mappings) {
        const struct elf_segment *segment = segment_at(core, mapping->start);
        mapping->protection = segment ? segment->protection : PROT_READ | PROT_EXEC;
    }
    struct target files = {.mappings = target->mappings};
    vector_each (segment, &core->segments)
        if (!target_mapping(&files, segment->address))
            target_add_mapping(target,
                               (struct mapping){.start = segment->address,
                                                .end = segment->address + segment->memory_size,
                                                .protection = segment->protection},
                               "");
    target_sort_mappings(target);
}

/** Some tools write wrong protections in a core. The entry must be code, the stack writable. */
static void distrust_wrong_protections(struct target *target, const struct core_notes *notes)
{
    struct core *core = target->state;
    const struct elf_segment *code = segment_at(core, target->entry),
                             *stack = segment_at(core, notes->random_bytes);
    if ((!code || code->protection == (PROT_READ | PROT_EXEC)) &&
        (!stack || (stack->protection & PROT_READ && stack->protection & PROT_WRITE)))
        return;
    vector_each (segment, &core->segments)
        segment->protection = PROT_READ | PROT_WRITE | PROT_EXEC;
}

/** Without its header in the core, nothing of a missing library is known but its name. */
static void warn_of_missing_files(struct target *target)
{
    const struct mapping *program = target_mapping(target, target->entry);
    vector_each (mapping, &target->mappings) {
        const struct mapping *next =
            mapping + 1 < vector_end(&target->mappings) ? mapping + 1 : NULL;
        // A file of data is mapped in one piece.
        if (!mapping->path || mapping->offset || !next || !next->path || !next->offset ||
            strcmp(mapping->path, next->path) != 0 || dumped_segment(target->state, mapping->start))
            continue;
        bool is_program = program && program->path && strcmp(program->path, mapping->path) == 0;
        if (!is_program && !strstr(text_basename(mapping->path), ".so"))
            continue;
        struct mapped_file file = files_find(target, mapping);
        if (file.fd < 0)
            target_warn(target, "%s", files_explain_unusable(target, &file));
    }
}

static void read_contents(struct target *target, struct cursor head)
{
    struct core *core = target->state;
    uint64_t table_offset = cursor_peek(head, offsetof(Elf64_Ehdr, e_phoff), 8);
    uint64_t table_size = count_segments(core, head) * sizeof(Elf64_Phdr);
    uint64_t full_size = table_offset + table_size, notes_left = MAX_NOTES_SIZE;
    AUTO_BUFFER struct buffer table_storage = {0};
    struct cursor table = read_range(core, table_offset, table_size, &table_storage);
    struct core_notes notes = {0};
    for (struct elf_segment segment; elf_headers_next_segment(&table, &segment);) {
        if (segment.file_size)
            full_size = MAX(full_size, segment.offset + segment.file_size);
        if (segment.type == PT_LOAD && segment.memory_size) {
            *vector_push(&target->arena, &core->segments) = segment;
        } else if (segment.type == PT_NOTE) {
            AUTO_BUFFER struct buffer storage = {0};
            struct cursor bytes =
                read_range(core, segment.offset, MIN(segment.file_size, notes_left), &storage);
            notes_left -= bytes.left;
            core_notes_read(target, bytes, &notes);
        }
    }
    if (full_size > core->size)
        target_warn(target,
                    "the core is truncated, at %" PRIu64 " of %" PRIu64 " bytes: the memory past "
                    "that is missing%s",
                    core->size, full_size,
                    target->core.is_small ? ""
                                          : "; `ulimit -c unlimited` keeps the next one whole");
    vector_sort(&core->segments, compare_segments);
    if (target->core.is_small)
        return;
    distrust_wrong_protections(target, &notes);
    complete_mappings(target);
    core_notes_finish(target, &notes);
    if (!notes.has_files)
        core_libraries_name_mappings(target, &notes);
    warn_of_missing_files(target);
    vector_each (warning, &target->warnings)
        *vector_push(&target->arena, &target->core.flaws) = *warning;
}

struct strings core_list_missing_files(struct target *target)
{
    struct strings ret = {0};
    vector_each (mapping, &target->mappings) {
        uint8_t head[TARGET_PAGE_SIZE];
        if (!mapping->path || mapping->offset || mapping->is_partly_saved ||
            !core_read_page(target, mapping->start, head) || memcmp(head, ELFMAG, SELFMAG) != 0)
            continue;
        struct mapped_file file = files_find(target, mapping);
        if (file.fd < 0)
            *vector_push(&target->arena, &ret) = arena_printf(
                &target->arena, "%s%s", file.path, file.differs ? " (another build is here)" : "");
    }
    return ret;
}

bool core_is_core(int fd)
{
    uint8_t head[sizeof(Elf64_Ehdr)];
    return pread(fd, head, sizeof(head), 0) == sizeof(head) && memcmp(head, ELFMAG, SELFMAG) == 0 &&
           cursor_peek(cursor_over(head, sizeof(head)), offsetof(Elf64_Ehdr, e_type), 2) == ET_CORE;
}

static struct error *not_a_core(const char *path, const char *what)
{
    return error_advise(error_create("%s is not a core file: it is %s", path, what),
                        "give a pid, a core, a file of `dump --json`, or a folder of those; "
                        "`merge` reads reports from a pipe or a log");
}

static struct error *foreign_core(const char *path)
{
    AUTO_BUFFER struct buffer titles = {0};
    for (const struct arch *const *arch = processors; *arch; arch++)
        buffer_printf(&titles, "%s%s", titles.size ? " or " : "", (*arch)->title);
    return error_advise(error_create("%s is not the core of an %s process", path, titles.data),
                        "open it in a debugger for its own processor");
}

static struct error *load(struct target *target, const char *path)
{
    struct core *core = target->state;
    struct stat status;
    if (fstat(core->fd, &status) != 0 ||
        !(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return not_a_core(path, S_ISDIR(status.st_mode) ? "a folder with no core or report in it"
                                                        : "not a regular file or a pipe");
    target->core.time = status.st_mtim;
    bool damaged = false;
    struct error *error = decompress_core(path, &core->fd, &damaged);
    if (error)
        return error;
    if (damaged)
        target_warn(target, "the compressed data of %s is damaged or truncated", path);
    core->size = lseek(core->fd, 0, SEEK_END);

    AUTO_BUFFER struct buffer storage = {0};
    struct cursor head = read_range(core, 0, sizeof(Elf64_Ehdr), &storage);
    if (!head.left)
        return not_a_core(path, "empty");
    if (!core_is_core(core->fd))
        return not_a_core(path, elf_headers_arch(head) ? "a program or a library"
                                                       : "some other kind of file");
    if (!elf_headers_arch(head))
        return foreign_core(path);
    target->arch = elf_headers_arch(head);
    read_contents(target, head);
    if (!target->threads.count && !core->segments.count)
        return error_advise(error_create("%s is truncated before its threads and memory", path),
                            "`ulimit -c unlimited` before the next run, and check the disk space");
    target->signal_is_unknown = !target->threads.count;
    if (!target->threads.count)
        target_warn(target, "the core has no registers, so native frames are missing");
    return NULL;
}

struct error *core_open(const char *path, const struct target_paths *paths, struct target **ret)
{
    static const struct target_ops ops = {
        .read_page = core_read_page, .read_file_page = core_read_file_page, .close = core_close};
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_advise(error_create("cannot open %s: %s", path, strerror(errno)),
                            "give a pid, or the path of a core file that you may read");
    struct core *core = memory_zeroed(sizeof(*core));
    core->fd = fd;
    struct target *target = target_create(&ops, core, paths);
    struct error *error = load(target, is_stdin ? "the standard input" : path);
    if (error)
        target_destroy(target);
    else
        *ret = target;
    return error;
}
