/* libroctx64.so and librocprofiler-sdk-roctx.so. Every call is forwarded. */
#include "rocemu.h"

FORWARD(roctxMarkA, 0)
FORWARD(roctxRangePushA, 0)
FORWARD(roctxRangePop, 0)
FORWARD(roctxRangeStartA, 0)
FORWARD(roctxRangeStop, 0)
FORWARD(roctxProfilerPause, 0)
FORWARD(roctxProfilerResume, 0)
FORWARD(roctxGetThreadId, 1)
FORWARD(roctxNameOsThread, 0)
FORWARD(roctxNameHipDevice, 0)
FORWARD(roctxNameHipStream, 0)
FORWARD(roctxNameHsaAgent, 0)
