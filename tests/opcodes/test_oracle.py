"""The checker must notice what it is there to notice, and round as NumPy does."""

import math
from fractions import Fraction

import numpy as np
import pytest

from tests.opcodes.oracle import exact
from tests.opcodes.oracle.cases import Case, same
from tests.opcodes.oracle.checker import check
from tests.opcodes.oracle.formats import TYPES, Mode
from tests.support.assembly import Machine
from tools.coverage import LOG_VARIABLE

COPY = "v2:u32 <- v0:u32"


@pytest.mark.parametrize("name", ["f16", "bf16", "fp8", "bf8", "fp8fnuz", "fp6", "bf6", "fp4"])
def test_rounding_agrees_with_numpy(name):
    kind, f32 = TYPES[name].under(Mode()), TYPES["f32"]
    values = f32.decode(f32.random(np.random.default_rng(1), 2000))
    values = [value for value in values if math.isfinite(value) and value]
    rounded = [kind.round(Fraction(value)) for value in values]
    np.testing.assert_array_equal(rounded, kind.decode(kind.encode(values)))


def test_only_right_cases_pass_and_are_recorded(tmp_path, monkeypatch):
    log = tmp_path / "log"
    monkeypatch.setenv(LOG_VARIABLE, str(log))
    wrong = [
        Case("v_not_b32 v2, v0", COPY, same),
        Case("v_mov_b32 v2, v0\nv_mov_b32 v3, v0", COPY, same),
        Case("v_mov_b32 v2, v0\ns_mov_b32 vcc_hi, 0", COPY, same),
        Case(
            "s_mov_b64 s[8:9], exec\ns_mov_b64 exec, -1\nv_mov_b32 v2, v0\ns_mov_b64 exec, s[8:9]",
            COPY,
            same,
        ),
        Case("v_add_f32 v2, 0, v0", "v2:f32 <- v0:f32", same),  # wrong for -0 alone
        Case(
            "v_mul_f32 v2, v0, v1\nv_add_f32 v2, v2, v3",
            "v2:f32 <- v0:f32 v1:f32 v3:f32",
            exact.fma,
        ),
    ]
    right = Case("v_or_b32 v2, 0, v0", COPY, same)

    failures = check(Machine("gfx942", 64), [*wrong, right])

    assert [failure.partition(": ")[0] for failure in failures] == [case.code for case in wrong]
    assert log.read_text() == "gfx942 v_or_b32\n"
