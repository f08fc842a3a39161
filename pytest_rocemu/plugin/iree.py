"""The fixtures that compile, run and benchmark IREE modules."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.plugin.device import device_options
from pytest_rocemu.plugin.tools import missing_tool
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu.frontends.iree import IreeDevice
    from pytest_rocemu.frontends.iree.benchmark import Benchmark
    from pytest_rocemu.frontends.iree.compiler import Mlir


def require_iree() -> None:
    from pytest_rocemu.frontends.iree.installation import IreeMissing, chosen_build, find_tool

    try:
        if not chosen_build():
            find_tool("iree-compile")
            find_tool("iree-run-module")
    except IreeMissing as error:
        missing_tool(str(error))


def open_device(
    item: pytest.Item, target: Target, runtime_flags: Iterable[str] = (), **defaults: Any
) -> IreeDevice:
    from pytest_rocemu.frontends.iree import IreeDevice

    require_iree()
    flags = [*runtime_flags, *item.config.getoption("rocemu_iree_runtime_flags")]
    options = defaults | device_options(item)
    return IreeDevice(target, runtime_flags=flags, folder=item.path.parent, **options)


@pytest.fixture
def rocemu_iree(request: pytest.FixtureRequest, rocemu_target: Target) -> Iterator[IreeDevice]:
    """An emulated GPU behind IREE's HIP driver: `rocemu_iree.compile(mlir)["main"](array)`."""
    with open_device(request.node, rocemu_target) as device:
        yield device


@pytest.fixture
def rocemu_iree_compile(
    request: pytest.FixtureRequest, rocemu_target: Target, tmp_path: Path
) -> Callable[..., Path]:
    """Compile MLIR for the test's target (cached), and return the path of the `.vmfb` file."""
    from pytest_rocemu.frontends.iree import compile_mlir

    require_iree()
    numbers = itertools.count()

    def compile(source: Mlir, *, flags: str | Iterable[str] = ()) -> Path:
        __tracebackhide__ = True
        module = compile_mlir(source, rocemu_target, flags=flags, folder=request.path.parent)
        return module.save(tmp_path / f"module-{next(numbers)}.vmfb")

    return compile


@pytest.fixture
def rocemu_iree_benchmark(
    request: pytest.FixtureRequest, rocemu_target: Target
) -> Callable[..., Benchmark]:
    """Run `iree-benchmark-module`: `benchmark(vmfb_or_module, "main", *inputs, iterations=1)`."""
    from pytest_rocemu.frontends.iree.benchmark import benchmark_module

    require_iree()

    def benchmark(module: Any, function: str, *inputs: object, **options: Any) -> Benchmark:
        __tracebackhide__ = True
        options.setdefault("device_options", device_options(request.node))
        return benchmark_module(module, rocemu_target, function, *inputs, **options)

    return benchmark
