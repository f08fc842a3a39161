"""`COUNT TYPE...`: sums the two halves of the file named after each type, with AMD's bindings."""

import sys
from pathlib import Path

from rocm.bindings import hip, rccl


def checked(reply):
    status, *values = reply if isinstance(reply, tuple) else (reply,)
    assert int(status) == 0, status
    return values[0] if values else None


count, *type_names = sys.argv[1:]
unique_id = checked(rccl.ncclGetUniqueId())
comms, streams = [], []
checked(rccl.ncclGroupStart())
for rank in range(2):
    checked(hip.hipSetDevice(rank))
    streams.append(checked(hip.hipStreamCreate()))
    comms.append(checked(rccl.ncclCommInitRank(2, unique_id, rank)))
checked(rccl.ncclGroupEnd())

for name in type_names:
    data, datatype = Path(name).read_bytes(), rccl.ncclDataType_t[name]
    size, anywhere = len(data) // 2, hip.hipMemcpyKind.hipMemcpyDefault
    halves, buffers = [bytearray(data[:size]), bytearray(data[size:])], []
    checked(rccl.ncclGroupStart())
    for rank in range(2):
        checked(hip.hipSetDevice(rank))
        buffers.append(buffer := checked(hip.hipMalloc(size)))
        checked(hip.hipMemcpy(buffer, halves[rank], size, anywhere))
        operation = int(count), datatype, rccl.ncclRedOp_t.ncclSum
        checked(rccl.ncclAllReduce(buffer, buffer, *operation, comms[rank], streams[rank]))
    checked(rccl.ncclGroupEnd())
    for rank in range(2):
        checked(hip.hipStreamSynchronize(streams[rank]))
        checked(hip.hipMemcpy(halves[rank], buffers[rank], size, anywhere))
    Path(name).write_bytes(b"".join(halves))

for comm in comms:
    checked(rccl.ncclCommDestroy(comm))
