import csv
import gzip
import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from pytest_rocemu.profiling.compute import csv_files
from tests.support.workloads import (
    COPY,
    COUNTERS,
    GEMM,
    dispatch,
    long_rows,
    write_csv,
    write_workload,
)

DISPATCHES = [dispatch(0), dispatch(1, GEMM, 40000, SQ_INSTS=96000), dispatch(2)]


@pytest.fixture
def folder(tmp_path):
    return write_workload(tmp_path / "workload", {"pmc_perf.csv": DISPATCHES})


def test_metrics_follow_their_definitions(folder, rocemu_analyze):
    result = rocemu_analyze(folder, "--dispatch", 0)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.metric("2.1", "VALU FLOPs") == 10000 * 64 * 2 / 10000
    assert result.metric("2.1", "VALU FLOPs", "Peak") == 100 * 128 * 2
    assert result.metric("2.1", "VALU FLOPs", "Percent of Peak") == 0.5
    assert result.metric("2.1", "L2 Cache Hit Rate") == 20
    assert result.metric("2.1", "L2 Cache BW") == 1250000 * 128 / 10000
    assert result.metric("2.1", "L2-Fabric Read BW") == (2000 * 64 + 1000 * 32) / 10000
    assert result.metric("2.1", "L2-Fabric Read BW", "Peak") == 1638.4
    assert result.metric("12.2", "Bank Conflicts/Access") == 3
    assert "Emulated" not in result.stdout
    assert "vL1D Cache BW" not in result.stdout


def test_numbers_and_formulas_depend_on_the_architecture(tmp_path, rocemu_analyze):
    row = dispatch(0, TCC_BUBBLE_sum=500)
    row = {name.replace("_EA_", "_EA0_"): value for name, value in row.items()}
    write_workload(tmp_path, {"pmc_perf.csv": [row]}, gpu_arch="gfx942", num_xcd=8)
    result = rocemu_analyze(tmp_path, "--block", "2.1.23", "7.2.1")
    assert result.metric("2.1", "L2-Fabric Read BW") == (500 * 128 + 1500 * 64 + 1000 * 32) / 10000
    assert result.metric("7.2", "Kernel Time (Cycles)") == 2500
    assert [row["Metric_ID"] for row in result.rows if "Metric" in row] == ["2.1.23", "7.2.1"]


def test_statistics_and_units(folder, rocemu_analyze):
    result = rocemu_analyze(folder, "-n", "per_wave", "-t", "us")
    figures = [result.metric("7.2", "Kernel Time", column) for column in ("Avg", "Min", "Max")]
    assert figures == [20, 10, 40]
    assert result.metric("17.3", "Req") == 1250
    assert result.kernels == [GEMM, COPY]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("-k 0", [1]),
        ("-k copy", [0, 2]),
        ("-k 0 1", [0, 1, 2]),
        ("-d 0:2", [0, 1]),
        ("-d 1-2", [1, 2]),
        ("-d 0,2", [0, 2]),
        ("-d >0 -k copy", [2]),
        ("--gpu-id 2", [0, 1, 2]),
    ],
)
def test_filters(folder, rocemu_analyze, options, kept):
    result = rocemu_analyze(folder, *options.split())
    assert result.dispatch_ids == kept
    instructions = sum(DISPATCHES[number]["SQ_INSTS"] for number in kept) / len(kept) / 1000
    assert result.metric("7.2", "Instructions per wavefront") == instructions


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k 2", "no kernel 2"),
        ("-k paste", "no kernel paste"),
        ("-d 3", "ids run from 0 to 2"),
        ("-d first", "not a dispatch filter"),
        ("--gpu-id 0", "ids are 2"),
        ("-b SQ", "takes ids"),
        ("--list-metrics MI999", "Unknown target"),
        ("--list-torch-operators", "no operator trace"),
    ],
)
def test_a_filter_that_leaves_nothing_says_so(folder, rocemu_analyze, options, message):
    result = rocemu_analyze(folder, *options.split())
    assert result.returncode == 1
    assert message in result.stderr


def test_a_long_name_is_read_back_whole(tmp_path, rocemu_analyze):
    name = f"void {'gemm_tile-' * 12}<16>({', '.join(['float*'] * 20)})"
    write_workload(tmp_path, {"pmc_perf.csv": [dispatch(0, name)]})
    assert rocemu_analyze(tmp_path).kernels == [name]


def test_comparison(folder, tmp_path, rocemu_analyze):
    other = write_workload(tmp_path / "other", {"pmc_perf.csv": [dispatch(7, TCC_REQ_sum=10**6)]})
    result = rocemu_analyze(folder, "-d", 0, "--path", other, "-d", 7, "-b", "17.3.1")
    assert (result.rows[-1]["Avg [1]"], result.rows[-1]["Avg [2]"]) == (
        "1250000.00",
        "1000000.00 (-20.00%)",
    )


def passes(layout):
    halves = list(COUNTERS)[:9], list(COUNTERS)[9:]
    if layout == "wide passes":
        return {
            f"pmc_perf_{number}.csv": [
                {name: value for name, value in row.items() if name not in dropped}
                for row in DISPATCHES
            ]
            for number, dropped in enumerate(halves)
        }
    rows = [row | {"Dispatch_ID": row["Dispatch_ID"] + 1} for row in DISPATCHES]
    if layout == "long":
        return {"pmc_perf.csv": long_rows(rows)}
    return {f"results_pmc_perf_{n}.csv.gz": long_rows(rows, half) for n, half in enumerate(halves)}


def metric_rows(result):
    assert result.returncode == 0
    return [row for row in result.rows if "Metric" in row]


@pytest.mark.parametrize("layout", ["wide passes", "long", "long passes"])
def test_all_layouts_read_alike(folder, tmp_path, rocemu_analyze, layout):
    result = rocemu_analyze(write_workload(tmp_path / "other", passes(layout)))
    assert result.dispatch_ids == [0, 1, 2]
    assert metric_rows(result) == metric_rows(rocemu_analyze(folder))


def test_a_level_counter_comes_from_its_own_file(folder, rocemu_analyze):
    rows = [row | {"SQ_ACCUM_PREV_HIRES": 20000 * 640} for row in DISPATCHES]
    write_csv(folder / "SQ_LEVEL_WAVES.csv", rows)
    assert rocemu_analyze(folder).metric("2.1", "Wavefront Occupancy", "Percent of Peak") == 20


@pytest.fixture
def multiplexed(tmp_path):
    files = {
        "results_pmc_perf_0.csv.gz": long_rows(DISPATCHES[:2], ["SQ_INSTS"]),
        "results_pmc_perf_1.csv.gz": long_rows(DISPATCHES[2:], ["SQ_WAVES"]),
    }
    return write_workload(tmp_path, files)


@pytest.mark.parametrize(
    "text",
    [
        "iteration_multiplexing: kernel\n",
        "---\n'iteration_multiplexing':\n  Kernel  # by name\n",
        "path: !!python/object/apply:pathlib.PosixPath [w]\niteration_multiplexing: kernel",
    ],
)
def test_multiplexed_dispatches_borrow_from_their_own_kernel_only(
    multiplexed, rocemu_analyze, text
):
    (multiplexed / "profiling_config.yaml").write_text(text)
    assert rocemu_analyze(multiplexed).metric("7.2", "Instructions per wavefront", "Max") == 24


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\n\titeration_multiplexing: kernel", "(?s)is not valid YAML.*line 2"),
        ("[" * 5000, "is not valid YAML"),
        ("iteration_multiplexing kernel", "does not hold lines of the form"),
        ("iteration_multiplexing: wave", "must be kernel, .* not 'wave'"),
    ],
    ids=["tab", "nested", "no colon", "unknown policy"],
)
def test_damaged_options_are_named(multiplexed, rocemu_analyze, text, message):
    (multiplexed / "profiling_config.yaml").write_text(text)
    result = rocemu_analyze(multiplexed)
    assert result.returncode == 1
    assert "profiling_config.yaml" in result.stderr and re.search(message, result.stderr)


def test_a_heading_may_hold_a_separator(folder, tmp_path, rocemu_analyze):
    rows = [{"Note, or remark": "fine", **row} for row in DISPATCHES]
    other = write_workload(tmp_path / "other", {"pmc_perf.csv": rows})
    assert metric_rows(rocemu_analyze(other)) == metric_rows(rocemu_analyze(folder))
    resave(other / "pmc_perf.csv", separator=";")
    assert metric_rows(rocemu_analyze(other)) == metric_rows(rocemu_analyze(folder))


def resave(path, separator=",", number=str, encoding="utf-8", above="", heading=str):
    header, *rows = csv.reader(path.read_text().splitlines())
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(map(heading, header))
    writer.writerows(
        [number(int(cell)) if cell.isdecimal() else cell for cell in row] for row in rows
    )
    path.write_bytes((above + text.getvalue() + separator * 3 + "\r\n").encode(encoding))


@pytest.mark.parametrize(
    "style",
    [
        {"encoding": "utf-8-sig", "heading": str.lower},
        {"encoding": "utf-16", "separator": "\t"},
        {"separator": ";", "number": lambda n: f"{n},00", "above": "sep=;\r\n"},
        {"separator": ";", "number": lambda n: f"{n:,}".replace(",", ".")},
        {"separator": ";", "number": "{:,}".format},
        {"number": "{:,}".format, "above": "Run of Tuesday\r\n\r\n"},
        {"number": '="{}"'.format},
    ],
)
def test_a_spreadsheets_files_read_the_same(folder, rocemu_analyze, style):
    before = metric_rows(rocemu_analyze(folder))
    for path in folder.iterdir():
        resave(path, **style)
    assert metric_rows(rocemu_analyze(folder)) == before


def test_rounded_timestamps_give_no_rates(folder, rocemu_analyze):
    resave(folder / "pmc_perf.csv", number=lambda n: f"{n:.5E}" if n > 10**11 else n)
    result = rocemu_analyze(folder)
    assert "3 of the 3 dispatches" in result.stderr
    assert result.metric("17.3", "Req") == 1250000
    assert "VALU FLOPs" not in result.stdout


def test_an_unknown_clock_can_be_given(tmp_path, rocemu_analyze):
    write_workload(tmp_path, {"pmc_perf.csv": DISPATCHES}, max_sclk=0)
    assert "has no max_sclk" in rocemu_analyze(tmp_path).stderr
    result = rocemu_analyze(tmp_path, "--specs-correction", "max_sclk:1000")
    assert result.metric("2.1", "VALU FLOPs", "Peak") == 12800


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("pmc_perf.csv", lambda text: text[:-40], "line 4: it has 33 cells"),
        ("pmc_perf.csv", lambda text: text[:-4], "line 4: the dispatch ends before"),
        ("pmc_perf.csv", lambda text: text.replace("96000", "9x"), "line 3: SQ_INSTS is '9x'"),
        ("pmc_perf.csv", lambda text: text.replace("96000", "inf"), "line 3: SQ_INSTS is 'inf'"),
        ("pmc_perf.csv", lambda text: text.replace("96000", "9,6"), "line 3: it has 36 cells"),
        ("pmc_perf.csv", lambda text: text.replace("96000", "\0"), "line 3: it has binary"),
        ("pmc_perf.csv", lambda text: text.replace('16>"', "16>"), "line 3: a quoted cell"),
        ("pmc_perf.csv", lambda text: text.replace("\n2,", "\n0,"), "line 4: it repeats"),
        ("pmc_perf.csv", lambda text: text.replace("\n2,", "\n,"), "line 4: Dispatch_ID is ''"),
        ("pmc_perf.csv", lambda text: text.partition("\n")[2], "line 1: there is no header"),
        ("sysinfo.csv", lambda text: text.replace("2000", "fast"), "line 2: max_sclk is 'fast'"),
        ("sysinfo.csv", lambda text: text.partition("\n")[0], "line 1: no GPU"),
    ],
)
def test_damage_is_named_with_its_line(folder, rocemu_analyze, name, damage, message):
    (folder / name).write_text(damage((folder / name).read_text()))
    result = rocemu_analyze(folder)
    assert result.returncode == 1
    assert f"{folder / name}, {message}" in result.stderr


def test_a_cut_or_huge_archive_is_refused(tmp_path, rocemu_analyze, monkeypatch):
    path = write_workload(tmp_path, passes("long passes")) / "results_pmc_perf_1.csv.gz"
    path.write_bytes(path.read_bytes()[:-20])
    assert re.search(r"_1.csv.gz, line \d+: the gzip data", rocemu_analyze(tmp_path).stderr)
    path.write_bytes(gzip.compress(b"0" * 10**6))
    monkeypatch.setattr(csv_files, "MAX_BYTES", 10**5)
    assert "too large" in rocemu_analyze(tmp_path).stderr


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "neither pmc_perf.csv"),
        ("Dispatch_ID,Kernel_Name\n", "no dispatch was recorded"),
        ("Dispatch_ID,Kernel_Name,SQ_WAVES\n0,copy,\n", "no counter for them"),
    ],
)
def test_a_folder_without_counters_says_why(tmp_path, rocemu_analyze, text, reason):
    write_workload(tmp_path, {})
    if text:
        (tmp_path / "pmc_perf.csv").write_text(text)
    result = rocemu_analyze(tmp_path)
    assert result.returncode == 1
    assert reason in result.stderr


def test_the_folder_above_a_workload_points_to_it(folder, rocemu_analyze):
    assert f"Try {folder}." in rocemu_analyze(folder.parent).stderr


def test_the_roofline(folder, tmp_path, rocemu_analyze):
    write_csv(folder / "roofline.csv", [{"device": 0, "HBMBw": 1000, "FP32Flops": 20000}])
    picture = tmp_path / "roofline.svg"
    result = rocemu_analyze(folder, "--roofline", picture, "-m", "hbm", "--kernel-names")
    row = next(row for row in result.rows if "GFLOP/s" in row)
    assert (row["GFLOP/s"], row["FLOP/byte (HBM)"]) == ("32.00", "4.00")
    svg = ElementTree.parse(picture)
    texts = {text.text for text in svg.iterfind("{*}text")}
    assert {"HBM: 1,000 GB/s", "VALU FP32: 20,000 GFLOP/s", f"0: {GEMM}"} <= texts
    slow, fast = svg.iterfind("{*}circle")
    assert slow.get("cx") == fast.get("cx")
    assert float(slow.get("cy")) > float(fast.get("cy"))


def test_a_roofline_file_without_figures_is_named(folder, tmp_path, rocemu_analyze):
    write_csv(folder / "roofline.csv", [{"device": 0, "HBMBw": "", "FP32Flops": 20000}])
    result = rocemu_analyze(folder, "--roofline", tmp_path / "roofline.svg")
    assert "roofline.csv, line 2: it has a figure for none of HBMBw" in result.stderr


def test_the_input_is_left_alone(folder, tmp_path, rocemu_analyze):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert rocemu_analyze(folder, "-o", tmp_path / "report.txt").stdout == ""
    assert "Top Kernels" in (tmp_path / "report.txt").read_text()
    assert rocemu_analyze(folder, "-o", folder / "pmc_perf.csv").returncode == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_sdks_tool_analyses_without_loading_the_emulator(folder):
    tool = "-X", "importtime", "-m", "pytest_rocemu.cli.sdk_tools", "rocprof-compute"
    arguments = "--experimental", "analyze", "-p", folder
    result = subprocess.run([sys.executable, *tool, *arguments], capture_output=True, text=True)
    assert "17.3 L2 Cache Accesses" in result.stdout
    assert not re.search(r"pytest_rocemu\.(engine|runtime)|numba", result.stderr)


# For each marker: its start, its end and its label. Those with ids 2 and 3 launch kernels.
MARKERS = {
    "stacked": [
        (0, 9, "nn.Module.Net.forward:#1@net.py:50"),
        (1, 2, "nn.Module.Net.forward/aten::relu:#1@net.py:50/#1@aten:0"),
        (3, 4, "nn.Module.Net.forward/a%2Fb:#1@net.py:50/#1@net.py:36"),
    ],
    "flat": [
        (0, 9, "nn.Module.Net.forward:net.py:50|seqNr=1|torch"),
        (1, 2, "aten::relu:aten:0|seqNr=2|args=(x:#1@)|torch"),
        (3, 4, "a%2Fb:net.py:36|torch"),
    ],
}


@pytest.mark.parametrize("encoding", MARKERS)
def test_operator_traces_in_both_encodings(folder, rocemu_analyze, encoding):
    markers = [
        {"Function": label, "Correlation_Id": number, "GUID": "g", "Backend": "torch"}
        | {"Start_Timestamp": start, "End_Timestamp": end}
        for number, (start, end, label) in enumerate(MARKERS[encoding], 1)
    ]
    launches = [row | {"Correlation_Id": 2 + row["Dispatch_ID"], "GUID": "g"} for row in DISPATCHES]
    for prefix in ("ml_api_trace_pmc_perf_0", "ml_api_trace_pmc_perf_1"):
        write_csv(folder / f"{prefix}_marker_api_trace.csv.gz", markers)
        write_csv(folder / f"{prefix}_counter_collection.csv.gz", long_rows(launches))

    tree = rocemu_analyze(folder, "--list-torch-operators").stdout
    assert f"PyTorch Operator Call Tree: {folder}\nGrouped by source location" in tree
    assert "net.py:50 (dispatches: 2, total: 0.05 ms, dispatch_mean: 0.03 ms" in tree
    assert "└─ nn.Module.Net.forward (calls: 1, dispatches: 2" in tree
    assert f"├─ a/b (calls: 1)\n   |  └─ {GEMM} (id 0) (dispatches: 1, total: 0.04 ms)" in tree
    relu = rocemu_analyze(folder, "--torch-operator", "*/aten::relu")
    assert (relu.kernels, relu.dispatch_ids) == ([COPY], [0])
    assert (
        "No PyTorch operators matched" in rocemu_analyze(folder, "--torch-operator", "*RELU").stdout
    )
    assert "Total: 0 operators" in rocemu_analyze(folder, "--list-triton-operators").stdout
