"""Lets `torch.compile`'s default back end run its Triton kernels here."""

import functools
import sys
from typing import Any

import torch

from pytest_rocemu.targets import Target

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

_targets: list[Target] = []


def install_in_dynamo() -> None:
    """It may have been imported before the device was there."""
    from torch._dynamo.device_interface import CudaInterface

    CudaInterface.Event, CudaInterface.Stream = torch.cuda.Event, torch.cuda.Stream
    CudaInterface.get_raw_stream = staticmethod(torch._C._cuda_getCurrentRawStream)
    CudaInterface.exchange_device = staticmethod(torch.cuda._exchange_device)
    CudaInterface.maybe_exchange_device = staticmethod(torch.cuda._maybe_exchange_device)
    torch._C._dynamo.guards._empty_strided_cuda = _empty_strided


def relax_stream_guards() -> None:
    """What was compiled while there was a GPU is to be compiled again without one, not to fail."""
    guards: Any = sys.modules["torch._dynamo.guards"]
    find = guards.get_current_stream

    def current_stream(device: torch.device) -> Any:
        return find(device) if torch.cuda.is_available() else None

    guards.get_current_stream = current_stream


def _empty_strided(size: Any, stride: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def configure() -> None:
    config = sys.modules["torch._inductor.config"]
    for name, value in _SETTINGS.items():
        setattr(config, name, value)


def stop_at_the_first_fit() -> None:
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    precompile = CachingAutotuner.precompile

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

    CachingAutotuner.precompile = precompile_one


def follow(target: Target) -> None:
    """What was compiled in this process knows its GPU only by number."""
    if _targets != [target] and "torch._dynamo" in sys.modules:
        from torch._dynamo import device_interface
        from torch._inductor import codecache, utils
        from torch._inductor.runtime.hints import DeviceProperties
        from torch.utils import _triton

        if _targets:
            torch.compiler.reset()
            utils.clear_caches()
        device_interface.caching_worker_device_properties.pop("cuda", None)
        remembering = [DeviceProperties.create, codecache.CacheBase.get_system]
        for function in *remembering, *vars(_triton).values(), *vars(utils).values():
            if isinstance(function, functools._lru_cache_wrapper):
                function.cache_clear()
    _targets[:] = [target]
