"""The accuracy of our maths library, on the emulator."""

import statistics

import numpy as np
import pytest

from pytest_rocemu import Device
from pytest_rocemu.targets import all_architectures
from tests.support.maths_cases import COUNT, FUNCTIONS, errors_in_ulp, from_libm, inputs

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


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 3e-7), (np.float64, 2e-13)])
def test_special_functions(dtype, tolerance):
    """Near a zero of theirs, the error is measured against 1."""
    random = np.random.default_rng(2)
    x, y = columns = [
        random.uniform(low, high, COUNT).astype(dtype) for low, high in ((0.01, 30), (-1, 1))
    ]
    wide, unit = x.astype(np.longdouble), y.astype(np.longdouble)
    normal = statistics.NormalDist()
    expected = {
        **{
            f"{name}(x)": from_libm(name)(wide)
            for name in ["tgamma", "lgamma", "j0", "j1", "y0", "y1"]
        },
        "tgamma(-x)": from_libm("tgamma")(-wide),
        "cyl_bessel_i0(x)": np.i0(x.astype(np.float64)),
        "erfcx(x)": np.exp(wide * wide) * from_libm("erfc")(wide),
        "normcdf(y)": [normal.cdf(value) for value in y.tolist()],
        "normcdfinv(fabs(y))": [normal.inv_cdf(abs(value)) for value in y.tolist()],
        "erfinv(y)": [-normal.inv_cdf((1 - abs(v)) / 2) * np.sign(v) / 2**0.5 for v in y.tolist()],
        "rcbrt(x)": 1 / np.cbrt(wide),
        "norm3d(x, y, x)": np.sqrt(2 * wide * wide + unit * unit),
    }
    body = "".join(f"RESULT({call});" for call in expected)
    results = run("gfx950", body, len(expected), columns)
    for (call, exact), actual in zip(expected.items(), results, strict=True):
        exact = np.asarray(exact, np.float64)
        np.testing.assert_allclose(actual, exact, tolerance, tolerance, err_msg=call)
