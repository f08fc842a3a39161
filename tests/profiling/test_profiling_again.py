"""Profiling into a folder that has files already."""

import json
import os
import shutil
import sys

import pytest

from pytest_rocemu.cli import main
from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.profiling.compute import destination
from pytest_rocemu.workloads.profiling import VCOPY_KERNEL, command
from tests.support.editing import contents, edit
from tests.support.workloads import dispatch, write_workload

USERS_FILES = "results_summary.csv", "SQ_notes.csv", "pmc_notes.csv", "perfmon/my_counters.txt"
WITHOUT_ROOF = {
    *("emulated.json", "sysinfo.csv", "profiling_config.yaml"),
    *("pmc_perf.csv", "timestamps.csv", "results_pmc_perf_0.csv.gz", "perfmon/pmc_perf_0.yaml"),
}
MOST_FILES = "--iteration-multiplexing", "--triton-trace"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a b#$é"


@pytest.fixture
def profile(folder, tmp_path):
    code = edit(tmp_path / "code", compile_source(VCOPY_KERNEL, "gfx942").data)

    def profile(*options, launches=1, script='"$@"'):
        vcopy = command("vcopy", "-n", 64, "-i", launches, "--code", code)
        words = "--target", "gfx942", "-p", folder, *options, "--", "sh", "-c", script, "sh", *vcopy
        return main(["profile", *map(str, words)])

    return profile


def launches_in(folder):
    return len((folder / "timestamps.csv").read_text().splitlines()) - 1


def as_version_1(folder):
    marker = {"version": 1, "emulator": "pytest-rocemu", "product": "MI300X"}
    (folder / "emulated.json").write_text(json.dumps(marker))


@pytest.mark.parametrize("version", [1, 3])
def test_our_files_go_and_the_users_stay(profile, folder, rocemu_analyze, version):
    assert profile(*MOST_FILES, launches=3) == 0
    if version == 1:
        as_version_1(folder)
    for name in USERS_FILES:
        edit(folder / name, name)
    assert rocemu_analyze(folder).dispatch_ids == [1, 2, 3]
    assert profile("--no-roof") == 0
    assert contents(folder).keys() == {*WITHOUT_ROOF, *USERS_FILES}
    assert all((folder / name).read_text() == name for name in USERS_FILES)
    assert rocemu_analyze(folder).dispatch_ids == [1]


@pytest.mark.parametrize(
    ("version", "name"),
    [(1, "roofline.svg"), (3, "roofline.svg"), (3, "timestamps.csv"), (3, "pmc_perf.csv.gz")],
)
def test_a_file_in_the_way_is_refused_before_the_run(profile, folder, capsys, version, name):
    assert profile("--no-roof") == 0
    if version == 1:
        as_version_1(folder)
    edit(folder / name, "mine")
    before = contents(folder)
    assert profile(script=f"touch '{folder}/ran'") == 1
    assert f"has {name}," in capsys.readouterr().err and contents(folder) == before
    assert profile("--overwrite", launches=2) == 0
    assert launches_in(folder) == 2 and b"mine" not in contents(folder).values()


def test_a_later_edit_to_a_folder_of_version_1_is_the_users(profile, folder, capsys):
    assert profile() == 0
    as_version_1(folder)
    next_day = (folder / "emulated.json").stat().st_mtime + 86400
    os.utime(edit(folder / "roofline.csv", "measured"), (next_day, next_day))
    assert profile() == 1 and "has roofline.csv," in capsys.readouterr().err
    assert (folder / "roofline.csv").read_text() == "measured"


@pytest.mark.parametrize(
    ("options", "script", "status"),
    [
        ([], "true", 1),
        (["--overwrite"], "true", 1),
        (["--dispatch", 9], '"$@"', 1),
        ([], "exit 3", 3),
        ([], '"$@"; exit 3', 3),
    ],
)
def test_a_good_workload_outlasts_a_worse_run(profile, folder, options, script, status):
    assert profile(launches=2) == 0
    before = contents(folder)
    assert profile(*options, script=script) == status
    assert contents(folder) == before


def test_a_failing_program_replaces_its_own_profile_or_on_request(profile, folder):
    failing = '"$@"; exit 3'
    for launches in (1, 2):
        assert profile(launches=launches, script=failing) == 3
        assert launches_in(folder) == launches
    assert profile(script="true") == 1 and launches_in(folder) == 2
    assert profile() == 0
    assert profile("--overwrite", launches=3, script=failing) == 3
    assert launches_in(folder) == 3


def test_an_interruption_while_writing_changes_nothing(profile, folder, monkeypatch):
    def write_one_file(staged, collection):
        edit(staged / "sysinfo.csv", "")
        sys.exit("interrupted")

    assert profile() == 0
    before = contents(folder)
    monkeypatch.setattr(destination, "write_files", write_one_file)
    with pytest.raises(SystemExit):
        profile()
    assert contents(folder) == before


def test_a_real_recording_is_replaced_only_on_request(profile, folder, capsys):
    passes = "pmc_perf.csv", "pmc_perf_4.csv", "SQ_LEVEL_WAVES.csv"
    write_workload(folder, {name: [dispatch(0)] for name in passes})
    for name in (*USERS_FILES, "perfmon/pmc_perf_4.txt", "perfmon/SQ_LEVEL_WAVES.txt"):
        edit(folder / name, name)
    before = contents(folder)
    assert profile() == 1 and "--overwrite" in capsys.readouterr().err
    assert profile("--overwrite", script="true") == 1
    assert contents(folder) == before
    assert profile("--overwrite", "--no-roof") == 0
    assert contents(folder).keys() == {*WITHOUT_ROOF, *USERS_FILES}


def test_nothing_outside_the_folder_is_touched(profile, folder, tmp_path):
    assert profile() == 0
    outside = shutil.move(folder / "perfmon", tmp_path / "outside")
    (folder / "perfmon").symlink_to(outside)
    record = json.loads((folder / "emulated.json").read_text())
    for name in ("../outside/pmc_perf_0.yaml", f"{outside}/pmc_perf_0.yaml"):
        record["files"][name] = record["files"]["perfmon/pmc_perf_0.yaml"]
    edit(folder / "emulated.json", json.dumps(record))
    before = contents(outside)
    assert profile("--block", "TCC") == 1
    assert profile("--block", "TCC", "--overwrite") == 0
    assert contents(outside) == before


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ('{"emulator": "pytest-rocemu", "version": 99}', "A newer pytest-rocemu"),
        ('{"emulator": "pytest-rocemu", "version": 2, "files": 0}', "has emulated.json"),
        ("[", "has emulated.json"),
    ],
)
def test_a_record_that_we_cannot_read_is_left_alone(profile, folder, capsys, record, message):
    edit(folder / "emulated.json", record)
    assert profile() == 1 and message in capsys.readouterr().err
    assert contents(folder) == {"emulated.json": record.encode()}
