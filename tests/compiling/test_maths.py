"""The accuracy of our maths library, on the emulator."""

import numpy as np
import pytest

from pytest_rocemu import Device
from pytest_rocemu.targets import all_architectures
from tests.support.maths_cases import COUNT, FUNCTIONS, errors_in_ulp, inputs

EVERY_ARCH = [
    pytest.param(target, marks=() if target.arch == "gfx950" else pytest.mark.postsubmit)
    for target in all_architectures()
]


def run(target, body, rows, columns, **options):
    """`body` computes `rows` results from x and y, the two columns' elements."""
    source = f"""#include <math.h>
        #ifdef __HIP__
        #define KERNEL extern "C" __global__
        #else
        #define KERNEL __attribute__((amdgpu_kernel))
        #endif
        KERNEL void k(T* out, const T* xs, const T* ys) {{
          int i = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
          T x = xs[i], y = ys[i];
          out += i - {COUNT};
          #define RESULT(value) *(out += {COUNT}) = value
          {body}
        }}"""
    dtype = columns[0].dtype
    with Device(target) as device:
        defines = {"T": "float" if dtype == np.float32 else "double"}
        kernel = device.compile(source, defines=defines, **options)["k"]
        out = device.zeros((rows, COUNT), dtype)
        kernel.launch(grid=COUNT // 256, block=256, args=(out, *map(device.to_device, columns)))
        return out.numpy()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("target", EVERY_ARCH, ids=str)
def test_errors_stay_within_their_bounds(target, dtype):
    calls = (
        f"{name}({'x, y' if arity == 2 else 'x'})" for name, (_, arity, _) in FUNCTIONS.items()
    )
    columns = inputs(dtype)
    results = run(target, "".join(f"RESULT({call});" for call in calls), len(FUNCTIONS), columns)
    too_large = {}
    for (name, (_, _, bound)), actual in zip(FUNCTIONS.items(), results, strict=True):
        errors = errors_in_ulp(name, columns, actual)
        worst = errors.argmax()
        if errors[worst] > bound:
            too_large[name] = (errors[worst], columns[0][worst], columns[1][worst], actual[worst])
    assert not too_large


def test_exact_functions_from_c():
    x, y = columns = inputs(np.float64)
    body = """int n; T whole;
        RESULT(frexp(x, &n)); RESULT(isfinite(x) ? n : 0); RESULT(modf(x, &whole)); RESULT(whole);
        RESULT(nextafter(x, y)); RESULT(ldexp(x, -3)); RESULT(fmin(x, y)); RESULT(pow(i % 9, 3));"""
    with np.errstate(all="ignore"):
        expected = [*np.frexp(x), *np.modf(x), np.nextafter(x, y), x / 8, np.fmin(x, y)]
    expected.append((np.arange(COUNT) % 9) ** 3)
    np.testing.assert_array_equal(run("gfx942", body, 8, columns, language="c"), expected)
