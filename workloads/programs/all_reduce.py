"""A program to trace: an AllReduce and a Broadcast.

    python all_reduce.py RANKS          a thread for each rank
    python all_reduce.py RANKS FOLDER   one rank, OMPI_COMM_WORLD_RANK, which meets the others there

It needs only the libraries, so it runs on real GPUs too.
"""

import ctypes
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

COUNT = 1000
_INT32, _SUM = 2, 0
_TO_DEVICE, _TO_HOST = 1, 2


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"a call failed with {status}")


class _UniqueId(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 128),)


def _shared_id(rccl: ctypes.CDLL, rank: int, folder: Path) -> _UniqueId:
    if rank == 0:
        _check(rccl.ncclGetUniqueId(byref(made := _UniqueId())))
        (folder / "partial").write_bytes(made)
        (folder / "partial").rename(folder / "id")
    deadline = time.monotonic() + 120
    while not (folder / "id").exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return _UniqueId.from_buffer_copy((folder / "id").read_bytes())


def main(ranks: int, folder: Path | None) -> None:
    hip, rccl, roctx = map(
        ctypes.CDLL, ("libamdhip64.so", "librccl.so", "librocprofiler-sdk-roctx.so")
    )
    comms = (c_void_p * ranks)()

    def run_rank(rank: int) -> None:
        comm, buffer, stream = c_void_p(comms[rank]), c_void_p(), c_void_p()
        values = (ctypes.c_int32 * COUNT)(*[rank + 1] * COUNT)
        count, size = c_size_t(COUNT), c_size_t(ctypes.sizeof(values))
        _check(hip.hipSetDevice(rank))
        if folder:
            _check(rccl.ncclCommInitRank(byref(comm), ranks, _shared_id(rccl, rank, folder), rank))
        _check(hip.hipStreamCreate(byref(stream)))
        _check(hip.hipMalloc(byref(buffer), size))
        _check(hip.hipMemcpy(buffer, values, size, _TO_DEVICE))
        roctx.roctxRangePushA(f"rank {rank}".encode())
        _check(rccl.ncclAllReduce(buffer, buffer, count, _INT32, _SUM, comm, stream))
        _check(rccl.ncclBroadcast(buffer, buffer, count, _INT32, 0, comm, stream))
        _check(hip.hipStreamSynchronize(stream))
        roctx.roctxRangePop()
        _check(hip.hipMemcpy(values, buffer, size, _TO_HOST))
        _check(hip.hipFree(buffer))
        _check(rccl.ncclCommDestroy(comm))
        if set(values) != {ranks * (ranks + 1) // 2}:
            raise RuntimeError(f"rank {rank} has the wrong sum")

    if folder:
        return run_rank(int(os.environ["OMPI_COMM_WORLD_RANK"]))
    _check(rccl.ncclCommInitAll(comms, ranks, None))
    with ThreadPoolExecutor(ranks) as threads:
        list(threads.map(run_rank, range(ranks)))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else None)
