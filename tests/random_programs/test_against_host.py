"""Random C programs give the same bits on every target as on the host."""

import re
import subprocess

import numpy as np
import pytest

from pytest_rocemu import KernelFault
from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.plugin import require_program
from tests.support.random_c.host import host_results
from tests.support.random_c.miscompiles import MISCOMPILED_SEEDS, MISCOMPILES
from tests.support.random_c.programs import (
    BLOCK,
    GRID,
    OUTPUTS,
    inputs,
    kernel_name,
    translation_unit,
)


def batches(first, end, size, marks=()):
    """Seeds that share a translation unit; the optimisation levels take turns.

    The miscompiled seeds have a test of their own.
    """
    return [
        pytest.param(
            tuple(seed for seed in range(start, start + size) if seed not in MISCOMPILED_SEEDS),
            str(turn % 4),
            id=f"seeds{start}to{start + size - 1}-O{turn % 4}",
            marks=marks,
        )
        for turn, start in enumerate(range(first, end, size))
    ]


def difference(device, kernel, seed, expected):
    out = device.zeros(expected.shape, np.uint64)
    try:
        kernel.launch(grid=GRID, block=BLOCK, args=(device.to_device(inputs(seed)), out))
    except KernelFault as fault:
        return str(fault)
    actual = out.numpy()
    lanes, columns = np.nonzero(actual != expected)
    if not lanes.size:
        return None
    lane, column = first = lanes[0], columns[0]
    return (
        f"{len(set(lanes))} lanes differ; in lane {lane}, {OUTPUTS[column]} is "
        f"{actual[first]:#x}, and {expected[first]:#x} on the host"
    )


@pytest.mark.parametrize(
    ("seeds", "level"),
    batches(500, 512, 3) + batches(0, 100, 25, pytest.mark.postsubmit),
)
def test_programs_agree_with_the_host(rocemu, rocemu_wave_size, seeds, level, tmp_path):
    compare(rocemu, seeds, tmp_path, optimize=level, wave_size=rocemu_wave_size)


@pytest.mark.postsubmit
@pytest.mark.parametrize(("seeds", "level"), batches(100, 500, 25))
@pytest.mark.plat_cdna4_rocm
def test_400_more_on_gfx950(rocemu, seeds, level, tmp_path):
    compare(rocemu, seeds, tmp_path, optimize=level)


@pytest.mark.postsubmit
@pytest.mark.very_expensive
@pytest.mark.parametrize(("seeds", "level"), batches(100, 500, 25))
def test_400_more_everywhere(rocemu, rocemu_wave_size, seeds, level, tmp_path):
    compare(rocemu, seeds, tmp_path, optimize=level, wave_size=rocemu_wave_size)


@pytest.mark.parametrize(
    ("seed", "miscompile"),
    [
        pytest.param(seed, each, id=f"seed{seed}", marks=[pytest.mark.postsubmit] * (seed < 500))
        for each in MISCOMPILES
        for seed in each.levels
    ],
)
def test_programs_that_llvm_miscompiles(
    request, rocemu, rocemu_wave_size, seed, miscompile, tmp_path
):
    options = {"optimize": miscompile.levels[seed], "wave_size": rocemu_wave_size}
    if rocemu.target.arch in miscompile.architectures:
        # The evidence must hold, so it is checked before a failure is excused.
        compare(rocemu, (seed,), tmp_path, **options | miscompile.workaround)
        if miscompile.wrong_code:
            assert re.search(miscompile.wrong_code, listing(seed, rocemu.target, options))
        reason = f"LLVM 22 miscompiles it: {miscompile.evidence}"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    compare(rocemu, (seed,), tmp_path, **options)


def listing(seed, target, options):
    code = compile_source(translation_unit([seed]), target, language="c", **options).data
    command = [require_program("llvm-objdump-22"), "--disassemble", "--mattr=+real-true16", "-"]
    return subprocess.run(command, input=code, capture_output=True, check=True).stdout.decode()


def compare(device, seeds, tmp_path, **options):
    module = device.compile(translation_unit(seeds), language="c", **options)
    problems = []
    for seed, expected in zip(seeds, host_results(seeds), strict=True):
        if problem := difference(device, module[kernel_name(seed)], seed, expected):
            saved = tmp_path / f"seed{seed}.c"
            saved.write_text(translation_unit([seed]))
            problems.append(f"seed {seed} with {options} ({saved}): {problem}")
    assert not problems, "\n".join(problems)
