"""What AMD's tracer and its RCCL stand on, with HIP 6 and its ROCr on the emulated driver."""

import time
from pathlib import Path

import pytest

from pytest_rocemu.workloads.programs import source
from tests.support.commands import output

pytestmark = pytest.mark.plat_cdna3_rocm

HERE = Path(__file__).parent


def test_a_tool_sees_each_code_object_and_dispatch(rocemu_run, rocemu_hipcc, newer_rocm, tmp_path):
    tool, program = tmp_path / "tool.so", rocemu_hipcc(source("saxpy"))
    output("g++", "-shared", "-fPIC", f"-I{newer_rocm}/include", HERE / "hsa_tool.cpp", "-o", tool)
    before = time.monotonic()
    result = rocemu_run(program, runtime="amd", env={"HSA_TOOLS_LIB": tool}, check=True)
    lines = [line.split() for line in result.stdout.splitlines()]
    assert ["passed"] in lines and ["code", "ELF"] in lines
    seen = [line[1:] for line in lines if line[0] == "kernel" and "__amd_rocclr" not in line[1]]
    assert len(seen) == len(result.dispatches) > 0
    for (name, threads, *times), dispatch in zip(seen, result.dispatches, strict=True):
        assert (name, int(threads)) == (
            f"{dispatch.symbol}.kd",
            dispatch.grid[0] * dispatch.block[0],
        )
        start, end, noticed = map(float, times)
        assert before < start < end <= noticed < time.monotonic()
        assert end - start >= 0.99 * dispatch.duration
        before = end


@pytest.mark.parametrize("case", ["poll", "ipc", "fork", "map", "cooperate", "malloc"])
@pytest.mark.usefixtures("newer_rocm")
def test_shared_memory_is_alike_under_both_runtimes(rocemu_run, rocemu_hipcc, monkeypatch, case):
    program = rocemu_hipcc(HERE / "sharing.hip", flags=[f"-I{source('saxpy').parent}"])
    # New heap memory holds junk, so that nothing which ROCr leaves unset passes by luck.
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0")
    records = []
    for runtime in "rocemu", "amd":
        result = rocemu_run(program, case, runtime=runtime, gpus=2, timeout=120, check=True)
        assert result.stdout == "passed\n"
        records.append(sorted((d.kernel, d.gpu, d.grid, d.block) for d in result.dispatches))
    assert records[0] == records[1] and len(records[0]) == 2
