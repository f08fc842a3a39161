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
from tools.coverage import LOG_VARIABLE, Coverage, measure, render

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


def test_report_counts_what_the_log_names():
    targets = measure("gfx942 v_or_b32\ngfx942 v_or_b32\ngfx1100 v_add_f32\n")
    assert targets["gfx942"].tested == {"v_or_b32"}
    assert not targets["gfx950"].tested
    assert "image_sample" not in targets["gfx1100"].compute


def test_report_names_every_missing_opcode():
    page = render({"gfx942": Coverage({"a", "b", "c", "d"}, {"a", "b"}, {"a"})})
    assert "| gfx942 | 4 | 2 (50.0%) | 1 (25.0%) |" in page
    assert "## Not executed\n\n- **gfx942:** `c`, `d`\n" in page
    assert page.endswith("## Not tested\n\n- **gfx942:** `b`\n")


def test_nearly_all_compute_opcodes_execute():
    shares = {arch: len(c.executed) / len(c.compute) for arch, c in measure("").items()}
    assert min(shares.values()) >= 0.95, shares
