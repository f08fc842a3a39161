"""All that we use or replace of Triton beyond its documented interface."""

import contextlib
import gc
import importlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from triton import knobs
from triton.backends.amd import compiler
from triton.backends.amd.driver import HIPDriver
from triton.compiler import CompiledKernel
from triton.runtime import _allocation
from triton.runtime.autotuner import Autotuner

from pytest_rocemu.patching import replaced

Allocator = Callable[[int, int, int], Any]

# `triton.runtime` has other objects under these modules' names.
_jit: Any = importlib.import_module("triton.runtime.jit")
_compiler: Any = importlib.import_module("triton.compiler.compiler")
_drivers: Any = importlib.import_module("triton.runtime.driver")

# Triton's own versions of what we replace.
run_tuner, bench_config, prune_configs = Autotuner.run, Autotuner._bench, Autotuner.prune_configs
specialize, is_within_2gb = _jit.native_specialize_impl, compiler.HIPBackend.is_within_2gb
compute_cache_key, hash_options = _jit.compute_cache_key, compiler.HIPOptions.hash


@contextlib.contextmanager
def active_driver(driver: object) -> Iterator[None]:
    """Libraries ask the back ends, too, whether the GPU is theirs."""
    with (
        replaced(_drivers.driver, _active=driver, _default=driver),
        replaced(HIPDriver, is_active=staticmethod(lambda: True)),
    ):
        yield


def forget_compiled_kernels() -> None:
    """Triton keeps no list of its functions."""
    kinds = {_jit.JITFunction, *_jit.JITFunction.__subclasses__()}
    for each in gc.get_objects():
        if type(each) in kinds:
            getattr(each, "device_caches", {}).clear()
    _compiler.max_shared_mem.cache_clear()


@contextlib.contextmanager
def driver_of_last_resort(make_driver: Callable[[], object]) -> Iterator[None]:
    """Where Triton finds no GPU, it gets this driver until the block ends."""
    find_real_driver, made = _drivers._create_driver, []

    def find_driver() -> object:
        with contextlib.suppress(RuntimeError):
            return find_real_driver()
        made.append(make_driver())
        return made[-1]

    try:
        with replaced(_drivers, _create_driver=find_driver):
            yield
    finally:
        for slot in ("_default", "_active"):
            if getattr(_drivers.driver, slot) in made:
                setattr(_drivers.driver, slot, None)


def autotuning_with(
    *,
    run: Callable[..., Any],
    prune: Callable[..., Any],
    bench: Callable[..., Any],
    timer: Callable[..., Any],
) -> AbstractContextManager[None]:
    # A property outranks a timer that the user gave, or that a tuner has remembered.
    do_bench = property(lambda _: timer)
    return replaced(Autotuner, run=run, prune_configs=prune, _bench=bench, do_bench=do_bench)


def without_earlier_choices(tuner: Autotuner) -> AbstractContextManager[None]:
    return replaced(tuner, cache={}, cache_results=False)


@contextlib.contextmanager
def specializing_with(
    specializer: Callable[..., Any], fits_buffer_instructions: Callable[[Any], bool]
) -> Iterator[None]:
    with (
        replaced(compiler.HIPBackend, is_within_2gb=staticmethod(fits_buffer_instructions)),
        replaced(_jit, native_specialize_impl=specializer),
    ):
        yield


@contextlib.contextmanager
def caching_with(in_memory: Callable[..., str], on_disk: Callable[..., str]) -> Iterator[None]:
    with replaced(compiler.HIPOptions, hash=on_disk), replaced(_jit, compute_cache_key=in_memory):
        yield


def cache_settings() -> dict[str, Any]:
    """Those that were set in Python. Assigning to a knob would export it to child processes too."""
    return vars(knobs.cache)


def scratch_allocator() -> Allocator:
    """The one given to `triton.set_allocator`."""
    return _allocation._allocator.get()


def profile_allocator() -> Allocator | None:
    """The one given to `triton.set_profile_allocator`."""
    chosen = _allocation._profile_allocator.get()
    return None if isinstance(chosen, _allocation.NullAllocator) else chosen


def never_unload(handle_type: type) -> None:
    """Triton hands a dying kernel to whichever driver is active by then, if there is one."""
    if not (unload := getattr(CompiledKernel, "__del__", None)):  # Before 3.8.
        return

    def finalize(kernel: CompiledKernel) -> None:
        if not isinstance(getattr(kernel, "module", None), handle_type):
            unload(kernel)

    CompiledKernel.__del__ = finalize
