#include "unwinder/waits/python_waits.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/image/instructions.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"
#include "unwinder/waits/future_waits.h"
#include "unwinder/waits/native_waits.h"

enum { MAX_STREAM_SIZE = 256 };

/** In an RLock, a buffered stream and the import lock, the owner's ident follows the lock proper.
 */
enum { OWNER_AFTER_LOCK = 8, MAX_LOCKING_FRAMES = 12, MAX_LIBRARY_FRAMES = 6, PARKED_ADDRESS = -8 };

static void set_holder(const struct capture *capture, struct wait_record *wait, uint64_t ident)
{
    vector_each (thread, &capture->threads)
        if (ident && !thread->is_stray &&
            (thread->os.pthread == ident || (thread->state && thread->state->ident == ident)))
            wait->holder = &thread->stack;
    wait->holder_is_gone = ident && ident != UINT64_MAX && !wait->holder;
    wait->lost_owner = wait->holder_is_gone ? ident : 0;
}

static uint64_t ident_in(struct cpython *py, uint64_t object, const char *name,
                         const char *old_name)
{
    int64_t ident;
    return object_integer(py, dict_attribute(py, object, cpython_since(py, 3, 0) ? name : old_name),
                          &ident)
               ? ident
               : 0;
}

/** What a lock is known by: the futex itself or, from 3.13, the byte that the thread is parked on.
 */
struct lock_key {
    uint64_t futex, parked;
};

static bool is_lock_at(struct cpython *py, uint64_t place, const struct lock_key *key)
{
    uint64_t lock = target_pointer(py->target, place);
    if (key->parked)
        return place == key->parked || lock == key->parked;
    return lock == key->futex;
}

static enum wait_kind kind_of_lock(struct cpython *py, uint64_t object)
{
    const struct object_type *type =
        object_base_named(py, object_type_of(py, object), "_thread.lock thread.lock _thread.RLock");
    return !type ? WAIT_NONE : text_ends_with(type->name, "RLock") ? WAIT_RLOCK : WAIT_LOCK;
}

/** `_io` may be a library of its own. */
static bool is_interpreters(const struct cpython *py, const struct module *module)
{
    return module == py->module || text_starts_with(module_name(module), "_io.");
}

/** Where a Lock or an RLock has the lock, if `object` is one and that is the lock; else 0. */
static uint64_t place_in_lock(struct cpython *py, uint64_t object, const struct lock_key *key)
{
    uint64_t place = object + py->at.object_sizeof;
    return is_lock_at(py, place, key) && kind_of_lock(py, object) ? place : 0;
}

/** The same for a buffered stream, whose fields differ from version to version. */
static uint64_t place_in_stream(struct cpython *py, uint64_t object, const struct lock_key *key)
{
    const struct object_type *type = object_type_of(py, object);
    for (int depth = 0; type && !text_starts_with(type->name, "_io.Buffered"); depth++)
        type = depth < TYPE_MAX_BASES
                   ? object_type_at(py, cpython_field(py, type->address, py->at.type_base))
                   : NULL;
    uint64_t size = type ? cpython_field(py, type->address, py->at.type_basicsize) : 0;
    for (uint64_t at = py->at.object_sizeof; at < MIN(size, MAX_STREAM_SIZE); at += 8)
        if (is_lock_at(py, object + at, key))
            return object + at;
    return 0;
}

typedef uint64_t lock_finder(struct cpython *py, uint64_t object, const struct lock_key *key);

/** The object with the lock, among the words of the innermost frames of the interpreter; or 0. */
static uint64_t find_object(struct cpython *py, const struct thread *thread,
                            const struct lock_key *key, lock_finder *place_in)
{
    uint64_t word;
    for (size_t i = 0;
         i < thread->native.frames.count && i < MAX_LOCKING_FRAMES && i <= thread->hosts[0]; i++) {
        const struct native_frame *frame = &thread->native.frames.items[i];
        for (size_t at = 0;
             is_interpreters(py, frame->module) && stack_next_word(py->target, frame, &at, &word);)
            if (word % 8 == 0 && target_mapping(py->target, word) && place_in(py, word, key))
                return word;
    }
    return 0;
}

static bool read_lock(struct capture *capture, struct thread *thread, const struct lock_key *key)
{
    struct cpython *py = &capture->python;
    uint64_t lock = key->parked && kind_of_lock(py, key->parked - py->at.object_sizeof)
                        ? key->parked - py->at.object_sizeof
                        : find_object(py, thread, key, place_in_lock);
    if (!lock)
        return false;
    thread->stack.wait = (struct wait_record){.kind = kind_of_lock(py, lock), .object = lock};
    if (thread->stack.wait.kind == WAIT_RLOCK)
        set_holder(capture, &thread->stack.wait, object_word(py, lock, OWNER_AFTER_LOCK));
    return true;
}

static void read_stream_lock(struct capture *capture, struct thread *thread,
                             const struct lock_key *key)
{
    struct cpython *py = &capture->python;
    uint64_t stream = find_object(py, thread, key, place_in_stream);
    if (!stream)
        return;
    uint64_t raw = object_word(py, stream, 0);
    thread->stack.wait =
        (struct wait_record){.kind = WAIT_MUTEX,
                             .object = stream,
                             .type = "stream",
                             .name = object_text(py, dict_attribute(py, raw, "name"))};
    set_holder(capture, &thread->stack.wait,
               target_pointer(py->target, place_in_stream(py, stream, key) + OWNER_AFTER_LOCK));
}

/** A stripped interpreter has no names for the lock and its owner, but this function uses both. */
static void decode_import_lock(const struct capture *capture, uint64_t futex, uint64_t *lock,
                               uint64_t *owner)
{
    const uint64_t max_size = 1024;
    struct symbol function;
    struct instruction decoded;
    if (!symbols_find_exported(capture->python.module, "_PyImport_AcquireLock", &function))
        return;
    for (uint64_t at = 0; at < MIN(function.size, max_size) &&
                          instructions_decode(capture->target, function.address + at, &decoded);
         at += decoded.size) {
        struct wait_record held = {0};
        uint64_t value = target_pointer(capture->target, decoded.global);
        set_holder(capture, &held, value);
        *lock = value == futex ? decoded.global : *lock;
        *owner = held.holder ? decoded.global : *owner;
    }
}

static bool read_global_import_lock(struct capture *capture, struct thread *thread,
                                    const struct lock_key *key)
{
    struct cpython *py = &capture->python;
    struct symbol lock = {0}, owner = {0};
    if (cpython_since(py, 3, 12)) {
        lock.address = thread->state->interpreter + py->at.interp_modules + py->at.imports_lock;
        owner.address = lock.address + OWNER_AFTER_LOCK;
    } else if (symbols_find(py->module, "import_lock", &lock)) {
        symbols_find(py->module, "import_lock_thread", &owner);
    } else {
        decode_import_lock(capture, key->futex, &lock.address, &owner.address);
    }
    if (!lock.address || !is_lock_at(py, lock.address, key))
        return false;
    thread->stack.wait = (struct wait_record){.kind = WAIT_IMPORT, .object = lock.address};
    set_holder(capture, &thread->stack.wait, target_pointer(py->target, owner.address));
    return true;
}

static bool is_waiting_call(const struct python_frame *frame)
{
    return frames_is_in(
        frame, "threading.py queue.py Queue.py _base.py",
        "wait _wait wait_for _wait_for_tstate_lock join acquire get put result exception start");
}

/** The ident of a thread that the interpreter waits for before it exits; or 0. */
static uint64_t first_non_daemon(struct cpython *py, const struct thread *waiter)
{
    struct dict_walk walk;
    dict_walk_start(py, dict_lookup(py, threads_module_globals(py, "threading"), "_active"), &walk);
    int64_t ident, is_daemon;
    for (uint64_t key, thread; dict_walk_next(&walk, &key, &thread);)
        if (object_integer(py, key, &ident) && (uint64_t)ident != waiter->state->ident &&
            !object_is_a(py, thread, "_DummyThread _MainThread") &&
            object_integer(py, dict_attribute(py, thread, "_daemonic"), &is_daemon) && !is_daemon)
            return ident;
    return 0;
}

/** Python's library blocks on locks of its own. What the user waits for is further out. */
static bool read_library_wait(struct capture *capture, struct thread *thread)
{
    struct cpython *py = &capture->python;
    struct wait_record *wait = &thread->stack.wait;
    const struct python_frame *frame = thread->python.frames.items,
                              *last =
                                  frame + MIN(thread->python.frames.count, MAX_LIBRARY_FRAMES) - 1;
    if (frames_is_in(frame, "threading.py", "_shutdown")) {
        wait->kind = WAIT_THREAD;
        set_holder(capture, wait, first_non_daemon(py, thread));
        return true;
    }
    if (frames_is_in(frame, "<frozen* _bootstrap.py", "acquire")) {
        uint64_t lock = variables_self(py, frame);
        *wait = (struct wait_record){.kind = WAIT_IMPORT,
                                     .object = lock,
                                     .name = object_text(py, dict_attribute(py, lock, "name"))};
        set_holder(capture, wait, ident_in(py, lock, "owner", "owner"));
        return true;
    }
    // Such a call may also be waiting for the mutex inside the object, which has a holder.
    if (!frames_is_in(frame, "threading.py", "wait _wait_for_tstate_lock join") &&
        (cpython_since(py, 3, 0) || !frames_is_in(frame, "threading.py", "acquire")))
        return false;
    while (frame < last && is_waiting_call(frame + 1))
        frame++;
    uint64_t self = variables_self(py, frame);
    const struct object_type *type = object_type_of(py, self);
    if (frames_is_in(frame, "threading.py", "join _wait_for_tstate_lock")) {
        *wait = (struct wait_record){.kind = WAIT_THREAD};
        set_holder(capture, wait, ident_in(py, self, "_ident", "_Thread__ident"));
    } else if (type && strcmp(type->name, "_RLock") == 0) {
        *wait = (struct wait_record){.kind = WAIT_RLOCK, .object = self};
        set_holder(capture, wait, ident_in(py, self, "_owner", "_RLock__owner"));
    } else if (type) {
        const char *name =
            type->kind == OBJECT_OLD_INSTANCE
                ? object_text(py, cpython_field(py, cpython_field(py, self, py->at.instance_class),
                                                py->at.class_name))
                : type->name;
        *wait = (struct wait_record){
            .kind = WAIT_SIGNAL, .object = self, .type = name ? name + (*name == '_') : "object"};
        if (frames_is_in(frame, "_base.py", "result exception"))
            wait->holder = stack_of_thread(future_waits_find_loop(capture, self));
    }
    return wait->kind;
}

/** The frames up to the innermost Python one must be the interpreter's or the C library's. */
static bool is_blocked_in_interpreter(const struct cpython *py, const struct thread *thread)
{
    for (size_t i = 0; i < thread->native.frames.count && i <= thread->hosts[0]; i++) {
        const struct module *module = thread->native.frames.items[i].module;
        if (!is_interpreters(py, module) && !native_waits_is_libc(module))
            return false;
    }
    return true;
}

uint64_t python_waits_parked_address(struct cpython *py, const struct thread *thread)
{
    struct futex futex;
    return cpython_since(py, 3, 13) && waits_futex_of(py->target->arch, &thread->os, &futex) &&
                   futex.address - thread->os.registers.value[REGISTER_SP] < TARGET_PAGE_SIZE
               ? target_pointer(py->target, futex.address + PARKED_ADDRESS)
               : 0;
}

void python_waits_read(struct capture *capture, struct thread *thread, uint64_t futex)
{
    struct cpython *py = &capture->python;
    struct lock_key key = {.futex = futex};
    if (!thread->state || futex - thread->state->gil < (uint64_t)MAX(py->at.gil_sizeof, 0))
        return;
    bool is_in_interpreter = is_blocked_in_interpreter(py, thread);
    if (is_in_interpreter && read_library_wait(capture, thread))
        return;
    key.parked = python_waits_parked_address(py, thread);
    if (!read_lock(capture, thread, &key) && !read_global_import_lock(capture, thread, &key) &&
        is_in_interpreter)
        read_stream_lock(capture, thread, &key);
}
