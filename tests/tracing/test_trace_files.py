"""`rocemu trace`: its options, and that all its formats tell the same story."""

import contextlib
import csv
import json
import os
import re
import sqlite3
import subprocess
import sys
from collections import Counter

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from pytest_rocemu import Device

KERNELS = """
template <class T> __global__ void bump(T *x) { x[blockIdx.x * 64 + threadIdx.x] += 1; }
template __global__ void bump<float>(float *);
extern "C" __global__ void idle() { asm volatile("" ::: "v7", "a15"); }
"""
MESSAGE = 'a "range", <with> commas'
PROGRAM = f"""
import ctypes, os, subprocess, sys
from ctypes import byref, c_size_t, c_void_p
hip, roctx = ctypes.CDLL("libamdhip64.so"), ctypes.CDLL("libroctx64.so.4")
module, bump, idle, x = c_void_p(), c_void_p(), c_void_p(), c_void_p()
assert not hip.hipModuleLoad(byref(module), b"kernels.co")
assert not hip.hipModuleGetFunction(byref(bump), module, b"_Z4bumpIfEvPT_")
assert not hip.hipModuleGetFunction(byref(idle), module, b"idle")
assert not hip.hipMalloc(byref(x), c_size_t(768))
roctx.roctxRangePushA({MESSAGE.encode()!r})
assert not hip.hipMemcpy(x, bytes(768), c_size_t(768), 1)
arguments = byref(ctypes.pointer(x))
for kernel in bump, idle, bump:
    assert not hip.hipModuleLaunchKernel(kernel, 3, 1, 1, 64, 1, 1, 0, None, arguments, None)
assert not hip.hipDeviceSynchronize()
roctx.roctxRangePop()
roctx.roctxProfilerPause(0)
hip.hipSetDevice(0)
roctx.roctxProfilerResume(0)
roctx.roctxMarkA(b"done")
if "child" in sys.argv:
    subprocess.run([sys.executable, __file__], check=True)
if "leave" in sys.argv:
    roctx.roctxRangePushA(b"pushed"), roctx.roctxRangeStartA(b"begun")
if "crash" in sys.argv:
    os.kill(os.getpid(), 9)
"""
CALLS = ["hipModuleLoad", *["hipModuleGetFunction"] * 2, "hipMalloc", "hipMemcpy"]
CALLS += [*["hipModuleLaunchKernel"] * 3, "hipDeviceSynchronize"]
BUMP = "void bump<float>(float*)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    with Device("gfx942") as device:
        (folder / "kernels.co").write_bytes(device.compile(KERNELS).data)
    (folder / "program.py").write_text(PROGRAM)
    return folder


def trace(folder, options, *arguments):
    command = [sys.executable, "-m", "pytest_rocemu.cli", "trace", "--target=gfx942"]
    command += [*options.split(), "--", sys.executable, "program.py", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def everything(folder):
    options = "--sys-trace --stats --pmc SQ_WAVES TCP_TOTAL_READ_sum -f csv JSON pftrace rocpd"
    result = trace(folder, f"{options} -d out -o run")
    assert result.returncode == 0, result.stderr
    return folder / "out"


def test_csv(everything):
    calls = rows_of(everything / "run_hip_api_trace.csv")
    assert [row["Function"] for row in calls] == CALLS
    assert all(row["Thread_Id"] == row["Process_Id"] for row in calls)
    causes = {row["Correlation_Id"]: row["Function"] for row in calls}
    kernels = rows_of(everything / "run_kernel_trace.csv")
    assert [row["Kernel_Name"] for row in kernels] == [BUMP, "idle", BUMP]
    assert {(causes[r["Correlation_Id"]], r["Grid_Size_X"], r["Agent_Id"]) for r in kernels} == {
        ("hipModuleLaunchKernel", "192", "Agent 1")
    }
    assert (kernels[1]["VGPR_Count"], kernels[1]["Accum_VGPR_Count"]) == ("8", "16")
    (copy,) = rows_of(everything / "run_memory_copy_trace.csv")
    assert copy["Direction"] == "MEMORY_COPY_HOST_TO_DEVICE"
    assert causes[copy["Correlation_Id"]] == "hipMemcpy"
    markers = rows_of(everything / "run_marker_api_trace.csv")
    assert [row["Function"] for row in markers] == [MESSAGE, "done"]
    counters = rows_of(everything / "run_counter_collection.csv")
    assert [row["Counter_Value"] for row in counters] == ["3", "192", "3", "0", "3", "192"]
    statistics = rows_of(everything / "run_kernel_stats.csv")
    assert {row["Name"]: row["Calls"] for row in statistics} == {BUMP: "2", "idle": "1"}
    assert sum(float(row["Percentage"]) for row in statistics) == pytest.approx(100, abs=0.01)
    assert [row["Name"] for row in rows_of(everything / "run_agent_info.csv")][1:] == ["gfx942"]
    assert not (everything / "run_rccl_api_trace.csv").exists()
    assert '\n"KERNEL_DISPATCH","Agent 1",1,0,' in (everything / "run_kernel_trace.csv").read_text()


def test_json(everything):
    (process,) = json.loads((everything / "run_results.json").read_text())["rocprofiler-sdk-tool"]
    kinds, records = process["strings"]["buffer_records"], process["buffer_records"]
    assert [kinds[r["kind"]]["operations"][r["operation"]] for r in records["hip_api"]] == CALLS
    symbols = [
        process["kernel_symbols"][r["dispatch_info"]["kernel_id"]]
        for r in records["kernel_dispatch"]
    ]
    assert [symbol["truncated_kernel_name"] for symbol in symbols] == ["bump", "idle", "bump"]
    assert [copy["bytes"] for copy in records["memory_copy"]] == [768]


def test_rocpd(everything):
    database = sqlite3.connect(everything / "run_results.db")
    query = "SELECT k.name, r.name, grid_x FROM kernels k JOIN regions r USING (stack_id)"
    query += " ORDER BY k.start"
    assert list(database.execute(query)) == [
        (n, "hipModuleLaunchKernel", 192) for n in (BUMP, "idle", BUMP)
    ]
    assert list(database.execute("SELECT size FROM memory_copies")) == [(768,)]
    query = "SELECT sum(value) FROM counters_collection WHERE counter_name = 'SQ_WAVES'"
    assert list(database.execute(query)) == [(9,)]
    database.close()


def test_perfetto(everything):
    packets = protos.Trace.FromString((everything / "run_results.pftrace").read_bytes()).packet
    events = [packet.track_event for packet in packets if packet.HasField("track_event")]
    names = Counter(event.name for event in events if event.name)
    assert names == Counter(
        [*CALLS, BUMP, BUMP, "idle", MESSAGE, "done", "MEMORY_COPY_HOST_TO_DEVICE"]
    )
    types = Counter(event.type for event in events)
    assert (
        types[protos.TrackEvent.TYPE_SLICE_BEGIN] == types[protos.TrackEvent.TYPE_SLICE_END] == 14
    )
    assert {event.track_uuid for event in events} <= {p.track_descriptor.uuid for p in packets}
    flows = {name: [list(e.flow_ids) for e in events if e.name == name] for name in names}
    assert flows["idle"] == flows["hipModuleLaunchKernel"][1:2]


def test_children_are_traced_and_a_crash_keeps_the_records(folder):
    options = "--hip-trace --kernel-trace -T -f csv -d family"
    assert trace(folder, options, "child", "crash").returncode == -9
    files = list(folder.glob("family/*/*_hip_api_trace.csv"))
    assert [[row["Function"] for row in rows_of(path)] for path in files] == [CALLS] * 2
    files = list(folder.glob("family/*/*_kernel_trace.csv"))
    names = [[row["Kernel_Name"] for row in rows_of(path)] for path in files]
    assert names == [["bump", "idle", "bump"]] * 2


def column(path, name):
    return [row[name] for row in rows_of(path)]


def test_filters_choose_the_counted_kernels_and_not_the_traced_ones(folder):
    options = "--kernel-trace --pmc SQ_WAVES --kernel-include-regex bu.p -f csv -o filtered"
    assert trace(folder, f"{options} --kernel-iteration-range [2-9]").returncode == 0
    assert column(folder / "filtered_kernel_trace.csv", "Dispatch_Id") == ["1", "2", "3"]
    assert column(folder / "filtered_counter_collection.csv", "Dispatch_Id") == ["3"]


def test_arguments_are_in_every_format_that_has_a_place_for_them(everything):
    (process,) = json.loads((everything / "run_results.json").read_text())["rocprofiler-sdk-tool"]
    copy = process["buffer_records"]["hip_api"][CALLS.index("hipMemcpy")]
    assert copy["args"][2:] == [
        {"type": "size_t", "name": "sizeBytes", "value": "768"},
        {"type": "hipMemcpyKind", "name": "kind", "value": "hipMemcpyHostToDevice"},
    ]
    with contextlib.closing(sqlite3.connect(everything / "run_results.db")) as database:
        query = "SELECT value FROM region_args WHERE name = 'blockDimX'"
        assert list(database.execute(query)) == [("64",)] * 3
    packets = protos.Trace.FromString((everything / "run_results.pftrace").read_bytes()).packet
    (event,) = (p.track_event for p in packets if p.track_event.name == "hipMalloc")
    assert {note.name: note.string_value for note in event.debug_annotations}["size"] == "768"


@pytest.mark.parametrize("ending", ["exit", "crash"])
def test_ranges_that_are_left_open_end_with_the_program(folder, ending):
    trace(folder, f"--marker-trace -f csv -o {ending}", "leave", ending)
    assert column(folder / f"{ending}_marker_api_trace.csv", "Function")[2:] == ["pushed", "begun"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_line_of_a_counter_file_is_a_pass(folder, tmp_path, encoding):
    lines = "# pmc: SQ_INSTS\r\npmc: SQ_WAVES  # first\r\n\r\npmc : FETCH_SIZE,\tWRITE_SIZE\r\n"
    (tmp_path / "in.txt").write_bytes(lines.encode(encoding))
    assert trace(folder, f"-i {tmp_path}/in.txt -d {tmp_path} -o x -f csv").returncode == 0
    first, second = (tmp_path / f"pmc_{n}/x_counter_collection.csv" for n in (1, 2))
    assert column(first, "Counter_Name") == ["SQ_WAVES"] * 3
    # In KiB: `bump` writes 768 bytes. It reads those, and a few lines of arguments.
    fetched, written = map(float, column(second, "Counter_Value")[:2])
    assert written == 0.75 and 0.75 <= fetched <= 1.25


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_each_job_has_its_own_options(folder, tmp_path, suffix):
    common = {"output_directory": str(tmp_path), "output_file": "x", "output_format": ["csv"]}
    jobs = [
        {"pmc": ["SQ_WAVES"], "kernel_exclude_regex": "idle", "truncate_kernels": True, **common},
        {"pmc": ["Wavefronts"], "kernel_iteration_range": "[1]", "hip_trace": True, **common},
    ]
    (tmp_path / f"in.{suffix}").write_text(json.dumps({"jobs": jobs}))
    assert trace(folder, f"-i {tmp_path}/in.{suffix}").returncode == 0
    assert column(tmp_path / "pass_1/x_counter_collection.csv", "Kernel_Name") == ["bump"] * 2
    assert column(tmp_path / "pass_2/x_counter_collection.csv", "Kernel_Name") == [BUMP, "idle"]
    assert [path.parent.name for path in tmp_path.glob("*/x_hip_api_trace.csv")] == ["pass_2"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("in.txt", "SQ_WAVES", "pmc: SQ_WAVES"),
        ("in.cfg", "pmc: SQ_WAVES", "must end in .txt"),
        ("in.json", '{"jobs": [', "malformed"),
        ("in.yaml", "jobs: 3", "must have `jobs`"),
        ("in.yaml", "jobs: [{pmc: [[a]]}]", "`pmc` must be a value"),
        ("in.yaml", "jobs: [{att: true}]", "--att"),
        ("in.yaml", "jobs: [{hip_trace: true, output_file: b}]", "disagree on --output-file"),
    ],
)
def test_bad_input_files(folder, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    result = trace(folder, f"-i {tmp_path / name} -o a")
    assert result.returncode and message in result.stderr and "Traceback" not in result.stderr


def test_summaries(folder):
    result = trace(folder, "--hip-trace --kernel-trace -S -D -u usec -o summed")
    titles = re.findall(r"ROCPROFV3 (.*):", result.stderr)
    assert titles == ["HIP_API SUMMARY", "KERNEL_DISPATCH SUMMARY", "SUMMARY"]
    rows = [[cell.strip() for cell in line.split("|")[1:5]] for line in result.stderr.splitlines()]
    assert rows.count(["NAME", "DOMAIN", "CALLS", "DURATION (usec)"]) == 3
    assert [row[1:3] for row in rows if BUMP in row] == [["KERNEL_DISPATCH", "2"]] * 2
    trace(folder, "-s --summary-groups KERNEL.*|MEMORY_COPY --summary-output-file some -o summed")
    text = (folder / "summed_some.txt").read_text()
    assert "KERNEL_DISPATCH + MEMORY_COPY SUMMARY" in text and "hipMalloc" not in text


def test_the_environment_names_the_files(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("ROCPROF_OUTPUT_PATH", f"{tmp_path}/%env{{WHO}}%")
    monkeypatch.setenv("ROCPROF_OUTPUT_FILE_NAME", "%tag%-%arg1%-%arg7%-%rank%of{size}-%j")
    monkeypatch.setenv("ROCPROF_OUTPUT_FORMAT", "csv")
    ranks = "--env SLURM_PROCID=3 --env SLURM_NTASKS=4 --env SLURM_JOB_ID=77 --env WHO=a/%p"
    assert trace(folder, f"--kernel-trace {ranks}").returncode == 0
    prefix = f"{os.path.basename(sys.executable)}-program.py-3of4-77"
    ends = "agent_info.csv", "kernel_trace.csv", "results.db"
    assert sorted(os.listdir(tmp_path / "a_%p")) == [f"{prefix}_{end}" for end in ends]
    assert "wrote" not in trace(folder, f"--kernel-trace {ranks} --profile-mpi-ranks 0-2").stderr


def test_help_and_version_have_the_words_that_rccls_ci_looks_for(folder):
    assert "--rccl-trace" in trace(folder, "--help").stdout
    assert "version" in trace(folder, "--version").stdout


def test_a_trace_is_not_written_through_a_link(folder):
    (folder / "notes").write_text("mine")
    (folder / "linked_results.json").symlink_to("notes")
    assert trace(folder, "--hip-trace -f json -o linked").returncode == 0
    assert "hipMalloc" in (folder / "linked_results.json").read_text()
    assert (folder / "notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Nothing is to be traced"),
        ("--pmc SQ_NONSENSE", "no counter SQ_NONSENSE"),
        ("-s --kernel-include-regex (", "no regular expression"),
        ("-s -f otf2", "invalid choice"),
        ("-s -d program.py", "Cannot write the trace"),
    ],
)
def test_bad_options_are_refused_before_the_program_runs(folder, options, message):
    result = trace(folder, options)
    assert result.returncode and message in result.stderr and "wrote" not in result.stderr
