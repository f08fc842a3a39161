/* Messages over the emulator's socket: a 32-bit length, then that many bytes. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "internal.h"

enum { PROTOCOL_VERSION = 1, LENGTH_BYTES = sizeof(uint32_t), FIRST_READ_BYTES = 4096 };
enum { MSGPACK_ARRAY = 0x90, MSGPACK_STRING = 0xa0, MSGPACK_U64 = 0xcf };

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static channel *open_channels;

static void reserve(bytes *buffer, size_t size) {
    if (size <= buffer->capacity) return;
    buffer->capacity = 2 * size;
    buffer->data = realloc(buffer->data, buffer->capacity);
    if (!buffer->data) abort();
}

void channel_append(channel *link, const void *data, size_t size) {
    bytes *message = &link->outgoing;
    reserve(message, message->size + size);
    memcpy(message->data + message->size, data, size);
    message->size += size;
}

void channel_end_message(channel *link) {
    uint32_t length = link->outgoing.size - link->message_start - LENGTH_BYTES;
    memcpy(link->outgoing.data + link->message_start, &length, LENGTH_BYTES);
    link->message_start = link->outgoing.size;
    channel_append(link, &length, LENGTH_BYTES);
}

bool channel_send(channel *link) {
    channel_end_message(link);
    size_t size = link->message_start;
    link->outgoing.size = LENGTH_BYTES;
    link->message_start = 0;
    link->posted = NULL;
    for (size_t sent = 0; sent < size;) {
        ssize_t more = send(link->socket, link->outgoing.data + sent, size - sent, MSG_NOSIGNAL);
        if (more < 0 && errno != EINTR) return false;
        if (more > 0) sent += more;
    }
    return true;
}

static bool receive_at_least(channel *link, size_t size) {
    bytes *message = &link->incoming;
    reserve(message, size > FIRST_READ_BYTES ? size : FIRST_READ_BYTES);
    while (message->size < size) {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
        struct iovec room = {message->data + message->size, message->capacity - message->size};
        struct msghdr header = {
            .msg_iov = &room, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
        ssize_t more = recvmsg(link->socket, &header, MSG_CMSG_CLOEXEC);
        if (more < 0 && errno == EINTR) continue;
        if (more <= 0) return false;
        message->size += more;
        struct cmsghdr *attached = CMSG_FIRSTHDR(&header);
        if (attached) memcpy(&link->received_file, CMSG_DATA(attached), sizeof(int));
    }
    return true;
}

bool channel_receive(channel *link) {
    uint32_t length;
    link->incoming.size = 0;
    if (!receive_at_least(link, LENGTH_BYTES)) return false;
    memcpy(&length, link->incoming.data, LENGTH_BYTES);
    if (!receive_at_least(link, LENGTH_BYTES + (size_t)length)) return false;
    memmove(link->incoming.data, link->incoming.data + LENGTH_BYTES, length);
    link->incoming.size = length;
    return true;
}

static void append_msgpack_number(channel *link, word number) {
    word big_endian = __builtin_bswap64(number);
    channel_append(link, &(uint8_t){MSGPACK_U64}, 1);
    channel_append(link, &big_endian, sizeof big_endian);
}

/* The emulator's opening message is MessagePack: [version, "hip", session, process, thread]. */
static bool introduce(channel *link, word session, word process) {
    const uint8_t start[] = {MSGPACK_ARRAY | 5, PROTOCOL_VERSION, MSGPACK_STRING | 3, 'h', 'i', 'p'};
    channel_append(link, start, sizeof start);
    append_msgpack_number(link, session);
    append_msgpack_number(link, process);
    append_msgpack_number(link, syscall(SYS_gettid));
    return channel_send(link) && channel_receive(link) && link->incoming.size == 0;
}

channel *channel_open(word process) {
    /* Read once: a program may clear its environment before it starts more threads. */
    static struct sockaddr_un address = {.sun_family = AF_UNIX};
    static word session;
    if (!process) {
        const char *path = getenv("ROCEMU_SOCKET"), *number = getenv("ROCEMU_SESSION");
        if (!path || !number || strlen(path) >= sizeof address.sun_path) return NULL;
        strcpy(address.sun_path, path);
        session = strtoull(number, NULL, 10);
    }
    channel *link = calloc(1, sizeof *link);
    if (!link) return NULL;
    link->received_file = -1;
    channel_append(link, &(uint32_t){0}, LENGTH_BYTES);

    channels_lock();
    link->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    link->next = open_channels;
    open_channels = link;
    channels_unlock();

    int status;
    do status = connect(link->socket, (struct sockaddr *)&address, sizeof address);
    while (status < 0 && errno == EINTR);
    if (status == 0 && introduce(link, session, process)) return link;
    channel_close(link);
    return NULL;
}

static void destroy(channel **place) {
    channel *link = *place;
    *place = link->next;
    close(link->socket);
    free(link->incoming.data);
    free(link->outgoing.data);
    free(link);
}

void channel_close(channel *link) {
    channels_lock();
    channel **place = &open_channels;
    while (*place != link) place = &(*place)->next;
    destroy(place);
    channels_unlock();
}

void channels_abandon(void) {
    while (open_channels) destroy(&open_channels);
}

void channels_lock(void) { pthread_mutex_lock(&list_lock); }

void channels_unlock(void) { pthread_mutex_unlock(&list_lock); }
