"""What traces of collectives contain.

Tests that use `rocemu_rocm` go through `rocprofv3`, and hold on real GPUs too (`--rocemu-rocm`).
"""

import csv
import json
import os
import subprocess
import sys
from collections import defaultdict

import pytest

from pytest_rocemu.plugin import require_module
from pytest_rocemu.workloads.programs import all_reduce, training_step

HIP_CALLS = ["hipSetDevice", "hipStreamCreate", "hipMalloc", "hipMemcpy"]
RCCL_CALLS = ["ncclAllReduce", "ncclBroadcast", "ncclCommDestroy"]
CALLS_OF_A_RANK = [
    *HIP_CALLS,
    *RCCL_CALLS[:2],
    *("hipStreamSynchronize", "hipMemcpy", "hipFree", "ncclCommDestroy"),
]


def program(ranks):
    return [sys.executable, all_reduce.__file__, str(ranks)]


@pytest.fixture
def rocprofv3(rocemu_rocm, tmp_path):
    """Trace a command, and return the prefix of the files."""

    def trace(options, command, name="trace"):
        prefix, libraries = tmp_path / name, [rocemu_rocm / "lib", os.getenv("LD_LIBRARY_PATH")]
        environment = os.environ | {"UT_MIN_GPUS": "2", "UT_MAX_GPUS": "2"}
        environment["LD_LIBRARY_PATH"] = ":".join(map(str, filter(None, libraries)))
        words = [rocemu_rocm / "bin/rocprofv3", *options.split(), "-o", prefix, "--", *command]
        result = subprocess.run(
            words, env=environment, capture_output=True, text=True, cwd=tmp_path
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return prefix

    return trace


@pytest.fixture
def unit_test(rocemu_rocm):
    return [rocemu_rocm / "bin/rccl-UnitTests", "--gtest_filter=AllReduce.OutOfPlace"]


def rows_of(prefix, name):
    with open(f"{prefix}_{name}.csv", newline="") as file:
        return sorted(csv.DictReader(file), key=lambda row: int(row["Start_Timestamp"]))


def functions_by_thread(rows):
    threads = defaultdict(list)
    for row in rows:
        threads[row["Thread_Id"]].append(row["Function"])
    return list(threads.values())


@pytest.mark.parametrize(
    "ranks",
    [pytest.param(2, marks=pytest.mark.presubmit), pytest.param(4, marks=pytest.mark.postsubmit)],
)
def test_each_ranks_calls_and_what_they_caused(rocemu_run, ranks):
    trace = rocemu_run(program(ranks), gpus=ranks, trace=True).trace
    for rank in range(ranks):
        assert [call.name for call in trace.find(domain="rccl", rank=rank)] == RCCL_CALLS
        (reduction,) = trace.find("ncclAllReduce", rank=rank)
        own = trace.find(thread=reduction.thread)
        assert [call.name for call in own if call.domain != "marker"] == CALLS_OF_A_RANK
        (marker,), (wait,) = (trace.find(n, thread=reduction.thread) for n in ("rank *", "*Sync*"))
        sent = [reduction.arguments[name] for name in ("count", "datatype", "op")]
        assert sent == [all_reduce.COUNT, "ncclInt32", "ncclSum"]
        assert marker.name == f"rank {rank}"
        assert marker.start <= reduction.start and wait.end <= marker.end
        kernels = trace.kernels_of(reduction)
        assert kernels and {kernel.gpu for kernel in kernels} == {rank}
        assert all(reduction.start < kernel.start < kernel.end < wait.end for kernel in kernels)
        copies = [trace.copies_of(call) for call in own if call.name == "hipMemcpy"]
        assert [(copy.direction, copy.size) for (copy,) in copies] == [
            ("HOST_TO_DEVICE", 4 * all_reduce.COUNT),
            ("DEVICE_TO_HOST", 4 * all_reduce.COUNT),
        ]
    assert len({call.correlation for call in trace.calls}) == len(trace.calls)


@pytest.mark.postsubmit
def test_rccl_trace(rocprofv3):
    rows = rows_of(rocprofv3("--rccl-trace --output-format csv", program(3)), "rccl_api_trace")
    assert {row["Domain"] for row in rows} == {"RCCL_API"}
    threads = [
        [name for name in calls if name in RCCL_CALLS] for calls in functions_by_thread(rows)
    ]
    assert list(filter(None, threads)) == [RCCL_CALLS] * 3


@pytest.mark.postsubmit
def test_hip_trace(rocprofv3):
    rows = rows_of(rocprofv3("--hip-trace --output-format csv", program(2)), "hip_api_trace")
    assert [calls[:4] for calls in functions_by_thread(rows)].count(HIP_CALLS) == 2


@pytest.mark.postsubmit
@pytest.mark.parametrize(("api", "function"), [("rccl", "ncclAllReduce"), ("hip", "hipMalloc")])
def test_the_native_tests_calls(rocprofv3, unit_test, api, function):
    prefix = rocprofv3(f"--{api}-trace --output-format csv", unit_test)
    calls = [row["Function"] for row in rows_of(prefix, f"{api}_api_trace")]
    assert calls.count(function) >= 2


@pytest.mark.postsubmit
def test_system_trace(rocprofv3, unit_test):
    prefix = rocprofv3("--sys-trace --output-format json", unit_test)
    with open(f"{prefix}_results.json") as file:
        process = json.load(file)["rocprofiler-sdk-tool"][0]
    records, kinds = process["buffer_records"], process["strings"]["buffer_records"]
    names = {
        call["correlation_id"]["internal"]: kinds[call["kind"]]["operations"][call["operation"]]
        for call in records["rccl_api"] + records["hip_api"]
    }
    assert {"ncclCommInitAll", "ncclGroupStart", "ncclAllReduce", "hipMalloc"} <= {*names.values()}
    assert (
        len(
            {kernel["dispatch_info"]["agent_id"]["handle"] for kernel in records["kernel_dispatch"]}
        )
        == 2
    )
    assert records["memory_copy"]
    for record in records["kernel_dispatch"] + records["memory_copy"]:
        assert record["correlation_id"]["internal"] in names
        assert record["start_timestamp"] < record["end_timestamp"]


# What mpirun does: it starts the command once for each rank, and tells it which it is.
LAUNCHER = """
export OMPI_COMM_WORLD_SIZE=2
OMPI_COMM_WORLD_RANK=0 "$@" & first=$!
OMPI_COMM_WORLD_RANK=1 "$@" && wait $first
"""


def rccl_calls(path):
    """The name and the arguments of each call in a JSON trace of one process."""
    with open(path) as file:
        (process,) = json.load(file)["rocprofiler-sdk-tool"]
    kinds = process["strings"]["buffer_records"]
    return [
        (
            kinds[call["kind"]]["operations"][call["operation"]],
            {each["name"]: each["value"] for each in call["args"]},
        )
        for call in process["buffer_records"]["rccl_api"]
    ]


def check_a_file_for_each_rank(folder):
    for rank in range(2):
        calls = dict(rccl_calls(folder / f"rank{rank}of2_results.json"))
        assert [name for name in calls if name in RCCL_CALLS] == RCCL_CALLS
        assert calls["ncclCommInitRank"]["rank"] == str(rank)
        assert calls["ncclAllReduce"]["count"] == str(all_reduce.COUNT)
        assert calls["ncclBroadcast"]["root"] == "0"


@pytest.mark.postsubmit
def test_a_process_for_each_rank(rocprofv3, tmp_path):
    command = ["sh", "-c", LAUNCHER, "launcher", *program(2), tmp_path]
    rocprofv3("--rccl-trace --output-format json", command, name="rank%rank%of%size%")
    check_a_file_for_each_rank(tmp_path)


@pytest.mark.plat_cdna4_rocm
def test_a_tracer_for_each_rank(rocemu_run, tmp_path):
    tracer = [sys.executable, "-m", "pytest_rocemu.cli", "trace", "--rccl-trace", "-f", "json"]
    command = [*tracer, "-d", tmp_path, "-o", "rank%rank%of%size%", "--", *program(2), tmp_path]
    rocemu_run(["sh", "-c", LAUNCHER, "launcher", *command], gpus=2).check_returncode()
    check_a_file_for_each_rank(tmp_path)


@pytest.mark.postsubmit
def test_a_training_step(rocprofv3, tmp_path):
    require_module("torch", extra="models")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--standalone", "--local-addr=127.0.0.1", training_step.__file__]
    rocprofv3("--rccl-trace --kernel-trace -f json csv", torchrun, name="rank%env{RANK}%")
    agents: list[str] = []
    for rank in range(2):
        calls = rccl_calls(tmp_path / f"rank{rank}_results.json")
        sizes = [(name, arguments.get("count")) for name, arguments in calls]
        # The weights go out from rank 0, and then the gradients are summed in one bucket.
        count = str(training_step.PARAMETERS)
        assert sizes.index(("ncclBroadcast", count)) < sizes.index(("ncclAllReduce", count))
        agents += {row["Agent_Id"] for row in rows_of(tmp_path / f"rank{rank}", "kernel_trace")}
    assert len(agents) == len(set(agents)) == 2
