/* This process as the emulator sees it: started by its first call, with a channel for each thread. */
#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

typedef struct declaration {
    const char *name;
    word arguments[CALL_WORDS];
    bool sent;
    struct declaration *next;
} declaration;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_channel;
static _Atomic word process;       /* the emulator's number for us, or 0 */
static atomic_bool up_to_date;     /* started, with every declaration sent */
static atomic_bool cannot_wait;    /* a declaration is needed before any call */
_Atomic word code_epoch;
static declaration *declarations, **end_of_declarations = &declarations;

static void complain_once(void) {
    static atomic_flag complained = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&complained)) return;
    if (process)
        fputs("rocemu: the emulator has gone, and this program's GPUs with it.\n", stderr);
    else
        fputs("rocemu: no emulator is serving this program. "
              "Start it with `rocemu run --target gfx950 -- PROGRAM`.\n", stderr);
}

/* ROCm 6 renumbered some enums, so the emulator must know if the program was built for ROCm 5. */
static int needs_rocm_5(struct dl_phdr_info *object, size_t size, void *unused) {
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
        const ElfW(Dyn) *entries = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
        const char *strings = NULL;
        for (const ElfW(Dyn) *entry = entries; entry->d_tag; entry++)
            if (entry->d_tag == DT_STRTAB) strings = (const char *)entry->d_un.d_ptr;
        if ((word)strings < object->dlpi_addr) strings += object->dlpi_addr;
        for (const ElfW(Dyn) *entry = entries; entry->d_tag; entry++)
            if (entry->d_tag == DT_NEEDED && !strcmp(strings + entry->d_un.d_val, "libamdhip64.so.5"))
                return 1;
    }
    return 0;
}

static void finish(void) {
    if (process) rocemu_call("rocemu_exit", (word[CALL_WORDS]){0}, 0);
}

/* The first channel is never used again: its closing tells the emulator that we have ended. */
static bool start(bool rocm_5) {
    word number = 0;
    channel *lifeline = channel_open(0);
    if (!lifeline) return false;
    if (!converse(lifeline, "rocemu_start", (word[CALL_WORDS]){rocm_5}, &number) || !number) {
        channel_close(lifeline);
        return false;
    }
    process = number;
    atexit(finish);
    return true;
}

static bool call_on_this_thread(const char *name, const word arguments[CALL_WORDS], word *result) {
    channel *link = pthread_getspecific(thread_channel);
    if (!link) pthread_setspecific(thread_channel, link = channel_open(process));
    return link && converse(link, name, arguments, result);
}

static bool catch_up(void) {
    word ignored;
    /* Outside our lock: a library that is being loaded declares under the loader's. */
    bool rocm_5 = dl_iterate_phdr(needs_rocm_5, NULL);
    pthread_mutex_lock(&lock);
    bool good = process || start(rocm_5);
    for (declaration *next = declarations; good && next; next = next->next)
        if (!next->sent) good = next->sent = call_on_this_thread(next->name, next->arguments, &ignored);
    up_to_date = good;
    pthread_mutex_unlock(&lock);
    return good;
}

word rocemu_call(const char *name, const word arguments[CALL_WORDS], word no_emulator) {
    int callers_errno = errno;
    word result = no_emulator;
    if (!(up_to_date || catch_up()) || !call_on_this_thread(name, arguments, &result)) complain_once();
    errno = callers_errno;
    return result;
}

int rocemu_post(const char *name, const word arguments[CALL_WORDS]) {
    channel *link = pthread_getspecific(thread_channel);
    if (link && up_to_date) return post(link, name, arguments), true;
    return false;
}

const word *rocemu_just_posted(const char *name) {
    channel *link = pthread_getspecific(thread_channel);
    return link && link->posted && !strcmp(link->posted, name) ? link->posted_arguments : NULL;
}

void rocemu_declare(const char *name, const word arguments[CALL_WORDS]) {
    declaration *added = calloc(1, sizeof *added);
    if (!added) abort();
    added->name = name;
    memcpy(added->arguments, arguments, sizeof added->arguments);
    pthread_mutex_lock(&lock);
    *end_of_declarations = added;
    end_of_declarations = &added->next;
    up_to_date = false;
    code_epoch++;
    pthread_mutex_unlock(&lock);
}

void rocemu_declare_now(const char *name, const word arguments[CALL_WORDS]) {
    rocemu_declare(name, arguments);
    cannot_wait = true;
    if (!catch_up()) complain_once();
}

int rocemu_withdraw(word owner) {
    bool sent = false;
    pthread_mutex_lock(&lock);
    declaration **place = &declarations;
    for (declaration *next; (next = *place);) {
        if (next->arguments[0] == owner) {
            sent |= next->sent;
            *place = next->next;
            free(next);
        } else {
            place = &next->next;
        }
    }
    end_of_declarations = place;
    code_epoch++;
    pthread_mutex_unlock(&lock);
    return sent;
}

static void *act_as_agent(void *role) {
    word ignored;
    channel *link = channel_open(process);
    if (!link) return NULL;
    converse(link, "rocemu_agent", (word[CALL_WORDS]){(word)role}, &ignored);
    channel_close(link);
    return NULL;
}

bool start_agent(word role) {
    sigset_t all, callers;
    pthread_t agent;
    sigfillset(&all); /* The program's signals are for the program's threads. */
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    bool started = !pthread_create(&agent, NULL, act_as_agent, (void *)role);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (started) pthread_detach(agent);
    return started;
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
    channels_lock();
    permits_lock();
}

static void after_fork(void) {
    permits_unlock();
    channels_unlock();
    pthread_mutex_unlock(&lock);
}

/* A child starts afresh, with GPUs of its own. */
static void after_fork_in_child(void) {
    channels_abandon();
    permits_abandon();
    pthread_setspecific(thread_channel, NULL);
    for (declaration *next = declarations; next; next = next->next) next->sent = false;
    process = 0;
    up_to_date = false;
    after_fork();
    if (cannot_wait) catch_up();
}

__attribute__((constructor)) static void initialise(void) {
    pthread_key_create(&thread_channel, (void (*)(void *))channel_close);
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
