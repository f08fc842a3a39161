"""What an IREE workload is: a few lines of MLIR, seeded inputs, and NumPy's answer."""

import string
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from pytest_rocemu.frontends.iree import IreeDevice
from pytest_rocemu.frontends.iree.elements import name_of

Array = NDArray[Any]
Shape = int | tuple[int, ...]

BF16 = ml_dtypes.bfloat16
_TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
_RESULTS = "rst"


class Gpu:
    """A device, and seeded inputs for it."""

    def __init__(self, device: IreeDevice) -> None:
        self.device = device
        self.rng = np.random.default_rng(0)

    def normal(self, shape: Shape, dtype: DTypeLike = np.float32) -> Array:
        return self.rng.standard_normal(shape).astype(dtype)

    def integers(self, shape: Shape, low: int, high: int, dtype: DTypeLike = np.int32) -> Array:
        return self.rng.integers(low, high, shape).astype(dtype)

    def check(
        self,
        body: str,
        *expected: Array,
        tolerance: float | None = None,
        dynamic: bool = False,
        flags: tuple[str, ...] = (),
        **inputs: Array,
    ) -> None:
        """Run `body` as a function of `inputs` that returns `%r`, `%s` and `%t`.

        In `body`, `$a` is the type of the tensor `%a`. With `dynamic`, the types leave out every
        size. `tolerance` is both relative and absolute; by default it goes by the element type.
        """
        __tracebackhide__ = True
        outputs = dict(zip(_RESULTS, map(np.asarray, expected), strict=False))
        types = {name: _type(array, dynamic) for name, array in (inputs | outputs).items()}
        parameters = ", ".join(f"%{name}: {types[name]}" for name in inputs)
        results = ", ".join(types[name] for name in outputs)
        source = (
            f"func.func @main({parameters}) -> ({results}) {{\n"
            f"{string.Template(body).substitute(types)}\n"
            f"return {', '.join(f'%{name}' for name in outputs)} : {results}\n}}\n"
        )
        main = self.device.compile(source, flags=flags)["main"]
        self.device.dispatches.clear()
        returned, _ = main.invoke(inputs.values(), download=True)
        assert self.device.dispatches, "the compiler left no kernel to run"
        for actual, wanted in zip(returned, outputs.values(), strict=True):
            _compare(actual, wanted, tolerance)


@dataclass(frozen=True)
class Workload:
    check: Callable[[Gpu], None]
    requires: tuple[str, ...]
    """Features that the target must have."""

    def run(self, device: IreeDevice) -> None:
        """Raise `AssertionError` if the GPU disagrees with NumPy."""
        self.check(Gpu(device))


WORKLOADS: dict[str, Workload] = {}


def workload(check: Callable[[Gpu], None]) -> None:
    WORKLOADS[check.__name__] = Workload(check, ())


def variants(**cases: tuple[Any, ...]) -> Callable[[Callable[..., None]], None]:
    """One workload for each keyword, whose value is the rest of the function's arguments."""

    def register(check: Callable[..., None]) -> None:
        for name, values in cases.items():
            requires = tuple(
                {_FEATURES[v] for v in values if isinstance(v, type) and v in _FEATURES}
            )

            def run(gpu: Gpu, values: tuple[Any, ...] = values) -> None:
                check(gpu, *values)

            WORKLOADS[f"{check.__name__}_{name}"] = Workload(run, requires)

    return register


_FEATURES: dict[type, str] = {
    ml_dtypes.float8_e4m3fn: "fp8_ocp",
    ml_dtypes.float8_e5m2: "fp8_ocp",
    ml_dtypes.float8_e4m3fnuz: "fp8_fnuz",
    ml_dtypes.float8_e5m2fnuz: "fp8_fnuz",
}


def element(dtype: DTypeLike) -> str:
    """The MLIR name of a type."""
    return name_of(np.dtype(dtype)).replace("cf64", "complex<f32>")


def wide(array: Array) -> Array:
    return array.astype(np.float64)


def _type(array: Array, dynamic: bool) -> str:
    extents = ["?" if dynamic else str(extent) for extent in array.shape]
    return f"tensor<{'x'.join([*extents, element(array.dtype)])}>"


def _compare(actual: Array, expected: Array, tolerance: float | None) -> None:
    __tracebackhide__ = True
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if tolerance is None:
        tolerance = _TOLERANCES.get(expected.dtype.name, 0)
    if expected.dtype.kind == "V":  # NumPy cannot compare the types of ml_dtypes.
        actual, expected = wide(actual), wide(expected)
    if tolerance:
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)
