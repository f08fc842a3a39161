"""Against outputs of a W7900 (gfx1100) and an R9700 (gfx1201), which are the same.

The captures and their digests are from ROCm/rocm-systems, emulation/rocjitsu/tests.
"""

import functools

import numba
import numpy as np
import pytest

from tests.hardware.one_wave import cases_in, run
from tests.support.assembly import device

SOURCE = """
#define KERNEL(name, function)                                                          \\
  __attribute__((amdgpu_kernel)) void name(float *x) {                                  \\
    x += __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();    \\
    *x = __builtin_amdgcn_##function(*x);                                               \\
  }
KERNEL(v_rcp, rcpf) KERNEL(v_rsq, rsqf) KERNEL(v_sqrt, sqrtf)
KERNEL(v_log, logf) KERNEL(v_exp, exp2f)
"""
# Each is an argument and its result.
CAPTURES = {
    "rcp": """3f800000 3f800000 3f800001 3f7ffffe 3f81ffff 3f7c0fc3 3f820000 3f7c0fc1
        3f83ffff 3f783e12 3f840000 3f783e10 3fc00000 3f2aaaaa 3fffffff 3f000001 3f802922 3f7fadd6
        3f932edd 3f5ea262 3fb0333c 3f39f868 3ffff486 3f0005be 00800000 7e800000 7f000000 00000000
        00000001 7f800000 7fa12345 7fe12345 bfc00000 bf2aaaaa ff000000 80000000
        80000001 ff800000""",
    "rsq": """3f800000 3f800000 3f800001 3f7fffff 3f83ffff 3f7c1765 3f840000 3f7c1764
        3f8040c4 3f7fbf55 3f80cab3 3f7f363d 3fbfffff 3f5105ec 3fc00000 3f5105ec 3fffffff 3f3504f3
        40000000 3f3504f3 40000001 3f3504f2 4003ffff 3f32416a 40040000 3f32416a 403fffff 3f13cd3b
        40400000 3f13cd3a 407fffff 3f000000 00000000 7f800000 80000000 ff800000 00000001 7f800000
        80000001 ff800000 bf800000 ffc00000 ff800000 ffc00000 7f800000 00000000 7fa12345 7fe12345
        ffa12345 ffe12345""",
    "sqrt": """3f7a2707 3f7d0f30 3f800001 3f800000 3f800005 3f800002 3f80005f 3f800030
        3f8015ee 3f800af7 4005a8f7 3fb8fa71 3f823902 3f811b48 4006e699 3fb9d5ba 3f8339a8 3f819a42
        400659f1 3fb974bf 00800001 20000000 00ffffff 203504f3 01000001 203504f4 3fffffff 3fb504f3
        407fffff 3fffffff 7e800001 5f000000 7f7fffff 5f7fffff 00000000 00000000 80000000 80000000
        00000001 00000000 80000001 80000000 bf800000 ffc00000 ff800000 ffc00000 7f800000 7f800000
        7fa12345 7fe12345 ffa12345 ffe12345""",
    "log": """3f000000 bf800000 3f7bffff bcba1fa3 3f7c0000 bcba1f74 3f7c0001 bcba1f46
        3f7dffec bc396b23 3f7dffff bc39643a 3f7e0000 bc3963dd 3f7e0001 bc396380 3f7ff5cb b96ba0e4
        3f7ffffd b48a7fae 3f7ffffe b438aa3c 3f7fffff b3b8aa3c 3f800000 00000000 3f800001 3438aa3b
        3f800005 3566d4c6 3f800006 358a7faa 3f800043 37415204 3f800c30 3a0ca2fa 3f80ffff 3c37f1ce
        3f810000 3c37f286 3f810001 3c37f33d 3f81ffff 3cb73c5a 3f820000 3cb73cb4 3f820001 3cb73d0f
        3f835d48 3d19508b 3f83ffff 3d35d66f 3f840000 3d35d69c 3f85ffff 3d8759af 3f860000 3d8759c5
        3f860001 3d8759db 3fffffff 3f7fffff""",
    "exp": """337fffff 3f800000 33800000 3f800000 33800001 3f800000 b37fffff 3f800000
        b3800000 3f7fffff b3800001 3f7fffff 42ffffff 7f7fffa7 43000000 7f800000 c2fc0000 00800000
        c2fc0001 00000000 3f0567ec 3fb7b03d c114ed44 3acecc1e 35500000 3f800004 3e000090 3f8b95d0
        3e80001e 3f9837f6 3ec0001a 3fa5fedc 3f000013 3fb504fc 3f20002a 3fc56740 3f40006f 3fd7453e
        3f600022 3feac0dc""",
}
# An argument, its sine and its cosine.
TURNS = """00000000 00000000 3f800000 80000000 80000000 3f800000 00000001 00000006 3f800000
    80000001 80000006 3f800000 007fffff 01c90fd3 3f800000 00800000 01c90fd5 3f800000
    39bfffff 3b16cbdf 3f7fffd3 39c00000 3b16cbdf 3f7fffd3 39ffffff 3b490fbe 3f7fffb1
    3a000000 3b490fcb 3f7fffb1 3e000000 3f3504f4 3f3504f3 3e7fffff 3f800000 33c90fd9
    3e800000 3f800000 00000000 3f000000 00000000 bf800000 3f800000 00000000 3f800000
    7f7fffff 00000000 3f800000 ff7fffff 00000000 3f800000 7f800000 ffc00000 ffc00000
    ff800000 ffc00000 ffc00000 3aab9885 3c06c500 3f7ffdc8 3b8419b1 3ccf7b0d 3f7feaf9
    3bcf188b 3d229c2d 3f7fcc55 3c98be2d 3def6125 3f7e3ec8 3d2001fb 3e78d2d0 3f7853c7
    3d6002f3 3eac7f01 3f7108a3 3dc084ad 3f0e9072 3f54a13b 3df0010d 3f2bebe5 3f3dae6b
    3e7f2800 3f7fff1f 3ba9a533 3e7ff600 3f7fffff 397b53d7 3e7fff08 3f800000 37c2c761
    3e7ffff1 3f800000 35bc7ee2 3e7ffa50 3f800000 390ef149 3efffd28 390ef149 bf800000
    3f3ffe94 bf800000 b90ef149 3f7ffe94 b90ef149 3f800000"""
# Of all 65,536 halves, by MODE's denormal field and FP16_OVFL.
# Log and exp, outside IEEE mode and in it.
HALF_DIGESTS = {
    (0, 0): "7ec126a2efb7cc29 7b139780c1becc29 c64da58f553026d8 a9b68cfe7b8372d8",
    (0, 1): "f5160d9ac46aec29 3999dfce791d6c29 689733bef391b6d8 bdc5546b38d182d8",
    (1, 0): "1a7dc0df37544143 ab561022e31ba143 c64da58f553026d8 a9b68cfe7b8372d8",
    (1, 1): "07029e1e69dff32b ab21f15c2191eb2b 689733bef391b6d8 bdc5546b38d182d8",
    (2, 0): "7ec126a2efb7cc29 7b139780c1becc29 590d5c6485394589 7a49d8175530c589",
    (2, 1): "f5160d9ac46aec29 3999dfce791d6c29 610235de125ed589 36d64dcb7d64d589",
    (3, 0): "1a7dc0df37544143 ab561022e31ba143 590d5c6485394589 7a49d8175530c589",
    (3, 1): "07029e1e69dff32b ab21f15c2191eb2b 610235de125ed589 36d64dcb7d64d589",
}


@numba.njit
def fnv(words):
    digest = np.uint64(14695981039346656037)
    for word in words:
        digest = (digest ^ np.uint64(word)) * np.uint64(1099511628211)
    return digest


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize("name", CAPTURES)
def test_single_captures(target, name):
    x, expected = cases_in(CAPTURES[name], 2)
    np.testing.assert_array_equal(
        run(target, f"v_{name}_f32 v1, v0", x).v(1).flat[: len(x)], expected
    )


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_sine_and_cosine(target):
    x, *expected = cases_in(TURNS, 3)
    after = run(target, "v_sin_f32 v1, v0\nv_cos_f32 v2, v0", x)
    np.testing.assert_array_equal([after.v(n).flat[: len(x)] for n in (1, 2)], expected)


@functools.cache
def module(gpu):
    return gpu.compile(SOURCE, language="c")


def every_float(first, count):
    return np.arange(first, first + count, dtype=np.uint32).view(np.float32)


def fractions(sign):
    return np.arange(2**24, dtype=np.float32) * np.float32(sign * 2.0**-24)


@pytest.mark.parametrize(
    ("name", "arguments", "digest"),
    [
        ("rcp", lambda: every_float(0x3F800000, 2**23), 0xD54EC24992572DF9),
        ("rsq", lambda: every_float(0x3F800000, 2**24), 0x010BC79EB6E48CAF),
        ("sqrt", lambda: every_float(0x3F800000, 2**24), 0x514D49D31F12176B),
        ("log", lambda: every_float(0x3F000000, 2**24), 0xC33A54EFBAE098BE),
        ("exp", lambda: fractions(1), 0x68959BB684F42E5F),
        ("exp", lambda: fractions(-1), 0x88B75684494DB8D3),
    ],
    ids=["rcp", "rsq", "sqrt", "log", "exp", "negative-exp"],
)
def test_every_mantissa(name, arguments, digest):
    gpu = device("gfx1201")
    x = gpu.to_device(arguments())
    module(gpu)[f"v_{name}"].launch(len(x) // 256, 256, (x,))
    assert fnv(x.numpy().view(np.uint32)) == digest


@pytest.mark.parametrize("ieee", [0, 1])
@pytest.mark.parametrize(("denormals", "saturates"), HALF_DIGESTS)
def test_every_half(denormals, saturates, ieee):
    mode = saturates << 23 | ieee << 9 | denormals << 6
    after = run(
        "gfx1100", "v_log_f16 v1.l, v0.l\nv_exp_f16 v2.l, v0.l", np.arange(2**16), mode=mode
    )
    digests = [f"{fnv(after.v(n, np.uint16).ravel()):016x}" for n in (1, 2)]
    assert digests == HALF_DIGESTS[denormals, saturates].split()[ieee::2]
