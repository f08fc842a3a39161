// libc++ looks here for the one C library type that <algorithm> mentions.
#pragma once

typedef struct { long __state; } mbstate_t;
