#include "unwinder/target/live/resumed_call.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "unwinder/arch/processors.h"
#include "unwinder/support/process.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"
#include "unwinder/target/proc/sockets.h"
#include "unwinder/target/system_call_numbers.h"

enum { NONE = -1, MAX_TIMEOUT_S = 1 << 30, URING_HAS_ARGUMENTS = 8, URING_TIMEOUT_OFFSET = 16 };

enum timeout { TIMEOUT_NONE, TIMEOUT_MS, TIMEOUT_TIMESPEC, TIMEOUT_URING, TIMEOUT_IN, TIMEOUT_OUT };

/** How a call's arguments give its bytes. The last two count datagrams and events instead. */
enum bytes {
    BYTES_NONE,
    BYTES_BUFFER,
    BYTES_VECTOR,
    BYTES_MESSAGE,
    BYTES_COUNT,
    BYTES_RANDOM,
    BYTES_DATAGRAMS,
    BYTES_EVENTS
};

enum { EVENT_SIZE = 32, KERNELS_RESTART = 512, MESSAGE_LENGTH = offsetof(struct mmsghdr, msg_len) };

/** The calls that the kernel does not start again by itself, or that may be cut short. */
static const struct call_rule {
    int number;
    enum timeout timeout; // TIMEOUT_IN and TIMEOUT_OUT are those of the socket
    int timeout_argument, result_at_deadline;
    enum bytes bytes;
    int flags_argument;
} rules[] = {
    {CALL_EPOLL_WAIT, TIMEOUT_MS, 3, 0, BYTES_NONE, NONE},
    {SYS_epoll_pwait, TIMEOUT_MS, 3, 0, BYTES_NONE, NONE},
    {CALL_EPOLL_PWAIT2, TIMEOUT_TIMESPEC, 3, 0, BYTES_NONE, NONE},
    {SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, -EAGAIN, BYTES_NONE, NONE},
    {SYS_semop, TIMEOUT_NONE, NONE, 0, BYTES_NONE, NONE},
    {SYS_semtimedop, TIMEOUT_TIMESPEC, 3, -EAGAIN, BYTES_NONE, NONE},
    {SYS_io_getevents, TIMEOUT_TIMESPEC, 4, 0, BYTES_EVENTS, NONE},
    {CALL_IO_URING_ENTER, TIMEOUT_URING, 4, -ETIME, BYTES_NONE, NONE},
    {SYS_accept, TIMEOUT_IN, NONE, -EAGAIN, BYTES_NONE, NONE},
    {SYS_accept4, TIMEOUT_IN, NONE, -EAGAIN, BYTES_NONE, NONE},
    {SYS_connect, TIMEOUT_OUT, NONE, -EINPROGRESS, BYTES_NONE, NONE},
    {SYS_read, TIMEOUT_IN, NONE, -EAGAIN, BYTES_BUFFER, NONE},
    {SYS_readv, TIMEOUT_IN, NONE, -EAGAIN, BYTES_VECTOR, NONE},
    {SYS_recvfrom, TIMEOUT_IN, NONE, -EAGAIN, BYTES_BUFFER, 3},
    {SYS_recvmsg, TIMEOUT_IN, NONE, -EAGAIN, BYTES_MESSAGE, 2},
    {SYS_recvmmsg, TIMEOUT_IN, NONE, -EAGAIN, BYTES_DATAGRAMS, 3},
    {SYS_write, TIMEOUT_OUT, NONE, -EAGAIN, BYTES_BUFFER, NONE},
    {SYS_writev, TIMEOUT_OUT, NONE, -EAGAIN, BYTES_VECTOR, NONE},
    {SYS_sendto, TIMEOUT_OUT, NONE, -EAGAIN, BYTES_BUFFER, 3},
    {SYS_sendmsg, TIMEOUT_OUT, NONE, -EAGAIN, BYTES_MESSAGE, 2},
    {SYS_sendmmsg, TIMEOUT_OUT, NONE, -EAGAIN, BYTES_DATAGRAMS, 3},
    {SYS_sendfile, TIMEOUT_OUT, NONE, -EAGAIN, BYTES_COUNT, NONE},
    {SYS_getrandom, TIMEOUT_NONE, NONE, 0, BYTES_RANDOM, NONE},
};

static const struct call_rule *rule_of(const struct system_call *call)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].number == call->number)
            return &rules[i];
    return NULL;
}

bool resumed_call_is_write(const struct system_call *call)
{
    const struct call_rule *rule = rule_of(call);
    return rule && rule->timeout == TIMEOUT_OUT && rule->bytes;
}

static uint64_t word_at(int tid, uint64_t address)
{
    errno = 0;
    long word = ptrace(PTRACE_PEEKDATA, tid, address, 0);
    return errno ? 0 : word;
}

static const char *link_of(struct arena *arena, int tid, const struct system_call *call)
{
    const char *link =
        procfs_link(arena, tid, arena_printf(arena, "fd/%d", (int)system_call_argument(call, 0)));
    return link ? link : "";
}

static int64_t socket_timeout(int tid, const struct system_call *call, int option)
{
    AUTO_ARENA struct arena arena = {0};
    struct descriptor socket = {.number = (int)system_call_argument(call, 0),
                                .link = link_of(&arena, tid, call)};
    int64_t timeout = 0;
    if (text_starts_with(socket.link, "socket:"))
        sockets_read_timeout(&(struct sockets){.arena = &arena},
                             (int)procfs_status_number(tid, "Tgid"), &socket, option, &timeout);
    return timeout ? timeout : NONE;
}

/** In milliseconds; negative if the call has none. */
static int64_t timeout_of(int tid, const struct system_call *call, const struct call_rule *rule)
{
    if (rule->timeout == TIMEOUT_IN || rule->timeout == TIMEOUT_OUT)
        return socket_timeout(tid, call, rule->timeout == TIMEOUT_IN ? SO_RCVTIMEO : SO_SNDTIMEO);
    uint64_t given = rule->timeout ? system_call_argument(call, rule->timeout_argument) : 0;
    if (rule->timeout == TIMEOUT_MS)
        return (int)given;
    if (rule->timeout == TIMEOUT_URING)
        given = system_call_argument(call, 3) & URING_HAS_ARGUMENTS
                    ? word_at(tid, given + URING_TIMEOUT_OFFSET)
                    : 0;
    uint64_t seconds = word_at(tid, given), nanoseconds = word_at(tid, given + 8) % 1000000000;
    return given ? (int64_t)(MIN(seconds, MAX_TIMEOUT_S) * 1000 + howmany(nanoseconds, 1000000))
                 : NONE;
}

static bool is_on_stream(int tid, const struct system_call *call)
{
    AUTO_ARENA struct arena arena = {0};
    struct descriptor socket = {.number = (int)system_call_argument(call, 0),
                                .link = link_of(&arena, tid, call)};
    return sockets_is_stream(&(struct sockets){.arena = &arena},
                             (int)procfs_status_number(tid, "Tgid"), &socket);
}

/** Whether the call, left alone, would not have returned until it had moved all its bytes. */
static bool moves_all(int tid, const struct system_call *call, const struct call_rule *rule)
{
    uint64_t flags =
        rule->flags_argument == NONE ? 0 : system_call_argument(call, rule->flags_argument);
    if (rule->bytes == BYTES_NONE || rule->bytes == BYTES_RANDOM || rule->bytes == BYTES_EVENTS)
        return rule->bytes;
    if (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_WAITFORONE) || !stopped_call_may_block(tid, call))
        return false;
    if (rule->timeout == TIMEOUT_OUT || rule->bytes == BYTES_DATAGRAMS)
        return true;
    AUTO_ARENA struct arena arena = {0};
    return flags & MSG_WAITALL
               ? is_on_stream(tid, call)
               : text_matches_any(link_of(&arena, tid, call), "/dev/zero /dev/urandom /dev/random");
}

/** The argument before the one that has the size. */
static int first_argument_of(enum bytes bytes)
{
    return bytes == BYTES_RANDOM || bytes == BYTES_EVENTS ? 0 : bytes == BYTES_COUNT ? 2 : 1;
}

/** Where the next bytes are, after `done` of them. A vector is moved one element at a time. */
static uint64_t find_piece(int tid, enum bytes bytes, uint64_t data, uint64_t size, uint64_t done,
                           uint64_t *address)
{
    if (bytes == BYTES_MESSAGE) {
        size = word_at(tid, data + offsetof(struct msghdr, msg_iovlen));
        data = word_at(tid, data + offsetof(struct msghdr, msg_iov));
    }
    if (bytes == BYTES_MESSAGE || bytes == BYTES_VECTOR) {
        uint64_t element = data, end = data + MIN(size, UIO_MAXIOV) * sizeof(struct iovec);
        for (size = 0; element < end && done >= size; element += sizeof(struct iovec)) {
            done -= size;
            data = word_at(tid, element);
            size = word_at(tid, element + offsetof(struct iovec, iov_len));
        }
    }
    *address = bytes == BYTES_COUNT
                   ? data
                   : data + done * (bytes == BYTES_DATAGRAMS ? sizeof(struct mmsghdr) : 1);
    return size > done ? size - done : 0;
}

static bool start_piece(int tid, struct resumed_call *resumed)
{
    const struct system_call *call = &resumed->whole.call;
    const struct call_rule *rule = rule_of(call);
    const int *arguments = processors_host()->system_call_registers;
    bool is_out = rule->timeout == TIMEOUT_OUT;
    int first = first_argument_of(rule->bytes);
    uint64_t address, done = resumed->whole.result, data = system_call_argument(call, first);
    uint64_t flags =
        rule->flags_argument == NONE ? 0 : system_call_argument(call, rule->flags_argument);
    // On a stream, the last message that a call has counted may be only a part of one.
    uint64_t last = data + (done - 1) * sizeof(struct mmsghdr);
    bool has_rest =
        rule->bytes == BYTES_DATAGRAMS && (is_out || flags & MSG_WAITALL) &&
        (resumed->piece = find_piece(tid, BYTES_MESSAGE, last, 0,
                                     (uint32_t)word_at(tid, last + MESSAGE_LENGTH), &address)) &&
        is_on_stream(tid, call);
    enum bytes bytes = has_rest ? BYTES_MESSAGE : rule->bytes;
    resumed->message = has_rest ? last : 0;
    if (!has_rest &&
        !(resumed->piece =
              find_piece(tid, bytes, data, system_call_argument(call, first + 1), done, &address)))
        return false;
    struct stopped_call piece = resumed->whole;
    stopped_call_rewind(&piece, bytes == BYTES_VECTOR    ? (is_out ? SYS_write : SYS_read)
                                : bytes == BYTES_MESSAGE ? (is_out ? SYS_sendto : SYS_recvfrom)
                                                         : call->number);
    if (bytes == BYTES_EVENTS) {
        stopped_call_set(&piece, arguments[2], system_call_argument(call, 2) - done);
        stopped_call_set(&piece, arguments[3], system_call_argument(call, 3) + done * EVENT_SIZE);
    } else {
        stopped_call_set(&piece, arguments[first], address);
    }
    stopped_call_set(&piece, arguments[first + 1], resumed->piece);
    for (int i = 3; bytes == BYTES_MESSAGE && i < ARCH_ARGUMENT_REGISTERS; i++)
        stopped_call_set(&piece, arguments[i], i == 3 ? flags : 0);
    stopped_call_write(tid, &piece);
    return true;
}

bool resumed_call_begin(int tid, int64_t start, struct resumed_call *call)
{
    struct stopped_call *whole = &call->whole;
    const struct call_rule *rule = stopped_call_read(tid, whole) ? rule_of(&whole->call) : NULL;
    if (!rule ||
        (whole->result != -EINTR && (whole->result <= 0 || !moves_all(tid, &whole->call, rule))))
        return false;
    if (start) {
        int64_t timeout = timeout_of(tid, &whole->call, rule);
        call->deadline = timeout < 0 ? 0 : start + timeout;
        call->result_at_deadline = rule->result_at_deadline;
    }
    if (whole->result > 0)
        return start_piece(tid, call);
    struct stopped_call again = *whole;
    stopped_call_rewind(&again, whole->call.number);
    stopped_call_write(tid, &again);
    call->piece = 0;
    return true;
}

enum resumed_state resumed_call_follow(int tid, struct resumed_call *call)
{
    struct stopped_call now, *whole = &call->whole;
    if (!stopped_call_read(tid, &now))
        return RESUMED_ENDED;
    if (now.is_starting)
        return RESUMED_RUNS;
    // A hold has met the thread first, and stopped_call_undo_stop() has replaced its EINTR.
    if (now.result == -STOPPED_CALL_RESTART_UNLESS_HANDLED)
        now.result = -EINTR;
    bool has_run =
        now.call.registers.value[REGISTER_PC] == whole->call.registers.value[REGISTER_PC];
    bool is_due = call->deadline && process_now_ms() >= call->deadline;
    if (has_run && !call->piece)
        whole->result = now.result;
    else if (has_run && now.result > 0 && call->message)
        ptrace(PTRACE_POKEDATA, tid, call->message + MESSAGE_LENGTH,
               word_at(tid, call->message + MESSAGE_LENGTH) + now.result);
    else if (has_run && now.result > 0)
        whole->result += now.result;
    bool was_interrupted = now.result == -EINTR || now.result == -KERNELS_RESTART;
    // An error or the end of the input ends the whole call, with the count so far.
    bool has_failed = call->piece && has_run && now.result <= 0 && !was_interrupted;
    bool is_cut =
        call->piece ? !has_run || now.result < (int64_t)call->piece : whole->result == -EINTR;
    // recvmmsg() leaves its interruption in the socket, as the error of the next call.
    bool has_old_error =
        whole->call.number == SYS_recvmmsg && has_run && !is_due && was_interrupted;
    if (call->piece && (!is_cut || has_old_error) && start_piece(tid, call))
        return RESUMED_RUNS;
    if (is_due && whole->result == -EINTR)
        whole->result = call->result_at_deadline;
    stopped_call_set(whole, processors_host()->result_register, whole->result);
    stopped_call_write(tid, whole);
    // A wait may have moved a part of its bytes before the next signal came.
    return !is_due && !has_failed && (is_cut || (!call->piece && whole->result > 0))
               ? RESUMED_INTERRUPTED
               : RESUMED_ENDED;
}
