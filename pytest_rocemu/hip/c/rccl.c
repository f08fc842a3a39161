/* librccl.so. Every call is forwarded. */
#include "rocemu.h"

enum { ncclSystemError = 2 };

/* Each call has a second name, through which profilers that replace the first reach it. */
#define BOTH_NAMES(name, no_emulator) \
    FORWARD(name, no_emulator) EXPORT word p##name(WORDS) __attribute__((alias(#name)));

/* The build makes this list from the header. */
#define RCCL_ENTRY(name) BOTH_NAMES(name, ncclSystemError)
#include "rccl_entries.h"

BOTH_NAMES(ncclGetErrorString, (word)"no emulator is serving this program")
BOTH_NAMES(ncclGetLastError, (word)"no emulator is serving this program")
BOTH_NAMES(ncclResetDebugInit, 0)

/* Newer calls that programs may link to. The emulator refuses them. */
RCCL_ENTRY(ncclCommGetUniqueId)
RCCL_ENTRY(ncclCommGrow)
RCCL_ENTRY(ncclCommRevoke)
