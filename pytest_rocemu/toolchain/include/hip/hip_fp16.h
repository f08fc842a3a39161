#include "hip_runtime.h"

using namespace __rocemu_short_names;
