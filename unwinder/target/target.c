#include "unwinder/target/target.h"

#include <elf.h>
#include <endian.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "unwinder/arch/processors.h"
#include "unwinder/support/cursor.h"
#include "unwinder/support/quarantine.h"
#include "unwinder/support/text.h"

enum { MAX_WARNINGS = 200, MAX_CACHED_PAGES = 12 * 1024, MAX_KEPT_MIB = 512 };

struct target *target_create(const struct target_ops *ops, void *state,
                             const struct target_paths *paths)
{
    struct target *target = memory_zeroed(sizeof(*target));
    target->ops = ops;
    target->state = state;
    target->arch = processors_host();
    if (paths && paths->exe)
        target->paths.exe = arena_strdup(&target->arena, paths->exe);
    if (paths && paths->sysroot)
        target->paths.sysroot = arena_strdup(&target->arena, paths->sysroot);
    return target;
}

static bool read_nothing(struct target *target, uint64_t address, uint8_t *page)
{
    (void)target, (void)address, (void)page;
    return false;
}

struct target *target_create_empty(void)
{
    static const struct target_ops ops = {.read_page = read_nothing};
    return target_create(&ops, NULL, NULL);
}

bool target_stood_still(struct target *target)
{
    return !target->ops->stood_still || target->ops->stood_still(target);
}

void target_forget(struct target *target)
{
    target->command = target->first_environment = target->environment = (struct strings){0};
    target->threads = (__typeof__(target->threads)){0};
    target->mappings.count = target->warnings.count = target->frames_read = 0;
    target_forget_memory(target);
    target->core.found.count = target->core.search_outcome = 0;
    arena_deinit(&target->kept.arena);
    target->kept.pages = (struct address_map){0};
}

void target_release(struct target *target)
{
    if (target->ops->release)
        target->ops->release(target);
}

void target_destroy(struct target *target)
{
    if (!target)
        return;
    target_release(target);
    if (target->ops->close)
        target->ops->close(target);
    vector_each (file, &target->files)
        memory_close_fd(&file->fd);
    target_forget_memory(target);
    arena_deinit(&target->kept.arena);
    arena_deinit(&target->arena);
    free(target);
}

bool target_count_frame(struct target *target, size_t count)
{
    const size_t always_read = 16;
    if (++target->frames_read <= TARGET_MAX_FRAMES || count < always_read)
        return true;
    target_warn(target, "past %d frames in all, only the innermost %zu of each stack are read",
                TARGET_MAX_FRAMES, always_read);
    return false;
}

bool target_count_thread(struct target *target, size_t count)
{
    if (count >= TARGET_MAX_THREADS)
        target_warn(target, "only the first %d threads are read", TARGET_MAX_THREADS);
    return count < TARGET_MAX_THREADS;
}

bool target_has_enough_warnings(const struct target *target)
{
    return target->warnings.count > MAX_WARNINGS;
}

void target_warn(struct target *target, const char *format, ...)
{
    if (target_has_enough_warnings(target))
        return;
    AUTO_FREE char *text = MEMORY_FORMAT(format);
    vector_each (warning, &target->warnings)
        if (strcmp(*warning, text) == 0)
            return;
    bool is_last = target->warnings.count == MAX_WARNINGS;
    *vector_push(&target->arena, &target->warnings) =
        is_last ? "further warnings are left out" : arena_strdup(&target->arena, text);
}

static struct recent_page *recent_page_for(struct target *target, uint64_t address)
{
    return &target->recent_pages[address / TARGET_PAGE_SIZE % COUNT_OF(target->recent_pages)];
}

static bool read_own_page(struct target *target, uint64_t address, uint8_t *page)
{
    if (!target->ops->read_page(target, address, page))
        return false;
    if (!target->kept.is_on || address_map_get(&target->kept.pages, address))
        return true;
    if (target->kept.pages.count * TARGET_PAGE_SIZE >> 20 < MAX_KEPT_MIB)
        address_map_put(&target->kept.arena, &target->kept.pages, address,
                        arena_copy(&target->kept.arena, page, TARGET_PAGE_SIZE));
    else
        target_warn(target, "the core has only the first %d MiB that were read", MAX_KEPT_MIB);
    return true;
}

void target_keep_pages(struct target *target)
{
    target_forget_memory(target);
    target->kept.is_on = true;
}

void target_keep_range(struct target *target, uint64_t start, uint64_t end)
{
    uint8_t page[TARGET_PAGE_SIZE];
    for (uint64_t at = start - start % TARGET_PAGE_SIZE; at < end && at + sizeof(page);
         at += sizeof(page))
        if (!address_map_get(&target->kept.pages, at))
            read_own_page(target, at, page);
}

/** The page at `address`, from the cache or else in `scratch`; NULL if it cannot be read. */
static const uint8_t *page_at(struct target *target, uint64_t address, uint8_t *scratch)
{
    static uint8_t missing;
    uint8_t *page = address_map_get(&target->pages, address);
    if (!page) {
        const struct target_ops *ops = target->ops;
        quarantine_pause();
        bool found = read_own_page(target, address, scratch) ||
                     (ops->read_file_page && ops->read_file_page(target, address, scratch));
        quarantine_resume();
        if (target->cached_pages == MAX_CACHED_PAGES)
            target_forget_memory(target);
        page = found ? arena_copy(&target->page_arena, scratch, TARGET_PAGE_SIZE) : &missing;
        address_map_put(&target->page_arena, &target->pages, address, page);
        target->cached_pages++;
    }
    page = page == &missing ? NULL : page;
    const struct mapping *mapping =
        !page && target->core.is_small ? target_mapping(target, address) : NULL;
    target->unsaved_reads += mapping && mapping->is_partly_saved;
    *recent_page_for(target, address) = (struct recent_page){address, page};
    return page;
}

void target_forget_memory(struct target *target)
{
    arena_deinit(&target->page_arena);
    target->pages = (struct address_map){0};
    target->cached_pages = 0;
    memset(target->recent_pages, 0, sizeof(target->recent_pages));
}

size_t target_read_some(struct target *target, uint64_t address, void *ret, size_t size)
{
    size_t done = 0;
    while (done < size) {
        uint8_t scratch[TARGET_PAGE_SIZE];
        size_t offset = (address + done) % TARGET_PAGE_SIZE;
        const uint8_t *page = page_at(target, address + done - offset, scratch);
        if (!page)
            break;
        size_t part = MIN(size - done, TARGET_PAGE_SIZE - offset);
        memcpy((char *)ret + done, page + offset, part);
        done += part;
    }
    return done;
}

bool target_read(struct target *target, uint64_t address, void *ret, size_t size)
{
    return target_read_some(target, address, ret, size) == size;
}

bool target_read_integer(struct target *target, uint64_t address, size_t size, uint64_t *ret)
{
    size_t offset = address % TARGET_PAGE_SIZE;
    // Most reads go back and forth between a few pages: an object's, its type's, its code's.
    const struct recent_page *recent = recent_page_for(target, address);
    if (size - 1 < 8 && offset <= TARGET_PAGE_SIZE - 8 && recent->bytes &&
        address - offset == recent->address) {
        memcpy(ret, recent->bytes + offset, 8);
        *ret = le64toh(*ret) & UINT64_MAX >> (64 - 8 * size);
        return true;
    }
    uint8_t bytes[8];
    bool found = size <= sizeof(bytes) && target_read(target, address, bytes, size);
    *ret = found ? cursor_peek(cursor_over(bytes, size), 0, size) : 0;
    return found;
}

uint64_t target_pointer(struct target *target, uint64_t address)
{
    uint64_t value;
    target_read_integer(target, address, 8, &value);
    return value;
}

const char *target_string(struct target *target, uint64_t address, size_t limit)
{
    AUTO_BUFFER struct buffer text = {0};
    while (text.size < limit) {
        char block[64];
        size_t size = target_read_some(target, address + text.size, block, sizeof(block));
        size_t length = strnlen(block, size);
        buffer_append(&text, block, length);
        if (length < size)
            return arena_strdup(&target->arena, buffer_text(&text));
        if (size < sizeof(block))
            break;
    }
    return NULL;
}

void target_add_mapping(struct target *target, struct mapping mapping, const char *path)
{
    static const char deleted[] = " (deleted)";
    if (mapping.start >= mapping.end)
        return;
    if (path[0] == '/') {
        mapping.deleted = text_ends_with(path, deleted);
        size_t length = strlen(path) - (mapping.deleted ? strlen(deleted) : 0);
        mapping.path = arena_copy(&target->arena, path, length);
    }
    *vector_push(&target->arena, &target->mappings) = mapping;
}

static int compare_mappings(const void *left, const void *right)
{
    const struct mapping *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void target_sort_mappings(struct target *target)
{
    vector_sort(&target->mappings, compare_mappings);
}

int target_parse_protection(const char *letters)
{
    return (letters[0] == 'r' ? PROT_READ : 0) | (letters[1] == 'w' ? PROT_WRITE : 0) |
           (letters[2] == 'x' ? PROT_EXEC : 0);
}

static int compare_to_mapping(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = item;
    return (address >= mapping->end) - (address < mapping->start);
}

const struct mapping *target_mapping(const struct target *target, uint64_t address)
{
    if (!target->mappings.count)
        return NULL;
    return bsearch(&address, target->mappings.items, target->mappings.count, sizeof(struct mapping),
                   compare_to_mapping);
}

int target_inner_pid(const struct target *target)
{
    vector_each (thread, &target->threads)
        if (thread->tid == target->pid)
            return thread->inner_tid;
    return target->pid;
}

void target_note_auxv(struct target *target, uint64_t type, uint64_t value)
{
    if (type == AT_ENTRY)
        target->entry = value;
    else if (type == AT_SYSINFO_EHDR)
        target->vdso = value;
}

bool target_signal_dumps_core(int number)
{
    static const int numbers[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                  SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i] == number)
            return true;
    return false;
}

void target_note_signal(struct target *target, int tid, int number, int code, uint64_t detail)
{
    bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
    // A signal that a process sent has no address, nor has a protection fault (SI_KERNEL).
    target->signal = (struct fatal_signal){
        .number = number,
        .tid = tid,
        .code = code,
        .sender = code == SI_USER || code == SI_TKILL || code == SI_QUEUE ? (int)detail : 0,
        .has_address = is_fault && code > 0 && code != SI_KERNEL,
        .address = detail};
    if (target->signal.sender == target_inner_pid(target))
        target->signal.sender = target->pid;
}

uint64_t target_strip_signature(const struct target *target, uint64_t address)
{
    if (!target->arch->signs_returns)
        return address;
    // A signature takes the bits that no address needs, and the main stack is at the top.
    uint64_t highest = target->mappings.count ? vector_end(&target->mappings)[-1].end - 1 : 0;
    int bits = highest >> 32 ? 64 - __builtin_clzl(highest) : target->arch->address_bits;
    return bits < 64 ? address & ((UINT64_C(1) << bits) - 1) : address;
}

void target_unpack_registers(const struct target *target, uint32_t type, struct cursor set,
                             struct target_thread *thread)
{
    const struct arch *arch = target->arch;
    if (type == NT_PRSTATUS) {
        arch_unpack_registers(arch, set, &thread->registers);
        thread->system_call = arch_unpack_system_call(arch, set);
    }
    if (type == arch->thread_pointer_set)
        thread->thread_pointer = cursor_peek(set, arch->thread_pointer.kernel_offset, 8);
}

void target_take_registers(struct target *target, uint32_t type, struct cursor set,
                           struct target_thread *thread)
{
    target_unpack_registers(target, type, set, thread);
    if (set.left <= ARCH_MAX_RECORD_SIZE &&
        (type == NT_PRSTATUS || type == NT_FPREGSET || type == TARGET_SIGNATURE_MASK_SET ||
         type == target->arch->thread_pointer_set))
        *vector_push(&target->arena, &thread->sets) = (struct register_set){
            type, cursor_over(arena_copy(&target->arena, set.next, set.left), set.left)};
}

bool target_has_code(struct target *target, uint64_t address, struct arch_code code)
{
    uint8_t found[INSTRUCTION_MAX_SIZE];
    return code.size && target_read(target, address, found, code.size) &&
           memcmp(found, code.bytes, code.size) == 0;
}

/** The record's size differs from one glibc to the next, so it is known by the thread's id. */
static uint64_t find_pthread(struct target *target, const struct target_thread *thread)
{
    enum { LEAST_SIZE = 0x600, MOST_SIZE = 0x1000, ALIGNMENT = 16 };
    const struct arch *arch = target->arch;
    if (!arch->pthread_is_below_thread_pointer)
        return thread->thread_pointer;
    uint64_t tid;
    for (uint64_t size = MOST_SIZE; thread->thread_pointer && size >= LEAST_SIZE;
         size -= ALIGNMENT) {
        uint64_t record = thread->thread_pointer - size, place = record + arch->pthread_tid_offset;
        // The head of its list of robust mutexes follows, with their constant offset.
        if (target_read_integer(target, place, 4, &tid) && tid == (uint64_t)thread->inner_tid &&
            (int64_t)target_pointer(target, place + 24) == -32)
            return record;
    }
    return 0;
}

void target_complete_thread(struct target *target, struct target_thread *thread)
{
    const struct arch *arch = target->arch;
    const struct registers *registers = &thread->registers;
    if (!thread->pthread)
        thread->pthread = find_pthread(target, thread);
    if (!arch->system_call.name && registers_have(registers, arch->system_call_number_register) &&
        target_has_code(target, registers->value[REGISTER_PC], arch->system_call_code))
        thread->system_call = (int)registers->value[arch->system_call_number_register];
}
