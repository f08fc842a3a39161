"""librccl.so, through C programs and through AMD's Python bindings."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from pytest_rocemu.cli.sdk import write_sdk
from pytest_rocemu.hip import library_folder
from pytest_rocemu.hip.build import INCLUDE_FOLDER
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.library.programs import run_program
from pytest_rocemu.plugin import require_module
from pytest_rocemu.targets import find_target
from tests.support import hip_programs
from tests.support.hip_programs import build_cases, cases_in, run

PROGRAMS = Path(__file__).parent / "programs"
MAJORITY = "rank 0 and rank 2 called AllReduce(count=4, int32, sum)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rccl")
    sources = [hip_programs.PROGRAMS / "main.c", *PROGRAMS.glob("*.c")]
    build_cases(folder, *sources, f"-I{INCLUDE_FOLDER}", "-lrccl")
    return folder


@pytest.mark.parametrize("case", cases_in(PROGRAMS / "working.c"))
def test_case(folder, case):
    session, _ = run(folder, case, gpus=4)
    assert session.faults == []


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("count", f"{MAJORITY}; rank 1 called AllReduce(count=0, int32, sum)"),
        ("type", f"{MAJORITY}; rank 1 called AllReduce(count=4, float32, sum)"),
        ("reduction", f"{MAJORITY}; rank 1 called AllReduce(count=4, int32, max)"),
        ("operation", f"{MAJORITY}; rank 1 called Broadcast(count=4, int32, root=0)"),
        ("message", "rank 0 called Send(count=4, int32); rank 2 called Recv(count=5, int32)"),
        ("destroys", "rank 1 has finalized or destroyed its communicator"),
        ("dies", "rank 1 has exited or died; rank 0 waited for it in AllReduce"),
        ("faults", "rank 1 has a GPU that faulted"),
        ("size", "disagree on how many they are"),
        ("one_gpu", "rank 0 and rank 2 are on GPU 2"),
    ],
)
def test_an_error_names_the_ranks(folder, case, message):
    _, result = run(folder, case, gpus=4, ROCEMU_RANK_TIMEOUT="1000")
    assert message in result.stdout and message in result.stderr


@pytest.mark.parametrize(
    ("case", "message"),
    [("never_calls", "rank 1 never arrived"), ("never_starts", "rank 2 and rank 3 never arrived")],
)
def test_a_missing_rank_is_named(folder, case, message):
    _, result = run(folder, case, gpus=4, ROCEMU_RANK_TIMEOUT="1.5")
    assert message in result.stdout


def test_a_failure_that_the_program_never_hears_of_counts_as_a_fault(folder):
    session, _ = run(folder, "never_waits", gpus=4)
    (report,) = session.faults
    assert "rank 1 has finalized" in report


@pytest.mark.parametrize("case", ["ungrouped_collective", "ungrouped_message"])
def test_one_thread_must_group_its_ranks(folder, case):
    session, result = run(folder, case, gpus=4)
    (report,) = session.faults
    assert "and rank 2 with no group" in report and report in result.stderr


def test_the_header_has_what_its_version_has(tmp_path):
    """The values are those of NCCL 2.27's header."""
    (tmp_path / "all.c").write_text("""
    #include <rccl/rccl.h>
    _Static_assert(NCCL_VERSION_CODE == NCCL_VERSION(2, 27, 7), "");
    _Static_assert(NCCL_VERSION(2, 8, 4) == 2804, "");
    _Static_assert(NCCL_WIN_COLL_SYMMETRIC == 1 && NCCL_CTA_POLICY_EFFICIENCY == 1, "");
    _Static_assert(sizeof(struct ncclConfig_v22700) == 72 && sizeof(ncclSimInfo_t) == 24, "");
    int main() {
        ncclSimInfo_t estimate = NCCL_SIM_INFO_INITIALIZER;
        int version;
        ncclResetDebugInit();
        if (pncclGetVersion(&version) || version != NCCL_VERSION_CODE) return 1;
        return ncclGroupSimulateEnd(&estimate) != ncclInvalidUsage || !mscclUnloadAlgo(0);
    }""")
    options = f"-I{INCLUDE_FOLDER}", f"-L{library_folder()}", "-lrccl", "-lrocemu"
    hip_programs.cc(tmp_path / "all.c", *options, "-o", tmp_path / "all")
    result = run_program(tmp_path / "all", "gfx950", allow_faults=True)
    assert result.returncode == 0 and len(result.faults) == 2


def test_a_collective_gives_no_peer_access(folder):
    session, _ = run(folder, "touches_a_peer_after_a_collective")
    (report,) = session.faults
    assert "GPU 0 has no peer access" in report


@pytest.mark.parametrize(("target", "suffix"), [("gfx950", "fn"), ("gfx942", "fnuz")])
def test_amds_bindings(tmp_path, target, suffix):
    require_module("rocm.bindings.rccl", extra="dev")
    types = {f"nccl{name.title()}": name for name in ("int8", "uint32", "int64", "float16")}
    types |= {"ncclFloat": "float32", "ncclBfloat16": ml_dtypes.bfloat16}
    types["ncclFloat8e4m3"] = f"float8_e4m3{suffix}"
    if target == "gfx942":
        types = {"ncclFloat8e4m3": types["ncclFloat8e4m3"]}
    host = np.random.default_rng(0).integers(0, 8, (2, 37))
    for name, dtype in types.items():
        host.astype(dtype).tofile(tmp_path / name)
    command = [sys.executable, PROGRAMS / "all_reduce_files.py", 37, *types]
    result = run_program(command, target, gpus=2, cwd=tmp_path)
    result.check_returncode()
    for name, dtype in types.items():
        np.testing.assert_array_equal(np.fromfile(tmp_path / name, dtype), np.tile(host.sum(0), 2))
    assert {(record.gpu, record.stream) for record in result.dispatches} == {(0, 1), (1, 2)}


def unit_tests(*arguments, gpus=4, **variables):
    command = [library_folder() / "rccl-UnitTests", *arguments]
    return run_program(command, "gfx950", gpus=gpus, env=variables)


def test_unit_tests_take_a_filter_and_a_range_of_gpus():
    result = unit_tests("--gtest_filter=AllReduce.*:Gather.In*-AllReduce.In*", UT_MAX_GPUS=3)
    ranks = ["[ INFO     ] 2 ranks", "[ INFO     ] 3 ranks"]
    assert result.stdout.splitlines() == [
        *("[ RUN      ] AllReduce.OutOfPlace", *ranks, "[       OK ] AllReduce.OutOfPlace"),
        *("[ RUN      ] Gather.InPlace", *ranks, "[       OK ] Gather.InPlace"),
        "[  PASSED  ] 2 tests.",
    ]


def test_unit_tests_never_pass_without_running():
    assert unit_tests("--gtest_filter=Nothing").returncode == 1
    assert unit_tests(gpus=2, UT_MIN_GPUS=3).returncode == 1
    assert unit_tests(UT_MIN_GPUS="two").returncode == 2


def test_unit_tests_notice_a_collective_that_does_nothing(tmp_path):
    (tmp_path / "lazy.c").write_text("int ncclAllReduce() { return 0; }")
    hip_programs.cc("-shared", tmp_path / "lazy.c", "-o", tmp_path / "lazy.so")
    script = 'LD_PRELOAD=./lazy.so:$LD_PRELOAD "$0" --gtest_filter=AllReduce.OutOfPlace'
    command = ["sh", "-c", script, library_folder() / "rccl-UnitTests"]
    result = run_program(command, "gfx950", gpus=2, cwd=tmp_path)
    assert result.returncode == 1 and "[  FAILED  ] AllReduce.OutOfPlace" in result.stdout


def test_the_sdk_folder_is_enough(tmp_path):
    write_sdk(tmp_path, Machine(find_target("gfx950"), 2))
    command = [tmp_path / "bin/rccl-UnitTests", "--gtest_filter=AllReduce.OutOfPlace"]
    assert "2 ranks" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert (tmp_path / "lib/librccl.so.1").is_file()
    assert (tmp_path / "include/rccl/rccl.h").is_file()


@pytest.mark.postsubmit
@pytest.mark.plat_cdna4_rocm
def test_hipcc_finds_the_header_and_the_library(rocemu_hipcc, rocemu_run):
    source = """
    #include <rccl/rccl.h>
    int main() { ncclComm_t comms[2]; hipSetDevice(0); return ncclCommInitAll(comms, 2, nullptr); }
    """
    assert rocemu_run(rocemu_hipcc(source, flags=["-lrccl"]), gpus=2).returncode == 0
