/* Calls that wait for no answer, because the emulator has said that they would succeed again.
 *
 * Whatever could make such a call fail takes another call first. So all permits end with any call
 * that earns none, and with any call from another thread. */
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>

#include "internal.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static word era = 1;
static word unanswered; /* how many calls this process has made under permits */
static const channel *last_caller;

/* Of a launch, all but its arguments and the padding of its `dim3`s. Other calls take nothing. */
static permit permit_for(const call *made) {
    const word *w = made->words;
    if (!made->is_launch) return (permit){made->name};
    return (permit){made->name, {w[0], w[1], (uint32_t)w[2], w[3], (uint32_t)w[4], w[6], w[7]}};
}

static permit *place_of(channel *link, const permit *wanted) {
    word hash = (word)wanted->name;
    for (int i = 0; i < PERMIT_WORDS; i++) hash = hash * 131 + wanted->words[i];
    return &link->permits[hash % PERMITS];
}

bool send_if_permitted(channel *link, const call *made) {
    permit wanted = permit_for(made), *held = place_of(link, &wanted);
    if (!held->calls_left || held->name != wanted.name ||
        memcmp(held->words, wanted.words, sizeof wanted.words))
        return false;
    int could_cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &could_cancel);
    pthread_mutex_lock(&lock);
    bool is_sent = held->era == era && write_permitted_call(link, made) && channel_send(link);
    if (is_sent) held->calls_left--, link->unanswered_seen = ++unanswered;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(could_cancel, NULL);
    return is_sent;
}

word begin_answered_call(channel *link) {
    pthread_mutex_lock(&lock);
    if (last_caller != link) era++;
    last_caller = link;
    word started_in = era, earlier = unanswered;
    pthread_mutex_unlock(&lock);
    /* Another thread's may still be on their way, and this call must not overtake them. */
    if (link->unanswered_seen != earlier) post(link, "rocemu_follow", (word[CALL_WORDS]){earlier});
    link->unanswered_seen = earlier;
    return started_in;
}

void end_answered_call(channel *link, const call *made, word started_in, word repeats) {
    if (repeats) {
        permit earned = permit_for(made);
        earned.era = started_in, earned.calls_left = repeats;
        *place_of(link, &earned) = earned;
        return;
    }
    pthread_mutex_lock(&lock);
    era++;
    pthread_mutex_unlock(&lock);
}

void permits_lock(void) { pthread_mutex_lock(&lock); }

void permits_unlock(void) { pthread_mutex_unlock(&lock); }

void permits_abandon(void) { unanswered = 0; }
