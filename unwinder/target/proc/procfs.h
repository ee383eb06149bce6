/** Reading /proc. */
#pragma once

#include <dirent.h>
#include <limits.h>

#include "unwinder/target/target.h"

struct numbers {
    int *items;
    size_t count, capacity;
};

struct procfs_stat {
    char state;
    int parent, group;
    unsigned flags;
    long threads;
    int status; // of a zombie, as wait() will give it
    long page_faults, mapped_size;
};

/** A walk over the pids, tids or descriptors that a folder of /proc lists. */
struct procfs_entry {
    DIR *folder; // NULL, with errno set, if it cannot be read
    int number;
    const char *name;
};

struct procfs_entry procfs_open(const char *format, ...) PRINTF_LIKE(1);
bool procfs_next(struct procfs_entry *entry);
void procfs_close(struct procfs_entry *entry);
#define AUTO_PROCFS __attribute__((cleanup(procfs_close))) struct procfs_entry

/** The other arguments make the folder's path, as for printf(). */
#define procfs_each(entry, ...)                                                                    \
    for (AUTO_PROCFS entry = procfs_open(__VA_ARGS__); procfs_next(&(entry));)

/** Where the entry, a descriptor, leads. Returns what readlink() does, and adds a NUL. */
ssize_t procfs_entry_link(const struct procfs_entry *entry, char ret[PATH_MAX]);
/** `*ret` is zero if the process is gone. */
bool procfs_read_stat(int pid, struct procfs_stat *ret);
/**
 * One of a thread's ids as its own pid namespace has it. `key` is "NSpid" or "NSpgid". A kernel
 * that does not say gives `outer`.
 */
int procfs_inner_id(int tid, const char *key, int outer);

/** The pid that we see for a process that the target knows by `inner`; 0 if it is not found. */
int procfs_outer_pid(struct target *target, int inner);

/** What tests put before /proc, /sys and /dev, to stand for another machine's; usually "". */
const char *procfs_system_root(void);

/** Append /proc/PID/NAME to `ret`. */
bool procfs_read(int pid, const char *name, struct buffer *ret);
/** The value after "KEY:" in the text of a status file, up to the end of the text; or "". */
const char *procfs_status_field(const struct buffer *status, const char *key);
/** A set of signals in a status file, such as "SigCgt". Bit 0 is signal 1. */
uint64_t procfs_signals(const struct buffer *status, const char *set);
bool procfs_has_signal(const struct buffer *status, const char *set, int number);

/** Whether, by a status file, the signal would do nothing. */
bool procfs_ignores_signal(const struct buffer *status, int number);

/** As procfs_has_signal(), for the status of a thread as it is now. */
bool procfs_lists_signal(int tid, const char *set, int number);

/** The number after "KEY:" in /proc/PID/status, or -1. */
long procfs_status_number(int pid, const char *key);
/** The name of a process or thread, in `arena`; NULL if it is gone. */
const char *procfs_name(struct arena *arena, int pid);
/** Whether it has a name that fits one of the patterns of text_matches_any(). */
bool procfs_is_named(long pid, const char *patterns);
/** The target of the link /proc/PID/NAME, in `arena`, or NULL. */
const char *procfs_link(struct arena *arena, int pid, const char *name);
/** The letter of a thread's state; 'X' if it is gone. */
int procfs_state(int tid);
/** The nanoseconds for which a thread has run. */
uint64_t procfs_time_used(int tid);
/** Append the strings of a file in which each ends with a NUL. */
void procfs_read_strings(struct arena *arena, const char *path, struct strings *ret);

/** The text of a maps file, which is changed. It may be NULL. */
void procfs_parse_mappings(struct target *target, char *text);

/** Add the mappings that thread `tid` sees. */
void procfs_read_mappings(struct target *target, int tid);

/** Fill in the command, environment, directory and auxiliary vector. Returns the process's stat. */
struct procfs_stat procfs_describe(struct target *target, int tid);
/** Why ptrace on `pid` failed with `code`, and the way out. `tracer` is 0 if it has none. */
struct error *procfs_explain_refusal(int pid, int code, int tracer);

/** Add the processes that the thread has started. */
void procfs_children(struct arena *arena, int tid, struct numbers *ret);
