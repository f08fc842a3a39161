/* The inside of librocemu.so. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "rocemu.h"

typedef struct {
    char *data;
    size_t size, capacity;
} bytes;

/* A connection to the emulator. One thread uses it, and the two ends take turns. */
typedef struct channel {
    int socket;
    int received_file; /* the descriptor that came with the last message, or -1 */
    bytes incoming, outgoing;
    struct channel *next;
} channel;

/* channel.c */
channel *channel_open(word process); /* 0 for a process that is new to the emulator */
void channel_close(channel *link);
void channel_append(channel *link, const void *data, size_t size);
bool channel_send(channel *link); /* what has been appended */
bool channel_receive(channel *link);
void channels_lock(void);
void channels_unlock(void);
void channels_abandon(void); /* in a forked child, with the lock held */

/* orders.c: makes a call, and obeys the emulator until it returns. False if the link broke. */
bool converse(channel *link, const char *name, const word arguments[CALL_WORDS], word *result);

/* process.c */
bool start_agent(word role);
