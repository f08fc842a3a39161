#include <hip/hip_ext.h>
