"""Lets `torch.compile`'s default back end run its Triton kernels here."""

import functools
import sys
from typing import Any

import torch

from pytest_rocemu.imports import after_import
from pytest_rocemu.targets import Target
from pytest_rocemu.torch_cuda.untraced import untraced

_SETTINGS = {
    # Its workers and its own launcher would look for a real GPU.
    "compile_threads": 1,
    "use_static_cuda_launcher": False,
    "triton.cudagraph_trees": False,
    # Time says nothing here, and must not reach the caches of a real GPU.
    "shape_padding": False,
    "dynamic_scale_rblock": False,
    "autotune_local_cache": False,
    "bundle_triton_into_fx_graph_cache": False,
}
# Their functions remember facts of the GPU.
_REMEMBERING = ("torch.utils._triton", "torch._inductor.utils")

_targets: list[Target] = []


def install() -> None:
    for name, change in (
        ("torch._dynamo.device_interface", _rebind),
        ("torch._dynamo.guards", _allow_no_stream),
        ("torch._dynamo.utils", _allow_no_stream),
        ("torch._inductor.config", _configure),
        ("torch._inductor.runtime.triton_heuristics", _stop_at_the_first_fit),
    ):
        after_import(name, functools.partial(_change, name, change))


def _change(name: str, change: Any) -> None:
    change(sys.modules[name])


def _rebind(interfaces: Any) -> None:
    """Dynamo may have been imported before the device was there."""
    cuda = interfaces.CudaInterface
    cuda.Event, cuda.Stream = torch.cuda.Event, torch.cuda.Stream
    cuda.get_raw_stream = staticmethod(torch._C._cuda_getCurrentRawStream)
    cuda.exchange_device = staticmethod(torch.cuda._exchange_device)
    cuda.maybe_exchange_device = staticmethod(torch.cuda._maybe_exchange_device)
    torch._C._dynamo.guards._empty_strided_cuda = _empty_strided


@untraced
def _empty_strided(size: Any, stride: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def _allow_no_stream(module: Any) -> None:
    """Whatever is compiled while there is a GPU asks for its stream, even once it has gone."""
    find = module.get_current_stream

    @untraced
    def current_stream(device: torch.device) -> torch.Stream:
        return find(device) if torch.cuda.is_available() else torch.Stream("cpu")

    module.get_current_stream = current_stream


def _configure(config: Any) -> None:
    for name, value in _SETTINGS.items():
        setattr(config, name, value)


def _stop_at_the_first_fit(heuristics: Any) -> None:
    precompile = heuristics.CachingAutotuner.precompile

    @functools.wraps(precompile)
    def precompile_one(tuner: Any, *args: Any, **kwargs: Any) -> None:
        if tuner.configs and tuner.device_props.type == "hip":
            *others, last = tuner.configs
            for config in others:
                tuner.configs = [config]
                try:
                    return precompile(tuner, *args, **kwargs)
                except RuntimeError as error:
                    if "No valid triton configs" not in str(error):
                        raise
                    tuner.compile_results = []
            tuner.configs = [last]
        precompile(tuner, *args, **kwargs)

    heuristics.CachingAutotuner.precompile = precompile_one


def follow(target: Target) -> None:
    """What was compiled in this process knows its GPU only by number."""
    if _targets == [target]:
        return
    loaded = sys.modules
    remembering = [
        each for name in _REMEMBERING if name in loaded for each in vars(loaded[name]).values()
    ]
    if interfaces := loaded.get("torch._dynamo.device_interface"):
        interfaces.caching_worker_device_properties.pop("cuda", None)
    if hints := loaded.get("torch._inductor.runtime.hints"):
        hints.DeviceProperties.create.cache_clear()
    if caches := loaded.get("torch._inductor.codecache"):
        caches.CacheBase.get_system.cache_clear()
        torch.compiler.reset()
        loaded["torch._inductor.utils"].clear_caches()
    for function in remembering:
        if isinstance(function, functools._lru_cache_wrapper):
            function.cache_clear()
    _targets[:] = [target]
