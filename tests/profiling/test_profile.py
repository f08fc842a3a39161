import csv
import gzip
import json
import subprocess
import sys

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.cli import main
from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.workloads.profiling import VCOPY_KERNEL, command
from tests.support.docs import code_blocks
from tests.support.workloads import dispatch, write_workload

pytestmark = pytest.mark.parametrize("rocemu_target", ["gfx942"], indirect=True)

NOTHING = [sys.executable, "-S", "-c", ""]
PYTHON_DEVICES = """
from pytest_rocemu import Node

SOURCE = '''
__global__ void scale(float *x) { x[blockIdx.x * 64 + threadIdx.x] *= 3; }
__global__ void clear(float *x) { x[threadIdx.x] = 0; }
'''
with Node("gfx90a", 2) as node:
    for gpu, name, grid in (0, "scale", 4), (1, "clear", 1), (1, "scale", 2):
        node[gpu].compile(SOURCE)[name].launch(grid, 64, (node[gpu].zeros(256),))
"""


@pytest.fixture
def vcopy(rocemu_target, tmp_path):
    (tmp_path / "code").write_bytes(compile_source(VCOPY_KERNEL, rocemu_target).data)
    return command("vcopy", "-n", 1024, "-i", 3, "--code", tmp_path / "code")


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_command_line_writes_a_folder_that_says_it_was_emulated(
    rocemu_target, vcopy, tmp_path, rocemu_analyze
):
    profile = sys.executable, "-m", "pytest_rocemu.cli", "profile", "--target", rocemu_target.arch
    failing = "sh", "-c", '"$@"; exit 3', "sh", *vcopy
    result = subprocess.run(
        [*profile, "-n", "=copy", "-b", "sq", "CPC", "--", *failing],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 3
    assert "may be incomplete" in result.stderr
    assert "no counter for the block CPC" in result.stderr
    folder = tmp_path / "workloads/=copy/MI300X_A1"
    assert json.loads((folder / "emulated.json").read_text())["version"] == 3
    assert rows_of(folder / "sysinfo.csv")[0]["workload_path"] == "'=copy"
    analysis = rocemu_analyze(folder)
    assert "Emulated by rocemu" in analysis.stdout
    assert analysis.metric("10.1", "VMEM") == 2 * 1024 / 64


def test_a_python_programs_own_gpus_are_profiled(rocemu_profile, rocemu_analyze):
    folder = rocemu_profile([sys.executable, "-c", PYTHON_DEVICES])
    assert rows_of(folder / "sysinfo.csv")[0]["gpu_arch"] == "gfx90a"
    rows = rows_of(folder / "pmc_perf.csv")
    assert [row["GPU_ID"] + row["SQ_WAVES"] for row in rows] == ["04", "11", "12"]
    analysis = rocemu_analyze(folder, "--kernel", "scale")
    assert analysis.metric("11.3", "F32 OPs", "Max") == 4 * 64
    assert "<circle" in (folder / "roofline.svg").read_text()


def test_filters_combine_and_keep_the_ids(rocemu_profile):
    options = "--gpus", 2, "--device", 1, "--kernel", "^sc.le"
    folder = rocemu_profile([sys.executable, "-c", PYTHON_DEVICES], *options)
    assert [row["Dispatch_ID"] for row in rows_of(folder / "pmc_perf.csv")] == ["3"]


def test_runs_repeat_exactly_and_all_layouts_agree(vcopy, rocemu_profile, rocemu_analyze):
    layouts = (), (), ("--format-rocprof-output", "csv"), ("--iteration-multiplexing",)
    long, again, wide, multiplexed = (rocemu_profile(vcopy, *options) for options in layouts)
    name = "results_pmc_perf_0.csv.gz"
    assert (long / name).read_bytes() == (again / name).read_bytes()
    assert gzip.decompress((multiplexed / name).read_bytes()).count(b",SQ_WAVES,") == 1
    assert rocemu_analyze(wide).dispatch_ids == [0, 1, 2]
    assert rocemu_analyze(long).dispatch_ids == [1, 2, 3]
    (long / "pmc_perf.csv").unlink()
    expected, *others = (
        [row for row in rocemu_analyze(folder).rows if "Metric" in row]
        for folder in (wide, long, again, multiplexed)
    )
    assert len(expected) > 100
    assert others == [expected] * 3


@pytest.mark.parametrize(
    ("ranges", "kept"), [(["1"], ["1", "2"]), (["2"], ["3"]), (["2:3", "1"], ["1", "2", "3"])]
)
def test_iterations_count_each_kernels_launches_from_1(rocemu_profile, ranges, kept):
    folder = rocemu_profile(
        [sys.executable, "-c", PYTHON_DEVICES], "--kernel-iteration-range", *ranges
    )
    assert [row["Dispatch_ID"] for row in rows_of(folder / "pmc_perf.csv")] == kept


def test_a_set_collects_what_its_metrics_need(vcopy, rocemu_profile, rocemu_analyze):
    folder = rocemu_profile(vcopy, "--set", "launch_stats")
    assert rocemu_analyze(folder).metric("7.1", "Total Wavefronts") == 1024 / 64
    assert not any(name.startswith("TC") for name in rows_of(folder / "pmc_perf.csv")[0])


@pytest.mark.parametrize(
    ("pattern", "folder"),
    [("out/%gpumodel%", "out/MI300X_A1/3"), ("%env{RUN}%_%rank%", "nightly_3"), ("./0", "0/3")],
)
def test_each_rank_has_its_own_output_directory(vcopy, tmp_path, monkeypatch, pattern, folder):
    monkeypatch.chdir(tmp_path)
    for name, value in {"OMPI_COMM_WORLD_RANK": 3, "OMPI_COMM_WORLD_SIZE": 4}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("RUN", "nightly")
    assert main(["profile", "--target", "gfx942", "-d", pattern, "--", *map(str, vcopy)]) == 0
    assert len(rows_of(tmp_path / folder / "pmc_perf.csv")) == 3


@pytest.mark.parametrize("text", ["0", "0:2", "1-3", "0,2", "> 3"])
def test_a_dispatch_filter_is_no_folder(rocemu_target, tmp_path, monkeypatch, capsys, text):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main(["profile", "--target", rocemu_target.arch, "-d", text, "--", "touch", "ran"])
    assert "Filter with --dispatch" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_metric_id_collects_what_it_needs(vcopy, rocemu_profile, rocemu_analyze):
    folder = rocemu_profile(vcopy, "--block", "17.3.3")
    assert [name for name in rows_of(folder / "pmc_perf.csv")[0] if "TC" in name] == [
        "TCC_WRITE_sum"
    ]
    assert rocemu_analyze(folder).metric("17.3", "Write Req") == 1024 * 8 / 64


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--block XYZ", "no block 'XYZ'"),
        ("--device 1", "no device 1"),
        ("--path /dev/null/folder", "Cannot write"),
        ("--device invalid", "refused"),
        ("--mem-level L3", "refused"),
        ("--kernel-iteration-range 0", "from 1"),
        ("--set launch_stats --block 2", "refused"),
        ("--roof-only --no-roof", "refused"),
    ],
)
def test_bad_options_are_refused_before_the_run(rocemu_profile, tmp_path, options, message):
    with pytest.raises(RocemuError, match=message):
        rocemu_profile(["touch", tmp_path / "ran"], *options.split())
    assert not (tmp_path / "ran").exists()


def test_the_suite_takes_recorded_workloads_and_another_tool(rocemu_target, tmp_path):
    folder = tmp_path / "recorded/no_roof/MI300A_A1"
    folder.parent.mkdir(parents=True)
    row = dispatch(0, "vecCopy(double*)", Grid_Size=1 << 20)
    write_workload(folder, {"pmc_perf.csv": [row]}, gpu_arch=rocemu_target.arch)
    tool = tmp_path / "tool"
    tool.write_text(
        f'#!/bin/sh\ntouch ran "$3/new"\n"{sys.executable}" -m pytest_rocemu.cli "$@"\n'
    )
    tool.chmod(0o700)
    suite = (
        "--pyargs",
        "pytest_rocemu.suites.rocprof_compute.test_analyze",
        "--rocemu-target=gfx942",
    )
    options = f"--rocemu-workloads={tmp_path}/recorded", f"--rocemu-rocprof-compute={tool}"
    plugin = "-p", "pytest_rocemu.plugin"
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--disable-plugin-autoload", *plugin, *suite, *options],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "1 passed, 59 skipped" in result.stdout
    assert (tmp_path / "ran").exists()
    assert not (folder / "new").exists()


def test_the_manuals_example(rocemu_profile, rocemu_analyze):
    example = {}
    exec(code_blocks("docs/profiling.md", "python")[0], example)
    example["test_each_element_is_read_once"](rocemu_profile, rocemu_analyze)
