/** What is being debugged: memory, threads and mappings. Nothing here writes to it. */
#pragma once

#include <time.h>

#include "unwinder/arch/arch.h"
#include "unwinder/support/address_map.h"
#include "unwinder/support/buffer.h"
#include "unwinder/support/error.h"
#include "unwinder/support/fatal_signal.h"

/** Among the kernel's flags for a process, PF_FORKNOEXEC. */
enum { TARGET_FLAG_FORK = 0x40 };

/** The note of the bits that a signed return address uses, which old C libraries do not name. */
enum { TARGET_SIGNATURE_MASK_SET = 0x406 };

enum { TARGET_PAGE_SIZE = 4096, TARGET_MAX_THREADS = 100000, TARGET_MAX_FRAMES = 2000000 };

struct mapping {
    uint64_t start, end, offset;
    const char *path; // NULL for anonymous memory
    bool deleted;
    bool is_shared;       // false where the source does not say
    uint64_t inode;       // 0 where the source does not say
    int protection;       // PROT_*; all of them where the source does not say
    bool is_partly_saved; // in a small core: a page that it lacks is in no file either
};

/** One of the kernel's sets of a thread's registers. `type` is as for a note in a core. */
struct register_set {
    uint32_t type;
    struct cursor bytes;
};

struct found_object {
    uint64_t interpreter, object;
};

struct mapped_file {
    uint64_t base;    // where its first page is mapped
    const char *path; // as the target knows it
    int fd;           // -1 if it is missing or differs
    bool differs;
};

struct target_thread {
    int tid;       // 0 if unknown
    int inner_tid; // in the target's own pid namespace
    const char *name;
    struct registers registers; // none known if the thread could not be stopped
    uint64_t thread_pointer;
    uint64_t pthread;        // its pthread_t; 0 if unknown, and until target_complete_thread()
    int system_call;         // the number of the one that it is in, or ARCH_NO_SYSTEM_CALL
    bool is_uninterruptible; // known only for a live process
    VECTOR(struct register_set) sets; // for a small core
};

/** Where to look for the target's files. Either may be NULL. */
struct target_paths {
    const char *exe;
    const char *sysroot;
};

struct target;

struct target_ops {
    /** Read a page that the target itself holds. */
    bool (*read_page)(struct target *target, uint64_t address, uint8_t *page);
    /** Optional: read a page that the target does not hold from the file behind it. */
    bool (*read_file_page)(struct target *target, uint64_t address, uint8_t *page);
    /** Optional: see target_stood_still(). */
    bool (*stood_still)(struct target *target);
    /** Optional: let the target run on. */
    void (*release)(struct target *target);
    void (*close)(struct target *target);
};

struct target {
    const struct target_ops *ops;
    void *state;        // the ops' own
    struct arena arena; // owns its description, and what is of use only while it stands still

    const struct arch *arch; // the host's, unless what describes the target says otherwise
    int pid, parent;
    bool is_local_process; // /proc/PID describes it
    bool is_stopped;       // by a signal such as SIGSTOP, before we came
    bool is_fork;          // it is known not to have called exec() since fork() made it
    struct strings command;
    struct strings first_environment; // where it was at the start, which may have been overwritten
    struct strings environment;       // empty until environment_read()
    const char *directory;            // the working directory, or NULL
    struct cursor auxv;
    uint64_t entry, vdso; // from the auxiliary vector
    VECTOR(struct target_thread) threads;
    VECTOR(struct mapping) mappings; // in address order
    struct target_paths paths;
    struct {
        struct timespec time; // when its file was written; 0 if the target is no core
        uint32_t uid;         // of the process
        struct strings flaws; // the warnings from opening it or, if it is small, its original
        // Of a small core.
        bool is_small;
        int64_t started;                   // as source_files_cutoff() gave it for the process
        struct cursor report;              // of the process, as JSON, compressed by zlib
        VECTOR(struct found_object) found; // see unwinder/cpython/heap.c
        unsigned search_outcome;
    } core;

    struct fatal_signal signal; // the one that ended it
    bool is_debuggers_stop;     // a SIGTRAP may then be the debugger's own
    bool signal_is_unknown;     // there may have been one
    VECTOR(const char *) warnings;
    void (*progress)(void); // says that long work is going on; may be NULL
    size_t frames_read;

    struct arena page_arena;
    struct address_map pages;
    size_t cached_pages;
    struct recent_page {
        uint64_t address;
        const uint8_t *bytes; // NULL for a free entry
    } recent_pages[256];      // by the low bits of a page's number
    VECTOR(struct mapped_file) files;

    /** A long reading of a live target may be given up, and done again on a copy of its memory. */
    struct {
        int64_t since; // when the reading began to need nothing but memory; 0 while it needs more
        bool is_forbidden; // as its threads' sleeps are being counted, to which a second stop adds
        bool has_failed_reads; // by giving up, so what was learnt since is wrong
    } copying;

    size_t unsaved_reads; // of memory that a small core has left out
    struct {
        bool is_on;
        struct arena arena;
        struct address_map pages;
    } kept; // see target_keep_pages()
};

struct target *target_create(const struct target_ops *ops, void *state,
                             const struct target_paths *paths);
/** A target with no memory and no threads. */
struct target *target_create_empty(void);

/**
 * Whether what has been read is of one instant. If not, the target has been described anew, and is
 * to be read again. After a few tries it warns, and says yes.
 */
bool target_stood_still(struct target *target);
/** Drop the target's description, its warnings and its cached pages. */
void target_forget(struct target *target);

/** Let a live target run on. Memory that is read later may be changing. */
void target_release(struct target *target);
void target_destroy(struct target *target);

/** Record what could not be read. Repeats are dropped. */
void target_warn(struct target *target, const char *format, ...) PRINTF_LIKE(2);

/** Count a frame that follows `count` others in its stack. Fails, with a warning, past the limit.
 */
bool target_count_frame(struct target *target, size_t count);

/** Fails, with a warning, if there are already `count` threads and that is the limit. */
bool target_count_thread(struct target *target, size_t count);

bool target_has_enough_warnings(const struct target *target);

/** Drop the cached pages, for a target that may have run. */
void target_forget_memory(struct target *target);

/** From now on, keep a copy of each of the target's own pages as it is first read. */
void target_keep_pages(struct target *target);
/** Keep the pages of a range, as far as they can be read. */
void target_keep_range(struct target *target, uint64_t start, uint64_t end);

bool target_read(struct target *target, uint64_t address, void *ret, size_t size);
/** Read as much as there is, and return its size. */
size_t target_read_some(struct target *target, uint64_t address, void *ret, size_t size);
bool target_read_integer(struct target *target, uint64_t address, size_t size, uint64_t *ret);
/** The 8 bytes at `address`, or 0 if they cannot be read. */
uint64_t target_pointer(struct target *target, uint64_t address);
/** A C string of under `limit` bytes, in the arena, or NULL. */
const char *target_string(struct target *target, uint64_t address, size_t limit);

/** Add a mapping. `path` is spelt as the kernel does: empty, or with " (deleted)" after it. */
void target_add_mapping(struct target *target, struct mapping mapping, const char *path);
void target_sort_mappings(struct target *target);
/** Parse "rwxp". */
int target_parse_protection(const char *letters);
/** NULL if `address` is not mapped. */
const struct mapping *target_mapping(const struct target *target, uint64_t address);
/** A return address without its signature. */
uint64_t target_strip_signature(const struct target *target, uint64_t address);
/** Take what one of the kernel's register sets has. `type` is as for a note in a core. */
void target_unpack_registers(const struct target *target, uint32_t type, struct cursor set,
                             struct target_thread *thread);
/** The same, and keep the set if a small core would have it. */
void target_take_registers(struct target *target, uint32_t type, struct cursor set,
                           struct target_thread *thread);
/** Work out what a thread's registers imply, once memory can be read. */
void target_complete_thread(struct target *target, struct target_thread *thread);
bool target_has_code(struct target *target, uint64_t address, struct arch_code code);
/** The pid that the process knows itself by, in its own namespace. */
int target_inner_pid(const struct target *target);
/** Take what is needed from one entry of the auxiliary vector. */
void target_note_auxv(struct target *target, uint64_t type, uint64_t value);
/** Whether the signal's default action is to write a core. Each of those is a fault. */
bool target_signal_dumps_core(int number);
/** `detail` is the first word of the siginfo's union: an address, or the sender. */
void target_note_signal(struct target *target, int tid, int number, int code, uint64_t detail);
