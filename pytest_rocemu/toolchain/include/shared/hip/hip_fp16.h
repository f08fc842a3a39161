#pragma once

#ifdef __cplusplus
#include "rocemu/half.h"

#ifdef __ROCEMU_KERNELS_ALONE
using namespace __rocemu_short_names;
#elif !defined(HIP_NO_HALF)
using __rocemu_short_names::half;
using __rocemu_short_names::half2;
#endif
#endif
