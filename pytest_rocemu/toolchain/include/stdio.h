#include "rocemu/printf.h"
