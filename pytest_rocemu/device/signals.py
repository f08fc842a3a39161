"""Signals: counters in memory, by which a GPU says that it has finished something."""

import ctypes

USER_SIGNAL = 1


class Signal(ctypes.Structure):
    """ROCm's `amd_signal_t`. A signal's handle is its address."""

    _fields_ = (
        ("kind", ctypes.c_int64),
        ("value", ctypes.c_int64),
        ("mailbox", ctypes.c_uint64),
        ("event", ctypes.c_uint64),
        ("start", ctypes.c_uint64),  # nanoseconds of the host's monotonic clock
        ("end", ctypes.c_uint64),
    )
