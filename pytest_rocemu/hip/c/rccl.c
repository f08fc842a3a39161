/* librccl.so. Every call is forwarded. */
#include "rocemu.h"

enum { ncclSystemError = 2 };

/* The build makes this list from the header. */
#define RCCL_ENTRY(name) FORWARD(name, ncclSystemError)
#include "rccl_entries.h"

FORWARD(ncclGetErrorString, (word)"no emulator is serving this program")
FORWARD(ncclGetLastError, (word)"no emulator is serving this program")

/* Newer calls that programs may link to. The emulator refuses them. */
RCCL_ENTRY(ncclAllReduceWithBias)
RCCL_ENTRY(ncclCommGetUniqueId)
RCCL_ENTRY(ncclCommGrow)
RCCL_ENTRY(ncclCommRevoke)
RCCL_ENTRY(ncclCommShrink)
RCCL_ENTRY(ncclGroupSimulateEnd)
