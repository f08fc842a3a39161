/* libamdhip64.so. Every call is forwarded, but for the few that must work without an emulator. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "rocemu.h"

enum { hipSuccess = 0, hipErrorInvalidValue = 1, hipErrorNoDevice = 100 };

/* The build makes this list from symbols.txt. */
#define HIP_ENTRY(name) FORWARD(name, hipErrorNoDevice)
#include "hip_entries.h"

/* A program's static constructors call these, often long before it wants a GPU. */
#define HIP_DECLARATION(name) \
    EXPORT word name(WORDS) { return rocemu_declare(#name, ARGUMENTS), a; }

HIP_DECLARATION(__hipRegisterFatBinary) /* Its argument becomes the handle that the others get. */
HIP_DECLARATION(__hipRegisterFunction)
HIP_DECLARATION(__hipRegisterVar)

EXPORT void __hipRegisterManagedVar(WORDS) { rocemu_declare_now(__func__, ARGUMENTS); }

EXPORT void __hipUnregisterFatBinary(WORDS) {
    if (rocemu_withdraw(a)) rocemu_call(__func__, ARGUMENTS, hipErrorNoDevice);
}

/* `<<<>>>` makes these two calls before each launch. Neither needs a round trip. */
EXPORT word __hipPushCallConfiguration(WORDS) {
    if (rocemu_post(__func__, ARGUMENTS)) return hipSuccess;
    return rocemu_call(__func__, ARGUMENTS, hipErrorNoDevice);
}

EXPORT word __hipPopCallConfiguration(WORDS) {
    enum { GRID = 0, BLOCK = 2, SHARED = 4, STREAM = 5, DIM3_BYTES = 12 };
    const word *pushed = rocemu_just_posted("__hipPushCallConfiguration");
    if (pushed && a && b && c && d) {
        memcpy((void *)a, pushed + GRID, DIM3_BYTES);
        memcpy((void *)b, pushed + BLOCK, DIM3_BYTES);
        *(word *)c = pushed[SHARED];
        *(word *)d = pushed[STREAM];
        if (rocemu_post(__func__, ARGUMENTS)) return hipSuccess;
    }
    return rocemu_call(__func__, ARGUMENTS, hipErrorNoDevice);
}

/* Callers read the count without looking at the error. */
EXPORT int hipGetDeviceCount(int *count) {
    int found = 0; /* Stored once, as threads may share the variable. */
    word out = count ? (word)&found : 0;
    int status = rocemu_call(__func__, (word[CALL_WORDS]){out}, hipErrorNoDevice);
    if (count) *count = found;
    return status;
}

enum { PER_THREAD_STREAM = 2 };

EXPORT int hipGetProcAddress(const char *name, void **function, int version, uint64_t flags,
                             int *status) {
    enum { FOUND, NOT_FOUND, FIRST_R0600_VERSION = 600 };
    if (!name || !function) return hipErrorInvalidValue;
    Dl_info self;
    dladdr((void *)hipGetProcAddress, &self);
    void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    const char *suffixes[] = {
        flags == PER_THREAD_STREAM ? "_spt" : NULL,
        version >= FIRST_R0600_VERSION ? "R0600" : NULL,
        "",
    };
    *function = NULL;
    for (int i = 0; i < 3 && !*function && strstr(name, "hip"); i++) {
        char symbol[256];
        if (!suffixes[i]) continue;
        snprintf(symbol, sizeof symbol, "%s%s", name, suffixes[i]);
        *function = dlsym(library, symbol);
    }
    dlclose(library);
    if (status) *status = *function ? FOUND : NOT_FOUND;
    return *function ? hipSuccess : hipErrorInvalidValue;
}

EXPORT int hipGetDriverEntryPoint(const char *name, void **function, uint64_t flags, int *status) {
    return hipGetProcAddress(name, function, INT_MAX, flags, status);
}

EXPORT int hipGetProcAddress_spt(const char *name, void **function, int version, uint64_t flags,
                                 int *status) {
    return hipGetProcAddress(name, function, version, flags ?: PER_THREAD_STREAM, status);
}

EXPORT int hipGetDriverEntryPoint_spt(const char *name, void **function, uint64_t flags,
                                      int *status) {
    return hipGetProcAddress_spt(name, function, INT_MAX, flags, status);
}

/* The one function whose result is a struct. */
typedef struct {
    int x, y, z, w, kind;
} hipChannelFormatDesc;

EXPORT hipChannelFormatDesc hipCreateChannelDesc(int x, int y, int z, int w, int kind) {
    return (hipChannelFormatDesc){x, y, z, w, kind};
}

/* The build makes this table from errors.txt. */
static const struct error {
    int code;
    const char *name, *meaning;
} errors[] = {
#include "hip_errors.h"
};

static const struct error *find_error(int code) {
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == code) return &errors[i];
    return NULL;
}

EXPORT int hipDrvGetErrorName(int code, const char **name) {
    const struct error *error = find_error(code);
    if (error && name) *name = error->name;
    return error && name ? hipSuccess : hipErrorInvalidValue;
}

EXPORT int hipDrvGetErrorString(int code, const char **meaning) {
    const struct error *error = find_error(code);
    if (error && meaning) *meaning = error->meaning;
    return error && meaning ? hipSuccess : hipErrorInvalidValue;
}

EXPORT const char *hipGetErrorName(int code) {
    const struct error *error = find_error(code);
    return error ? error->name : "hipErrorUnknown";
}

EXPORT const char *hipGetErrorString(int code) {
    const struct error *error = find_error(code);
    return error ? error->meaning : "unknown error";
}
