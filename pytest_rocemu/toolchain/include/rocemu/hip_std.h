// The C library's names in namespace std, and the settings under which ziglang's libc++ gives
// <type_traits>, <limits>, <array>, <algorithm> and the like to kernels.
#pragma once

#include "hip_host.h"
#include "hip_math.h"
#include "hip_special.h"

#define _LIBCPP_ABI_VERSION 1
#define _LIBCPP_ABI_NAMESPACE __1
#define _LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS
#define _LIBCPP_HARDENING_MODE _LIBCPP_HARDENING_MODE_NONE
#define _LIBCPP_ASSERTION_SEMANTIC_DEFAULT _LIBCPP_ASSERTION_SEMANTIC_IGNORE
#define _LIBCPP_PSTL_BACKEND_SERIAL
#define _LIBCPP_REMOVE_TRANSITIVE_INCLUDES

#define __ROCEMU_USING_BOTH(name) using ::name, ::name##f;
#define __ROCEMU_USING_INTEGERS(bits)                                                   \
  using ::int##bits##_t, ::int_least##bits##_t, ::int_fast##bits##_t, ::uint##bits##_t, \
      ::uint_least##bits##_t, ::uint_fast##bits##_t;

namespace std {
__ROCEMU_UNARY(__ROCEMU_USING_BOTH)
__ROCEMU_BINARY(__ROCEMU_USING_BOTH)
using ::fma, ::fmaf, ::ldexp, ::scalbn, ::frexp, ::modf, ::ilogb, ::nextafter, ::lrint, ::llrint,
    ::lround, ::llround, ::isnan, ::isinf, ::isfinite, ::isnormal, ::signbit, ::nan, ::nanf,
    ::abs, ::labs, ::llabs, ::remquo, ::scalbln, ::fpclassify, ::isgreater, ::isgreaterequal,
    ::isless, ::islessequal, ::islessgreater, ::isunordered;
using ::memcpy, ::memmove, ::memset, ::printf, ::abort;
using ::fprintf, ::exit, ::malloc, ::calloc, ::free;
using ::size_t, ::ptrdiff_t, ::intptr_t, ::uintptr_t, ::intmax_t, ::uintmax_t;
using nullptr_t = decltype(nullptr);
__ROCEMU_USING_INTEGERS(8)
__ROCEMU_USING_INTEGERS(16)
__ROCEMU_USING_INTEGERS(32)
__ROCEMU_USING_INTEGERS(64)
}  // namespace std
