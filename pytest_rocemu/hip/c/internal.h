/* The inside of librocemu.so. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "rocemu.h"

typedef struct {
    char *data;
    size_t size, capacity;
} bytes;

/* The sizes of a kernel's arguments, as the emulator has told them. */
typedef struct {
    word stub, epoch;
    size_t count;
    uint32_t sizes[64];
} signature;

enum { SIGNATURES = 31, PERMITS = 61, PERMIT_WORDS = 7 };

typedef struct {
    const char *name;
    const word *words;
    bool is_launch; /* hipLaunchKernel */
} call;

typedef struct {
    const char *name;
    word words[PERMIT_WORDS];
    word era, calls_left;
} permit;

/* A connection to the emulator. One thread uses it. */
typedef struct channel {
    int socket;
    int received_file; /* the descriptor that came with the last message, or -1 */
    bytes incoming, outgoing;
    size_t message_start;          /* in `outgoing`, after those that wait to be sent with it */
    const char *posted;            /* the name of the last of those, or NULL */
    word posted_arguments[CALL_WORDS];
    signature signatures[SIGNATURES]; /* by stub */
    permit permits[PERMITS];
    word unanswered_seen; /* how many of the process's permitted calls its next call follows */
    struct channel *next;
} channel;

/* channel.c */
channel *channel_open(word process); /* 0 for a process that is new to the emulator */
void channel_close(channel *link);
void channel_append(channel *link, const void *data, size_t size);
void channel_end_message(channel *link);
bool channel_send(channel *link); /* what has been appended */
bool channel_receive(channel *link);
void channels_lock(void);
void channels_unlock(void);
void channels_abandon(void); /* in a forked child, with the lock held */

/* orders.c: makes a call, and obeys the emulator until it returns. False if the link broke. */
bool converse(channel *link, const char *name, const word arguments[CALL_WORDS], word *result);
void post(channel *link, const char *name, const word arguments[CALL_WORDS]);
bool write_permitted_call(channel *link, const call *made); /* if its arguments are all at hand */

/* permits.c */
bool send_if_permitted(channel *link, const call *made);
word begin_answered_call(channel *link);
void end_answered_call(channel *link, const call *made, word started_in, word repeats);
void permits_lock(void);
void permits_unlock(void);
void permits_abandon(void); /* in a forked child, with the lock held */

/* process.c */
extern _Atomic word code_epoch; /* changes when a stub's address may come to mean another kernel */
bool start_agent(word role);
