"""The private functions and classes that a GPU's build of torch has, and `torch.cuda` calls."""

import ctypes
import importlib
import warnings
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.gpus import Gpus, current_gpus
from pytest_rocemu.runtime.settings import MAX_GPUS
from pytest_rocemu.torch_cuda import (
    current_ordinal,
    current_stream,
    dispatch,
    graphs,
    inductor,
    internals,
    memory,
    shim,
    streams,
)
from pytest_rocemu.torch_cuda.properties import DeviceProperties

_CUDA = 1  # Among torch's device types.


def install() -> None:
    with warnings.catch_warnings(action="ignore"):  # That kernels of the CUDA build are replaced.
        shim.install(memory.allocate)
    _bind_devices()
    _bind_memory()
    _bind_streams_and_graphs()
    _bind_storages()
    shim.set_gpus(MAX_GPUS)
    generators = tuple(torch.Generator(f"cuda:{ordinal}") for ordinal in range(MAX_GPUS))
    _generators.extend(generators)
    inductor.install()
    if torch.distributed.is_available():
        from pytest_rocemu.torch_cuda import distributed

        distributed.install()


def follow() -> None:
    gpus = current_gpus()
    shim.set_gpus(_count())
    internals.bind_in_cuda(default_generators=tuple(_generators[: _count()]))
    if gpus:
        dispatch.register_operators()
        inductor.follow(gpus.target)


_generators: list[torch.Generator] = []


def _gpus() -> Gpus:
    if gpus := current_gpus():
        return gpus
    raise RocemuError(
        "There is no emulated GPU here. Use the fixture rocemu_triton or rocemu_torch, pass "
        "--rocemu-cuda to pytest, or start with `rocemu run`."
    )


def _count() -> int:
    return len(gpus.indices) if (gpus := current_gpus()) else 0


def _initialize() -> None:
    _ = _gpus().options  # From here on, the variables that hide GPUs are no longer read.
    if not _count():
        raise RuntimeError("No HIP GPUs are available")
    follow()
    memory.heap()
    shim.start_autograd()


def _exchange_device(ordinal: int) -> int:
    if ordinal < 0:
        return -1
    torch.cuda.init()
    if ordinal >= _count():
        raise RuntimeError(
            f"HIP error: invalid device ordinal. There is no cuda:{ordinal} among {_count()} "
            "emulated GPUs. Ask for more with --rocemu-gpus, or `rocemu run --gpus`."
        )
    return int(shim.exchange_device(ordinal))


def _maybe_exchange_device(ordinal: int) -> int:
    """Dynamo needs the two to be distinct."""
    return _exchange_device(ordinal)


def _nothing(*args: object) -> None:
    """There is nothing to wait for, to cache or to annotate."""


def _bind_devices() -> None:
    internals.bind(
        _cuda_init=_initialize,
        _cuda_isInBadFork=memory.is_inherited,
        _cuda_getDeviceCount=_count,
        _cuda_getDevice=current_ordinal,
        _cuda_setDevice=_exchange_device,
        _cuda_exchangeDevice=_exchange_device,
        _cuda_maybeExchangeDevice=_maybe_exchange_device,
        _cuda_canDeviceAccessPeer=lambda ordinal, peer: ordinal != peer,
        _cuda_getArchFlags=lambda: _gpus().target.arch,
        _cuda_hasPrimaryContext=lambda ordinal: torch.cuda.is_initialized(),
        _cuda_synchronize=lambda: graphs.refuse_while_capturing("torch.cuda.synchronize()"),
        _cuda_sleep=_nothing,
        _cuda_ipc_collect=_nothing,
        _cuda_clearCublasWorkspaces=_nothing,
        # Attention has only its plain form here.
        _is_flash_attention_available=lambda: False,
        **dict.fromkeys(
            (f"_can_use_{kind}_attention" for kind in ("flash", "mem_efficient", "cudnn")),
            lambda *args: False,
        ),
    )
    internals.bind_in_cuda(
        _is_in_bad_fork=memory.is_inherited,
        _exchange_device=_exchange_device,
        _maybe_exchange_device=_maybe_exchange_device,
        _device_count_amdsmi=lambda: -1,
        _CudaDeviceProperties=DeviceProperties,
        _get_device_properties=lambda n: DeviceProperties.of(_gpus().target, _gpus().indices[n]),
        _cudart=SimpleNamespace(cudaMemGetInfo=_memory_info),
    )
    ranges = ("rangePushA", "rangePop", "rangeStartA", "rangeEnd", "markA")
    torch.cuda.nvtx._nvtx = SimpleNamespace(**dict.fromkeys(ranges, _nothing))


def _memory_info(ordinal: int) -> tuple[int, int]:
    return memory.available(ordinal), _gpus().target.memory_bytes


def _bind_memory() -> None:
    def statistics(ordinal: int) -> dict[str, Any]:
        return memory.accounts(ordinal).statistics()

    def reset_peaks(ordinal: int) -> None:
        memory.accounts(ordinal).reset_peaks()

    def reset_totals(ordinal: int) -> None:
        memory.accounts(ordinal).reset_totals()

    def set_fraction(fraction: float, ordinal: int) -> None:
        memory.accounts(ordinal).fraction = fraction

    internals.bind(
        _cuda_memoryStats=statistics,
        _cuda_resetPeakMemoryStats=reset_peaks,
        _cuda_resetAccumulatedMemoryStats=reset_totals,
        _cuda_setMemoryFraction=set_fraction,
        _cuda_getMemoryFraction=lambda ordinal: memory.accounts(ordinal).fraction,
        _cuda_getAllocatorBackend=lambda: "native",
        _cuda_emptyCache=memory.collect,
        _cuda_CUDAAllocator_AllocatorState=object,
        _set_cached_tensors_enabled=_nothing,
        _cuda_cudaCachingAllocator_is_enabled=lambda: True,
        _host_emptyCache=memory.collect,
        _accelerator_getDeviceStats=statistics,
        _accelerator_resetPeakStats=reset_peaks,
        _accelerator_resetAccumulatedStats=reset_totals,
        _accelerator_getMemoryInfo=_memory_info,
        _accelerator_isAllocatorInitialized=torch.cuda.is_initialized,
        _accelerator_emptyCache=memory.collect,
        _accelerator_emptyHostCache=memory.collect,
    )


def _bind_streams_and_graphs() -> None:
    def set_stream(stream_id: int, device_index: int, device_type: int) -> None:
        _exchange_device(device_index)
        shim.set_stream(device_index, stream_id)

    internals.bind(
        _CudaStreamBase=streams.StreamBase,
        _CudaEventBase=streams.EventBase,
        _cuda_getCurrentRawStream=current_stream,
        _cuda_getCurrentStream=lambda ordinal: (shim.stream(ordinal), ordinal, _CUDA),
        _cuda_getDefaultStream=lambda ordinal: (0, ordinal, _CUDA),
        _cuda_getStreamFromExternal=lambda stream, ordinal: (stream, ordinal, _CUDA),
        _cuda_setStream=set_stream,
        _CUDAGraph=graphs.GraphBase,
        _graph_pool_handle=graphs.new_pool,
        _cuda_isCurrentStreamCapturing=lambda: bool(graphs.current_capture()),
    )
    # Their classes derive from those, and so have to be made again.
    for module in map(importlib.reload, (torch.cuda.streams, torch.cuda.graphs)):
        shared = vars(module).keys() & torch.cuda.__all__
        internals.bind_in_cuda(**{name: getattr(module, name) for name in shared})


def _bind_storages() -> None:
    """Their C++ calls torch's own allocator by name, or refuses in a CPU build."""
    base = torch._C.StorageBase

    def new(cls: type, *args: Any, **options: Any) -> torch.UntypedStorage:
        device = options.get("device")
        if device is None or torch.device(device).type != "cuda":
            return base.__new__(cls, *args, **options)
        make = torch.tensor if args and not isinstance(args[0], int) else torch.empty
        return make(*args or [0], dtype=torch.uint8, device=device).untyped_storage()

    def resize(storage: torch.UntypedStorage, size: int) -> torch.UntypedStorage:
        if storage.device.type != "cuda":
            return base.resize_(storage, size)
        with internals.BelowAutograd():
            empty = torch.ops.aten.empty.memory_format  # As in `host`: there may be no GPU now.
            resized = empty([size], dtype=torch.uint8, device=storage.device).untyped_storage()
            if kept := min(size, storage.nbytes()):
                memory.heap().reach(storage.data_ptr(), storage.data_ptr(), kept)
                ctypes.memmove(resized.data_ptr(), storage.data_ptr(), kept)
            shim.swap_bytes(storage._cdata, resized._cdata)
        return storage

    def share(storage: torch.UntypedStorage) -> NoReturn:
        raise RocemuError(
            "An emulated cuda tensor cannot be sent to another process. Send `tensor.cpu()`."
        )

    torch.UntypedStorage._share_cuda_ = share
    torch.UntypedStorage.__new__ = new
    torch.UntypedStorage.resize_ = resize
