/* libhiprtc.so. The emulator compiles, so that the program needs no compiler of its own. */
#include "rocemu.h"

enum { INVALID_INPUT = 3, INTERNAL_ERROR = 11, LINKING = 100 };

/* The build makes both lists from the header. */
#define HIPRTC_ENTRY(name) FORWARD(name, INTERNAL_ERROR)
#include "hiprtc_entries.h"

static const char *const results[] = {
#include "hiprtc_results.h"
};

EXPORT const char *hiprtcGetErrorString(unsigned result) {
    if (result == LINKING) return results[INTERNAL_ERROR + 1];
    return result <= INTERNAL_ERROR ? results[result] : "Invalid HIPRTC error code";
}

/* As in ROCm, this is the version of the NVRTC interface that it follows. */
EXPORT int hiprtcVersion(int *major, int *minor) {
    if (!major || !minor) return INVALID_INPUT;
    *major = 9, *minor = 0;
    return 0;
}
