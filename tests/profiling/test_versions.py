"""Folders of each version of rocprof-compute, and of our own earlier formats."""

import json

import pytest

from tests.support.workloads import COPY, GEMM, dispatch, long_rows, write_workload

SINCE_3_8 = {"num_hbm_channels": None, "num_memory_channels": 32}


def recorded(folder, ids, options="", **system):
    rows = [dispatch(ids[0]), dispatch(ids[1], GEMM)]
    write_workload(folder, {"results_pmc_perf_0.csv.gz": long_rows(rows)}, **system)
    (folder / "profiling_config.yaml").write_text(f"mode: profile\n{options}")
    return folder


@pytest.mark.parametrize(
    ("written", "system", "shown"),
    [((1, 5), {}, [0, 1]), ((0, 1), SINCE_3_8, [0, 1]), ((1, 5), SINCE_3_8, [1, 2])],
    ids=["3.7", "3.8", "3.10"],
)
def test_ids_are_those_of_the_version_that_wrote_the_folder(
    tmp_path, rocemu_analyze, written, system, shown
):
    folder = recorded(tmp_path, written, **system)
    assert rocemu_analyze(folder).dispatch_ids == shown
    assert [rocemu_analyze(folder, "-d", one).kernels for one in shown] == [[COPY], [GEMM]]


@pytest.mark.parametrize(("options", "gpu"), [("kokkos_trace: false", 0), ("", 2)])
def test_gpus_keep_their_ids_since_3_11(tmp_path, rocemu_analyze, options, gpu):
    folder = recorded(tmp_path, (1, 2), options, **SINCE_3_8)
    assert rocemu_analyze(folder, "--gpu-id", gpu).dispatch_ids == [1, 2]


@pytest.mark.parametrize("system", [{}, SINCE_3_8], ids=["3.7", "3.8"])
@pytest.mark.parametrize("name", ["num_hbm_channels", "num_memory_channels"])
def test_memory_channels_go_by_both_names(tmp_path, rocemu_analyze, system, name):
    folder = recorded(tmp_path, (1, 2), **system)
    peak = "2.1", "L2-Fabric Read BW", "Peak"
    assert rocemu_analyze(folder).metric(*peak) == 1.6 * 32 * 32
    assert rocemu_analyze(folder, "--specs-correction", f"{name}:8").metric(*peak) == 1.6 * 32 * 8


def test_a_ratios_average_is_a_sum_over_a_sum(tmp_path, rocemu_analyze):
    rows = [
        dispatch(0, TCC_HIT_sum=0, TCC_MISS_sum=10, TCC_REQ_sum=1000),
        dispatch(1, nanoseconds=30000, TCC_HIT_sum=990, TCC_MISS_sum=0, TCC_REQ_sum=39000),
    ]
    result = rocemu_analyze(write_workload(tmp_path, {"pmc_perf.csv": rows}))
    rate = [result.metric("17.3", "Cache Hit", column) for column in ("Avg", "Min", "Max")]
    assert rate == [99, 0, 100]
    assert result.metric("2.1", "L2 Cache BW") == 40000 * 128 / 40000
    assert result.metric("17.3", "Req") == 20000


def test_rdna_3_5_has_its_own_panels(tmp_path, rocemu_analyze):
    counts = {"GL2C_HIT_sum": 30, "GL2C_MISS_sum": 10, "GL1C_REQ_sum": 8, "GL1C_REQ_MISS_sum": 6}
    rows = [dispatch(1, **counts, GL2C_WRITE_sum=5000)]
    write_workload(tmp_path, {"pmc_perf.csv": rows}, gpu_arch="gfx1151", **SINCE_3_8)
    result = rocemu_analyze(tmp_path)
    assert result.metric("2.1", "GL2 Cache Hit Rate") == 75
    assert result.metric("11.3", "Hit Rate") == 25
    assert result.metric("13.3", "GL2 Cache Write BW") == pytest.approx(64 * 5000 / 1e-5)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("arch", ["gfx90a", "gfx1151"])
def test_our_earlier_folders_keep_their_ids_and_metrics(tmp_path, rocemu_analyze, version, arch):
    write_workload(tmp_path, {"pmc_perf.csv": [dispatch(1), dispatch(4)]}, gpu_arch=arch)
    marker = {"version": version, "emulator": "pytest-rocemu"}
    (tmp_path / "emulated.json").write_text(json.dumps(marker))
    result = rocemu_analyze(tmp_path)
    assert result.dispatch_ids == [1, 4]
    assert result.metric("2.1", "L2 Cache Hit Rate") == 20
    assert result.metric("7.2", "Instructions per wavefront") == 24
