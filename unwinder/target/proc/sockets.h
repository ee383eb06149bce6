/** What is at the other end of a local process's socket. */
#pragma once

#include <sys/socket.h>

#include "unwinder/support/address_map.h"
#include "unwinder/target/proc/descriptor.h"

struct socket_end {
    const char *type;       // "TCP", "UDP" or "Unix"; NULL for any other
    const char *own, *peer; // addresses; each may be NULL
    bool is_connecting, is_listening;
    uint64_t peer_inode; // of the socket at the other end, if that is on this machine
    bool is_unaccepted;  // `peer_inode` is that of the listening socket
};

/** Set `arena`, and leave the rest zero. Each of the kernel's tables is read once. */
struct sockets {
    struct arena *arena;
    bool was_read[2][2]; // by protocol and family
    struct address_map by_inode, by_ends[2];
    bool has_compared_classes, may_copy;
};

void sockets_describe(struct sockets *sockets, const struct descriptor *socket,
                      struct socket_end *ret);

/** "10.0.0.1:80", "[::1]:80", a path, or "@name"; NULL for another family. */
const char *sockets_address_text(struct arena *arena, const struct sockaddr_storage *address,
                                 size_t size);

/** Read SO_RCVTIMEO or SO_SNDTIMEO, which is 0 for none. Fails where that cannot be done, or not
 * without harm. */
bool sockets_read_timeout(struct sockets *sockets, int pid, const struct descriptor *socket,
                          int option, int64_t *milliseconds);

/** Also true if that cannot be read. */
bool sockets_is_stream(struct sockets *sockets, int pid, const struct descriptor *socket);
