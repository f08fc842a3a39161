"""`rocemu explain`."""

import re
from pathlib import Path

import pytest

from pytest_rocemu.cli import main
from pytest_rocemu.isa.opcodes import opcodes
from tests.support import docs
from tests.support.projects import ARCHITECTURES


@pytest.fixture
def explain(capsys):
    def explained(mnemonic, status=0):
        assert main(["explain", mnemonic]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return explained


def test_the_manuals_example(explain):
    ((_, mnemonic),) = [w for w in docs.commands("docs/cli.md", "rocemu") if w[0] == "explain"]
    (shown,) = [code for code in docs.code_blocks("docs/cli.md", "text") if mnemonic in code]
    place = re.compile(r"\S*/pytest_rocemu/(\S+):\d+")
    assert place.sub(r"\1", explain(mnemonic)) == place.sub(r"\1", shown)


@pytest.mark.parametrize(
    ("typed", "file", "text"),
    [
        ("v_xor_b32", "isa/semantics/bits.py", "return a ^ b"),
        ("V_CMPX_LT_F32_e64 v0, v1", "isa/semantics/comparisons.py", "lambda a, b: a < b\n"),
        ("s_or_saveexec_b64", "isa/semantics/bits.py", "return a | b"),
        ("global_atomic_smax_x2", "isa/atomics.py", "type = i64"),
        ("ds_add_f32", "isa/atomics.py", "rules: FloatRules"),
        ("v_cvt_pk_fp8_f32", "engine/lowering/alu/small_floats.py", "result = 'fp8'"),
        ("s_endpgm", "engine/lowering/control.py", "@lowers("),
    ],
)
def test_the_place_holds_the_source_that_is_printed(explain, typed, file, text):
    facts, _, source = explain(typed).partition("\n\n")
    path, line = re.search(r"Defined at (.*):(\d+)", facts).groups()
    assert path.endswith(file) and text in f"{facts}\n{source}"
    lines = Path(path).read_text().splitlines(keepends=True)
    assert source and "".join(lines[int(line) - 1 :]).startswith(source)


@pytest.mark.parametrize(
    ("mnemonic", "architectures"),
    [("v_mfma_f32_16x16x8_xf32", ["gfx942"]), ("v_dual_mov_b32", ARCHITECTURES[4:])],
)
def test_only_the_targets_that_have_it_are_listed(explain, mnemonic, architectures):
    assert explain(mnemonic).startswith(f"{mnemonic} on {', '.join(architectures)}\n")


def test_targets_that_differ_get_a_part_each(explain):
    parts = re.findall(r"^v_dot2_f32_f16 on (.*)", explain("v_dot2_f32_f16"), re.MULTILINE)
    assert parts == ["gfx908, gfx942, gfx950", "gfx90a", "gfx1100, gfx1151", "gfx1201"]


def test_graphics_is_said_to_be_missing(explain):
    assert "It is for graphics, and is not implemented" in explain("image_load")


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        ("v_lshl_ad_u32", "Did you mean v_lshl_add_u32"),
        ("permlane", "Did you mean v_permlane"),
        ("xyzzy", "Spell it as LLVM"),
        ("", "Spell it as LLVM"),
    ],
)
def test_an_unknown_instruction_gets_near_matches(explain, typed, remedy):
    assert f"No target has an instruction {typed!r}. {remedy}" in explain(typed, status=1)


@pytest.mark.postsubmit
def test_every_instruction_is_explained(explain):
    for mnemonic in {opcode.name for arch in ARCHITECTURES for opcode in opcodes(arch)}:
        assert re.search(r"^def \w+\(|is not implemented", explain(mnemonic), re.MULTILINE)
