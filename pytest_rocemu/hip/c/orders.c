/* What the emulator cannot do for itself: reach this process's own memory, streams and functions.
 * It sends lists of orders instead. `pytest_rocemu/hip/server/remote.py` is the other half. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

enum operation {
    RETURN,        /* end the call with the result a; b more like it need no answer */
    ANSWER,        /* send what has been read, and wait for more orders */
    READ,          /* b bytes at a */
    READ_INDIRECT, /* b bytes at the pointer that is at a, or nothing if that is null */
    READ_STRING,   /* at a, with its terminator */
    READ_VARIABLE, /* "=" and the value, if the environment has the text's name; a terminator */
    WRITE,         /* the text, to a */
    COPY,          /* c bytes from b to a */
    MERGE,         /* d bytes: registered memory a, the GPU's copy b, and their last agreement c */
    CALL,          /* the function a, with b, c and d */
    PRINT,         /* the text, to stderr if a, else to stdout */
    MAP,           /* c bytes at offset b of the file that came along, at a if not 0; reads where */
    UNMAP,         /* b bytes at a */
    IS_MAPPED,     /* reads whether b bytes at a are */
    READ_IF_MAPPED,
    KEEP_FILE,     /* reads the descriptor of the file that came along */
    START_AGENT,   /* a thread that takes orders in the role a; reads whether it started */
    LEARN_SIZES,   /* the text has those of the arguments of the kernel whose stub is a */
};

/* A call is its words and its name. A zero byte and one of these may follow. */
enum { NEEDS_NO_ANSWER = 'n', HAS_KERNEL_ARGUMENTS = 'k', IS_PERMITTED = 'p' };
enum { STUB = 0, ARGUMENT_POINTERS = 5 }; /* among a launch's words */

typedef struct {
    uint32_t operation, text_size;
    word a, b, c, d;
} order;

static bool is_mapped(char *start, size_t size) {
    size_t slack = (word)start % getpagesize();
    return size + slack >= size && !msync(start - slack, size + slack, MS_ASYNC);
}

static void merge(char *host, char *device, char *agreed, size_t size) {
    enum { CHUNK = 4096 };
    if (!is_mapped(host, size)) return; /* ROCm may keep pages pinned that the program has freed. */
    for (size_t start = 0; start < size; start += CHUNK) {
        size_t count = size - start < CHUNK ? size - start : CHUNK;
        if (!memcmp(device + start, agreed + start, count) &&
            !memcmp(host + start, agreed + start, count))
            continue;
        for (size_t at = start; at < start + count; at++) {
            char on_device = device[at], on_host = host[at];
            if (on_device != agreed[at])
                host[at] = agreed[at] = on_device;
            else if (on_host != agreed[at])
                device[at] = agreed[at] = on_host;
        }
    }
}

static void *map(channel *link, void *address, off_t offset, size_t size) {
    int flags = MAP_SHARED | (address ? MAP_FIXED : 0);
    address = mmap(address, size, PROT_READ | PROT_WRITE, flags, link->received_file, offset);
    close(link->received_file);
    link->received_file = -1;
    if (address == MAP_FAILED) return NULL;
    madvise(address, size, MADV_DONTDUMP);
    return address;
}

static void read_variable(channel *link, const char *name) {
    const char *value = getenv(name);
    if (value) {
        channel_append(link, "=", 1);
        channel_append(link, value, strlen(value));
    }
    channel_append(link, "", 1);
}

static void print(FILE *stream, const char *text, size_t size) {
    fwrite(text, 1, size, stream);
    fflush(stream);
}

static void learn_sizes(channel *link, word stub, const char *text, size_t size) {
    signature *known = &link->signatures[stub % SIGNATURES];
    if (size > sizeof known->sizes) return;
    *known = (signature){stub, code_epoch, size / sizeof *known->sizes};
    memcpy(known->sizes, text, size);
}

/* Null unless the launch's arguments can go with it, which spares the emulator a round trip. */
static const signature *signature_of(const channel *link, const call *made) {
    word stub = made->words[STUB];
    void **pointers = (void **)made->words[ARGUMENT_POINTERS];
    const signature *known = &link->signatures[stub % SIGNATURES];
    if (!made->is_launch || !stub || known->stub != stub || known->epoch != code_epoch) return NULL;
    for (size_t i = 0; i < known->count; i++)
        if (!pointers || !pointers[i]) return NULL;
    return known;
}

static void append_kernel_arguments(channel *link, const call *made, const signature *known) {
    for (size_t i = 0; i < known->count; i++)
        channel_append(link, ((void **)made->words[ARGUMENT_POINTERS])[i], known->sizes[i]);
}

static void obey(channel *link, const order *next, const char *text) {
    char *a = (char *)next->a, *b = (char *)next->b, *c = (char *)next->c;
    switch (next->operation) {
    case READ: channel_append(link, a, next->b); break;
    case READ_INDIRECT:
        if (*(void **)a) channel_append(link, *(void **)a, next->b);
        break;
    case READ_STRING: channel_append(link, a, strlen(a) + 1); break;
    case READ_VARIABLE: read_variable(link, text); break;
    case WRITE: memcpy(a, text, next->text_size); break;
    case COPY: memmove(a, b, next->c); break;
    case MERGE: merge(a, b, c, next->d); break;
    case CALL: ((void (*)(word, word, word))next->a)(next->b, next->c, next->d); break;
    case PRINT: print(a ? stderr : stdout, text, next->text_size); break;
    case MAP: channel_append(link, &(void *){map(link, a, next->b, next->c)}, sizeof(void *)); break;
    case UNMAP: munmap(a, next->b); break;
    case IS_MAPPED: channel_append(link, &(bool){is_mapped(a, next->b)}, sizeof(bool)); break;
    case READ_IF_MAPPED:
        if (is_mapped(a, next->b)) channel_append(link, a, next->b);
        break;
    case KEEP_FILE:
        channel_append(link, &link->received_file, sizeof(int));
        link->received_file = -1;
        break;
    case START_AGENT: channel_append(link, &(bool){start_agent(next->a)}, sizeof(bool)); break;
    case LEARN_SIZES: learn_sizes(link, next->a, text, next->text_size); break;
    }
}

static void begin_call(channel *link, const char *name, const word arguments[CALL_WORDS]) {
    channel_append(link, arguments, CALL_WORDS * sizeof(word));
    channel_append(link, name, strlen(name));
}

void post(channel *link, const char *name, const word arguments[CALL_WORDS]) {
    begin_call(link, name, arguments);
    channel_append(link, (char[]){0, NEEDS_NO_ANSWER}, 2);
    channel_end_message(link);
    link->posted = name;
    memcpy(link->posted_arguments, arguments, sizeof link->posted_arguments);
}

bool write_permitted_call(channel *link, const call *made) {
    const signature *known = signature_of(link, made);
    if (made->is_launch && !known) return false;
    begin_call(link, made->name, made->words);
    channel_append(link, (char[]){0, IS_PERMITTED}, 2);
    if (known) append_kernel_arguments(link, made, known);
    return true;
}

bool converse(channel *link, const char *name, const word arguments[CALL_WORDS], word *result) {
    bool is_launch = !strcmp(name, "hipLaunchKernel") || !strcmp(name, "hipLaunchKernel_spt");
    const call made = {name, arguments, is_launch};
    if (send_if_permitted(link, &made)) return *result = 0, true;
    word era = begin_answered_call(link);
    begin_call(link, name, arguments);
    const signature *known = signature_of(link, &made);
    if (known) {
        channel_append(link, (char[]){0, HAS_KERNEL_ARGUMENTS}, 2);
        append_kernel_arguments(link, &made, known);
    }
    while (channel_send(link) && channel_receive(link)) {
        order next;
        for (size_t at = 0;; at += next.text_size) {
            if (at + sizeof next > link->incoming.size) return false;
            memcpy(&next, link->incoming.data + at, sizeof next);
            at += sizeof next;
            if (next.operation == ANSWER) break;
            if (next.operation == RETURN) {
                *result = next.a;
                end_answered_call(link, &made, era, next.b);
                return true;
            }
            obey(link, &next, link->incoming.data + at);
        }
    }
    return false;
}
