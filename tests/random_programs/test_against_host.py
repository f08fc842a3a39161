"""Random C programs give the same bits on every target as on the host."""

import functools

import numpy as np
import pytest

from pytest_rocemu import KernelFault
from tests.support.random_c.host import host_results
from tests.support.random_c.programs import (
    BLOCK,
    GRID,
    OUTPUTS,
    inputs,
    kernel_name,
    translation_unit,
)

# Other seeds stand in for these, whose machine code was read and is wrong. 455: for CDNA at -O2,
# LLVM 22 copies an array's registers in one case of a switch, and reads the copy after all cases.
MISCOMPILED = {455}
# For GFX11 it uses half registers, and there loses half of a 64-bit byte swap (7, 15, 16), the
# uniform sign of an f16 copysign (506), and the uniform element of an f16 pair (the rest). These
# are checked without half registers.
MISCOMPILED_WITH_TRUE16 = {7, 15, 16, 37, 71, 83, 506}
WITHOUT_TRUE16 = ("-Xclang", "-target-feature", "-Xclang", "-real-true16")


def batches(first, end, size, marks=()):
    """Seeds that share a translation unit; the optimisation levels take turns."""
    return [
        pytest.param(
            tuple(seed + 1000 * (seed in MISCOMPILED) for seed in range(start, start + size)),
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
    avoided = MISCOMPILED_WITH_TRUE16 if rocemu.target.generation == 11 else set()
    compare(rocemu, rocemu_wave_size, seeds, level, tmp_path, without_true16=avoided)


@pytest.mark.postsubmit
@pytest.mark.parametrize(("seeds", "level"), batches(100, 500, 25))
@pytest.mark.plat_cdna4_rocm
def test_400_more_on_gfx950(rocemu, seeds, level, tmp_path):
    compare(rocemu, 64, seeds, level, tmp_path)


@pytest.mark.postsubmit
@pytest.mark.very_expensive
@pytest.mark.parametrize(("seeds", "level"), batches(100, 500, 25))
def test_400_more_everywhere(rocemu, rocemu_wave_size, seeds, level, tmp_path):
    avoided = seeds if rocemu.target.generation == 11 else ()
    compare(rocemu, rocemu_wave_size, seeds, level, tmp_path, without_true16=avoided)


def compare(device, wave_size, seeds, level, tmp_path, without_true16=()):
    @functools.cache
    def module(flags):
        chosen = [seed for seed in seeds if seed in without_true16] if flags else seeds
        options = {"optimize": level, "wave_size": wave_size, "flags": flags}
        return device.compile(translation_unit(chosen), language="c", **options)

    references = host_results(seeds)
    problems = []
    for seed, expected in zip(seeds, references, strict=True):
        kernel = module(WITHOUT_TRUE16 if seed in without_true16 else ())[kernel_name(seed)]
        if problem := difference(device, kernel, seed, expected):
            saved = tmp_path / f"seed{seed}.c"
            saved.write_text(translation_unit([seed]))
            problems.append(f"seed {seed} at -O{level} ({saved}): {problem}")
    assert not problems, "\n".join(problems)
