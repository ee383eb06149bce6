#include "unwinder/target/proc/sockets.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"
#include "unwinder/target/system_call_numbers.h"

enum protocol { PROTOCOL_TCP, PROTOCOL_UDP };

/** An IPv4 address is kept as IPv6 maps it, as one end of a connection may see it either way. */
struct endpoint {
    struct in6_addr host;
    uint32_t port;
};

struct row {
    struct endpoint ends[2]; // its own, and its peer's
    int state;
    uint64_t inode; // 0 until the connection is accepted
};

static struct endpoint of_ipv4(uint32_t host, uint32_t port)
{
    return (struct endpoint){.host.s6_addr32 = {0, 0, htonl(0xffff), host}, .port = port};
}

static const char *endpoint_text(struct arena *arena, const struct endpoint *end)
{
    char host[INET6_ADDRSTRLEN];
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&end->host);
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &end->host.s6_addr32[is_ipv4 ? 3 : 0], host,
              sizeof(host));
    return arena_printf(arena, is_ipv4 ? "%s:%u" : "[%s]:%u", host, end->port);
}

static const char *path_text(struct arena *arena, const char *path, size_t size)
{
    return !size   ? NULL
           : *path ? arena_copy(arena, path, size)
                   : arena_printf(arena, "@%.*s", (int)size - 1, path + 1);
}

const char *sockets_address_text(struct arena *arena, const struct sockaddr_storage *address,
                                 size_t size)
{
    const struct sockaddr_in *ipv4 = (const void *)address;
    const struct sockaddr_in6 *ipv6 = (const void *)address;
    const struct sockaddr_un *local = (const void *)address;
    struct endpoint end = address->ss_family == AF_INET
                              ? of_ipv4(ipv4->sin_addr.s_addr, ntohs(ipv4->sin_port))
                              : (struct endpoint){ipv6->sin6_addr, ntohs(ipv6->sin6_port)};
    if (address->ss_family == AF_INET || address->ss_family == AF_INET6)
        return endpoint_text(arena, &end);
    return address->ss_family == AF_UNIX && size > sizeof(local->sun_family)
               ? path_text(arena, local->sun_path,
                           MIN(size, sizeof(*local)) - sizeof(local->sun_family))
               : NULL;
}

/** "HOST:PORT" in hexadecimal. The host is written as one or four of this machine's words. */
static struct endpoint parse_endpoint(const char *text)
{
    struct endpoint end = {.port = 0};
    size_t digits = strcspn(text, ":");
    for (size_t i = 0; i < 4 && 8 * i + 8 <= digits; i++) {
        char word[9] = {0};
        memcpy(word, text + 8 * i, 8);
        end.host.s6_addr32[i] = strtoul(word, NULL, 16);
    }
    end.port = text[digits] ? strtoul(text + digits + 1, NULL, 16) : 0;
    return digits == 8 ? of_ipv4(end.host.s6_addr32[0], end.port) : end;
}

static uint64_t key_of(struct endpoint own, struct endpoint peer)
{
    // The peer of a listening socket is zero, in either family.
    const struct endpoint none = {.port = 0}, ends[] = {own, peer.port ? peer : none};
    return address_map_hash(ends, sizeof(ends));
}

/** Each takes milliseconds, however few sockets it has, as the kernel walks all its buckets. */
static void read_table(struct sockets *sockets, enum protocol protocol, bool is_ipv6, int tid)
{
    static const char *const names[][2] = {{"net/tcp", "net/tcp6"}, {"net/udp", "net/udp6"}};
    enum { OWN = 1, PEER, STATE, INODE = 9, FIELD_COUNT };
    AUTO_BUFFER struct buffer text = {0};
    if (!sockets->was_read[protocol][is_ipv6])
        procfs_read(tid, names[protocol][is_ipv6], &text);
    sockets->was_read[protocol][is_ipv6] = true;
    char *rest = text.data;
    strsep(&rest, "\n"); // the heading
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *fields[FIELD_COUNT], *place;
        for (size_t i = 0; i < FIELD_COUNT; i++)
            fields[i] = strtok_r(i ? NULL : line, " ", &place);
        if (!fields[INODE])
            continue;
        struct row *row = arena_alloc(sockets->arena, sizeof(*row));
        *row = (struct row){{parse_endpoint(fields[OWN]), parse_endpoint(fields[PEER])},
                            (int)strtol(fields[STATE], NULL, 16),
                            strtoull(fields[INODE], NULL, 10)};
        address_map_put(sockets->arena, &sockets->by_inode, row->inode, row);
        address_map_put(sockets->arena, &sockets->by_ends[protocol],
                        key_of(row->ends[0], row->ends[1]), row);
    }
}

static const struct row *listener_at(const struct sockets *sockets, struct endpoint end)
{
    const struct endpoint bound[] = {end, of_ipv4(INADDR_ANY, end.port), {.port = end.port}};
    const struct row *row = NULL;
    for (size_t i = 0; i < COUNT_OF(bound) && !row; i++)
        row = address_map_get(&sockets->by_ends[PROTOCOL_TCP],
                              key_of(bound[i], (struct endpoint){.port = 0}));
    return row && row->state == TCP_LISTEN ? row : NULL;
}

/** The socket at the other end or, until it is accepted, the one that listens. NULL if there is
 * none. */
static const struct row *counterpart_of(const struct sockets *sockets, enum protocol protocol,
                                        const struct row *row, bool *is_unaccepted)
{
    const struct row *other =
        address_map_get(&sockets->by_ends[protocol], key_of(row->ends[1], row->ends[0]));
    *is_unaccepted = other && !other->inode && other->state == TCP_ESTABLISHED;
    return *is_unaccepted ? listener_at(sockets, row->ends[1]) : other;
}

/** Only over IPv4 can the other end be a socket of the other family. */
static bool is_local_ipv4(const struct row *row)
{
    const struct in6_addr *own = &row->ends[0].host, *peer = &row->ends[1].host;
    return IN6_IS_ADDR_V4MAPPED(peer) &&
           (IN6_ARE_ADDR_EQUAL(own, peer) ||
            ntohl(peer->s6_addr32[3]) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

static void describe_internet(struct sockets *sockets, enum protocol protocol, bool is_ipv6,
                              const struct descriptor *socket, struct socket_end *ret)
{
    read_table(sockets, protocol, is_ipv6, socket->tid);
    ret->type = protocol == PROTOCOL_TCP ? "TCP" : "UDP";
    const struct row *row = address_map_get(&sockets->by_inode, socket->inode);
    if (!row)
        return;
    ret->own = endpoint_text(sockets->arena, &row->ends[0]);
    ret->is_listening = row->state == TCP_LISTEN;
    ret->is_connecting = row->state == TCP_SYN_SENT;
    if (!row->ends[1].port)
        return;
    ret->peer = endpoint_text(sockets->arena, &row->ends[1]);
    const struct row *other = counterpart_of(sockets, protocol, row, &ret->is_unaccepted);
    if (!other && is_local_ipv4(row)) {
        read_table(sockets, protocol, !is_ipv6, socket->tid);
        other = counterpart_of(sockets, protocol, row, &ret->is_unaccepted);
    }
    ret->peer_inode = other ? other->inode : 0;
}

/** Ask the kernel, which answers only for our own network namespace. Returns the peer's inode. */
static uint64_t ask_of_unix(struct arena *arena, uint64_t inode, const char **name,
                            bool *is_listening)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{.nlmsg_len = sizeof(request),
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST},
                 {.sdiag_family = AF_UNIX,
                  .udiag_ino = inode,
                  .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
                  .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        char attributes[512];
    } reply;
    AUTO_FD int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0 || send(kernel, &request, sizeof(request), 0) < 0)
        return 0;
    ssize_t left = recv(kernel, &reply, sizeof(reply), MSG_DONTWAIT) -
                   (ssize_t)offsetof(__typeof__(reply), attributes);
    if (left < 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return 0;
    *is_listening = reply.body.udiag_state == TCP_LISTEN;
    uint32_t peer = 0;
    for (struct rtattr *at = (void *)reply.attributes; RTA_OK(at, left); at = RTA_NEXT(at, left)) {
        if (at->rta_type == UNIX_DIAG_NAME)
            *name = path_text(arena, RTA_DATA(at), RTA_PAYLOAD(at));
        else if (at->rta_type == UNIX_DIAG_PEER)
            memcpy(&peer, RTA_DATA(at), sizeof(peer));
    }
    return peer;
}

void sockets_describe(struct sockets *sockets, const struct descriptor *socket,
                      struct socket_end *ret)
{
    AUTO_FREE char *path = memory_printf("/proc/%d/fd/%d", socket->tid, socket->number);
    char protocol[32] = {0};
    *ret = (struct socket_end){0};
    getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
    if (text_matches_any(protocol, "TCP TCPv6 UDP UDPv6")) {
        describe_internet(sockets, *protocol == 'T' ? PROTOCOL_TCP : PROTOCOL_UDP,
                          text_ends_with(protocol, "v6"), socket, ret);
    } else if (text_starts_with(protocol, "UNIX")) {
        ret->type = "Unix";
        ret->peer_inode = ask_of_unix(sockets->arena, socket->inode, &ret->own, &ret->is_listening);
        if (ret->peer_inode)
            ask_of_unix(sockets->arena, ret->peer_inode, &ret->peer, &(bool){false});
    }
}

/** The kernel moves a socket into the network class and priority of whoever is given a copy. */
static bool copy_would_reclassify(int pid)
{
    AUTO_BUFFER struct buffer ours = {0}, theirs = {0};
    procfs_read(getpid(), "cgroup", &ours);
    procfs_read(pid, "cgroup", &theirs);
    static const char *const controllers[] = {"net_cls", "net_prio"};
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        const char *our = strstr(buffer_text(&ours), controllers[i]),
                   *their = strstr(buffer_text(&theirs), controllers[i]);
        if (our && (!their || strncmp(our, their, strcspn(our, "\n") + 1) != 0))
            return true;
    }
    return false;
}

static bool read_option(struct sockets *sockets, int pid, const struct descriptor *socket,
                        int option, void *ret, socklen_t size)
{
    if (!sockets->has_compared_classes)
        sockets->may_copy = !copy_would_reclassify(pid);
    sockets->has_compared_classes = true;
    if (!sockets->may_copy)
        return false;
    AUTO_FD int process = (int)syscall(CALL_PIDFD_OPEN, pid, 0);
    // Closing a copy of a file would flush it, so the number must still be the socket's.
    struct arena *arena = sockets->arena;
    const char *link = procfs_link(arena, pid, arena_printf(arena, "fd/%d", socket->number));
    bool is_same = link && strcmp(link, socket->link) == 0;
    AUTO_FD int copy = is_same ? (int)syscall(CALL_PIDFD_GETFD, process, socket->number, 0) : -1;
    return getsockopt(copy, SOL_SOCKET, option, ret, &size) == 0;
}

bool sockets_read_timeout(struct sockets *sockets, int pid, const struct descriptor *socket,
                          int option, int64_t *milliseconds)
{
    struct timeval timeout = {0};
    bool is_read = read_option(sockets, pid, socket, option, &timeout, sizeof(timeout));
    *milliseconds = timeout.tv_sec * 1000 + (timeout.tv_usec + 999) / 1000;
    return is_read;
}

bool sockets_is_stream(struct sockets *sockets, int pid, const struct descriptor *socket)
{
    int type = SOCK_STREAM;
    read_option(sockets, pid, socket, SO_TYPE, &type, sizeof(type));
    return type == SOCK_STREAM;
}
