/* rccl-UnitTests: runs collectives on every GPU from one thread, and checks each element.
 * It is pytest-rocemu's program, with the command line and variables of AMD's. */
#define _GNU_SOURCE
#include <fnmatch.h>
#include <limits.h>
#include <rccl/rccl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int hipGetDeviceCount(int *count), hipSetDevice(int device);
int hipMalloc(void **buffer, size_t bytes), hipFree(void *buffer);
int hipMemcpy(void *to, const void *from, size_t bytes, int direction);
int hipStreamCreate(hipStream_t *stream), hipStreamDestroy(hipStream_t stream);
int hipStreamSynchronize(hipStream_t stream);

#define LENGTH(array) (int)(sizeof(array) / sizeof *(array))
#define CHECK(call) check(call, #call)

enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2, MAX_RANKS = 8, UNTOUCHED = 99 };
typedef enum {
    ALL_REDUCE, REDUCE, REDUCE_SCATTER, BROADCAST, ALL_GATHER, GATHER, SCATTER, ALL_TO_ALL, SEND_RECV
} Collective;

static const char *const collectives[] = {
    "AllReduce", "Reduce",  "ReduceScatter", "Broadcast", "AllGather",
    "Gather",    "Scatter", "AllToAll",      "SendRecv"};

/* Every test runs each of these. */
static const struct Variant {
    ncclDataType_t type;
    ncclRedOp_t op;
    size_t count;
} variants[] = {{ncclFloat32, ncclSum, 1031}, {ncclInt32, ncclMax, 1}, {ncclFloat32, ncclMin, 384}};

typedef union {
    float real;
    int32_t whole;
} Element;

typedef struct {
    Collective collective;
    bool in_place;
    int ranks, root;
    struct Variant variant;
    ncclComm_t comms[MAX_RANKS];
    hipStream_t streams[MAX_RANKS];
} Test;

/* One rank's allocation, in elements. In place, one buffer lies inside the other. */
typedef struct {
    size_t send, sent, receive, received, total;
} Layout;

static void check(int status, const char *call) {
    if (!status) return;
    printf("%s failed with error %d. %s\n", call, status, ncclGetLastError(NULL));
    exit(1);
}

static Layout layout_of(const Test *test, int rank) {
    Collective c = test->collective;
    size_t count = test->variant.count, all = count * test->ranks;
    size_t sent = c == REDUCE_SCATTER || c == SCATTER || c == ALL_TO_ALL ? all : count;
    size_t received = c == ALL_GATHER || c == GATHER || c == ALL_TO_ALL ? all : count;
    if (!test->in_place) return (Layout){0, sent, sent, received, sent + received};
    if (sent < received) return (Layout){rank * count, sent, 0, received, received};
    return (Layout){0, sent, sent > received ? rank * count : 0, received, sent};
}

/* Small enough to add exactly, in any order. */
static int input(int rank, size_t i) { return (i * 31 + rank * 57 + i * rank) % 181 - 90; }

static int reduced(const Test *test, size_t i) {
    int total = input(0, i);
    for (int rank = 1; rank < test->ranks; rank++) {
        int next = input(rank, i);
        if (test->variant.op == ncclSum) total += next;
        else if (test->variant.op == ncclMax ? next > total : next < total) total = next;
    }
    return total;
}

static int expected(const Test *test, int rank, size_t i) {
    size_t count = test->variant.count;
    switch (test->collective) {
    case ALL_REDUCE:
    case REDUCE: return reduced(test, i);
    case REDUCE_SCATTER: return reduced(test, rank * count + i);
    case BROADCAST: return input(test->root, i);
    case ALL_GATHER:
    case GATHER: return input(i / count, i % count);
    case SCATTER: return input(test->root, rank * count + i);
    case ALL_TO_ALL: return input(i / count, rank * count + i % count);
    default: return input((rank + test->ranks - 1) % test->ranks, i);
    }
}

static ncclResult_t issue(const Test *test, int rank, const Element *from, Element *to) {
    ncclComm_t comm = test->comms[rank];
    hipStream_t stream = test->streams[rank];
    ncclDataType_t type = test->variant.type;
    ncclRedOp_t op = test->variant.op;
    size_t count = test->variant.count;
    int root = test->root, ranks = test->ranks;
    switch (test->collective) {
    case ALL_REDUCE: return ncclAllReduce(from, to, count, type, op, comm, stream);
    case REDUCE: return ncclReduce(from, to, count, type, op, root, comm, stream);
    case REDUCE_SCATTER: return ncclReduceScatter(from, to, count, type, op, comm, stream);
    case BROADCAST: return ncclBroadcast(from, to, count, type, root, comm, stream);
    case ALL_GATHER: return ncclAllGather(from, to, count, type, comm, stream);
    case GATHER: return ncclGather(from, to, count, type, root, comm, stream);
    case SCATTER: return ncclScatter(from, to, count, type, root, comm, stream);
    case ALL_TO_ALL: return ncclAllToAll(from, to, count, type, comm, stream);
    default:
        CHECK(ncclSend(from, count, type, (rank + 1) % ranks, comm, stream));
        return ncclRecv(to, count, type, (rank + ranks - 1) % ranks, comm, stream);
    }
}

static Element element(const Test *test, int value) {
    return test->variant.type == ncclFloat32 ? (Element){.real = value} : (Element){.whole = value};
}

static Element *before(const Test *test, int rank) {
    Layout layout = layout_of(test, rank);
    Element *host = malloc(layout.total * sizeof *host);
    for (size_t i = 0; i < layout.total; i++) host[i] = element(test, UNTOUCHED);
    for (size_t i = 0; i < layout.sent; i++) host[layout.send + i] = element(test, input(rank, i));
    return host;
}

/* The whole allocation is compared, so a stray write fails too. */
static bool is_right(const Test *test, int rank, const Element *device) {
    Layout layout = layout_of(test, rank);
    Element *wanted = before(test, rank), *got = malloc(layout.total * sizeof *got);
    if (rank == test->root || (test->collective != REDUCE && test->collective != GATHER))
        for (size_t i = 0; i < layout.received; i++)
            wanted[layout.receive + i] = element(test, expected(test, rank, i));
    CHECK(hipMemcpy(got, device, layout.total * sizeof *got, DEVICE_TO_HOST));
    size_t i = 0;
    while (i < layout.total && got[i].whole == wanted[i].whole) i++;
    if (i < layout.total)
        printf("Rank %d of %d, count %zu: word %zu is %#x, not %#x.\n", rank, test->ranks,
               test->variant.count, i, got[i].whole, wanted[i].whole);
    free(wanted);
    free(got);
    return i == layout.total;
}

static bool run_variant(const Test *test) {
    Element *buffers[MAX_RANKS];
    for (int rank = 0; rank < test->ranks; rank++) {
        size_t bytes = layout_of(test, rank).total * sizeof(Element);
        Element *host = before(test, rank);
        CHECK(hipSetDevice(rank));
        CHECK(hipMalloc((void **)&buffers[rank], bytes));
        CHECK(hipMemcpy(buffers[rank], host, bytes, HOST_TO_DEVICE));
        free(host);
    }
    CHECK(ncclGroupStart());
    for (int rank = 0; rank < test->ranks; rank++) {
        Layout layout = layout_of(test, rank);
        CHECK(issue(test, rank, buffers[rank] + layout.send, buffers[rank] + layout.receive));
    }
    CHECK(ncclGroupEnd());
    bool passed = true;
    for (int rank = 0; rank < test->ranks; rank++) {
        CHECK(hipSetDevice(rank));
        CHECK(hipStreamSynchronize(test->streams[rank]));
        passed &= is_right(test, rank, buffers[rank]);
        CHECK(hipFree(buffers[rank]));
    }
    return passed;
}

static bool run_test(Collective collective, bool in_place, int ranks) {
    Test test = {collective, in_place, ranks};
    printf("[ INFO     ] %d ranks\n", ranks);
    CHECK(ncclCommInitAll(test.comms, ranks, NULL));
    for (int rank = 0; rank < ranks; rank++) {
        CHECK(hipSetDevice(rank));
        CHECK(hipStreamCreate(&test.streams[rank]));
    }
    bool passed = true;
    for (int i = 0; i < LENGTH(variants); i++) {
        test.variant = variants[i];
        test.root = i % ranks;
        passed &= run_variant(&test);
    }
    for (int rank = 0; rank < ranks; rank++) {
        CHECK(ncclCommDestroy(test.comms[rank]));
        CHECK(hipStreamDestroy(test.streams[rank]));
    }
    return passed;
}

static bool matches_any(const char *patterns, size_t length, const char *name) {
    char *copy = strndup(patterns, length), *rest = copy;
    bool found = false;
    for (char *pattern; (pattern = strsep(&rest, ":"));) found |= !fnmatch(pattern, name, 0);
    free(copy);
    return found;
}

/* GoogleTest's filter: patterns to run, then after a "-" patterns to leave out. */
static bool is_selected(const char *filter, const char *name) {
    size_t wanted = strcspn(filter, "-");
    if (filter[wanted] && matches_any(filter + wanted + 1, strlen(filter), name)) return false;
    return !wanted || matches_any(filter, wanted, name);
}

static int count_from(const char *variable, int otherwise) {
    const char *text = getenv(variable);
    if (!text || !*text) return otherwise;
    char *end;
    long count = strtol(text, &end, 10);
    if (!*end && count > 0) return count < INT_MAX ? count : INT_MAX;
    fprintf(stderr, "%s must be a positive number of GPUs, not '%s'.\n", variable, text);
    exit(2);
}

/* Started on its own from an SDK folder, it has that folder's launcher start it again. */
static void find_an_emulator(int argc, char **argv) {
    char self[PATH_MAX] = "", *launcher;
    if (getenv("ROCEMU_SOCKET") || readlink("/proc/self/exe", self, sizeof self - 1) < 0) return;
    if (asprintf(&launcher, "%.*s/rocjitsu", (int)(strrchr(self, '/') - self), self) < 0) return;
    char *command[argc + 3];
    command[0] = launcher, command[1] = "--", command[2] = self;
    memcpy(command + 3, argv + 1, argc * sizeof *argv);
    execv(launcher, command);
}

static int run_selected(const char *filter, bool only_list) {
    int available = 0, most = 0, fewest = 0, ran = 0, failed = 0;
    if (!only_list) {
        CHECK(hipGetDeviceCount(&available));
        most = count_from("UT_MAX_GPUS", available);
        if (most > available) most = available;
        fewest = count_from("UT_MIN_GPUS", most < 2 ? most : 2);
    }
    if (fewest > most) {
        fprintf(stderr, "UT_MIN_GPUS is %d, but at most %d of %d GPUs may be used. "
                        "Set their number with --gpus.\n", fewest, most, available);
        return 1;
    }
    for (int collective = 0; collective < LENGTH(collectives); collective++) {
        const char *suite = collectives[collective];
        for (int in_place = 0, listed = 0; in_place <= (collective != SEND_RECV); in_place++) {
            char name[64];
            snprintf(name, sizeof name, "%s.%s", suite, in_place ? "InPlace" : "OutOfPlace");
            if (!is_selected(filter, name)) continue;
            ran++;
            if (only_list) {
                if (!listed++) printf("%s.\n", suite);
                printf("  %s\n", strchr(name, '.') + 1);
                continue;
            }
            printf("[ RUN      ] %s\n", name);
            bool passed = true;
            for (int n = fewest; n <= most; n++) passed &= run_test(collective, in_place, n);
            printf("[%s] %s\n", passed ? "       OK " : "  FAILED  ", name);
            failed += !passed;
        }
    }
    if (!ran) fprintf(stderr, "No test matches '%s'. See --gtest_list_tests.\n", filter);
    if (only_list || !ran) return !ran;
    printf("[  PASSED  ] %d test%s.\n", ran - failed, ran - failed == 1 ? "" : "s");
    if (failed) printf("[  FAILED  ] %d test%s.\n", failed, failed == 1 ? "" : "s");
    return failed > 0;
}

int main(int argc, char **argv) {
    static const char filter_option[] = "--gtest_filter=";
    const char *filter = getenv("GTEST_FILTER") ?: "*";
    bool only_list = false;
    for (int i = 1; i < argc; i++) {
        if (!strncmp(argv[i], filter_option, strlen(filter_option))) {
            filter = argv[i] + strlen(filter_option);
        } else if (!strcmp(argv[i], "--gtest_list_tests")) {
            only_list = true;
        } else if (fnmatch("--gtest_color*", argv[i], 0) && fnmatch("--gtest_brief*", argv[i], 0)) {
            puts("usage: rccl-UnitTests [--gtest_filter=PATTERNS] [--gtest_list_tests]\n"
                 "Each test runs on UT_MIN_GPUS to UT_MAX_GPUS ranks. This is pytest-rocemu's "
                 "program, not AMD's.");
            return strcmp(argv[i], "--help") && strcmp(argv[i], "-h") ? 2 : 0;
        }
    }
    if (!only_list) find_an_emulator(argc, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    return run_selected(filter, only_list);
}
