import contextlib
import csv
import sqlite3

import pytest

from tests.support.workloads import COPY, dispatch, write_workload

HOSTILE = '=cmd("x"); DROP TABLE compute_kernel_view; --'


@pytest.fixture
def analyze(tmp_path, monkeypatch, rocemu_analyze):
    rows = [dispatch(0), dispatch(1, HOSTILE, 5000, TCC_REQ_sum=50), dispatch(2, COPY, 30000)]
    folder = write_workload(tmp_path / "workload", {"pmc_perf.csv": rows})
    monkeypatch.chdir(tmp_path)

    def analyze(kind, *options, name="report"):
        return rocemu_analyze(folder, "--output-format", kind, "--output-name", name, *options)

    return analyze


def test_text_goes_to_a_file(analyze, tmp_path):
    assert analyze("txt").stdout == ""
    assert (tmp_path / "report.txt").read_text() == analyze("stdout").stdout


def test_the_database_has_kernels_and_their_metrics(analyze, tmp_path):
    assert analyze("db", "--block", "17.3").returncode == 0
    with contextlib.closing(sqlite3.connect(tmp_path / "report.db")) as database:
        kernels = "SELECT kernel_name, dispatch_count, duration_ns_mean FROM compute_kernel_view"
        assert database.execute(kernels).fetchall() == [(COPY, 2, 20000), (HOSTILE, 1, 5000)]
        requests = """SELECT kernel_name, value FROM compute_kernel_metric_view
            WHERE metric_name = 'Req' AND value_name = 'Avg'"""
        assert database.execute(requests).fetchall() == [(COPY, 1250000), (HOSTILE, 50)]


def test_csv_files_follow_the_filters_and_keep_names_text(analyze, tmp_path):
    assert analyze("csv", "--dispatch", 1).returncode == 0
    (row,) = csv.DictReader((tmp_path / "report/kernel.csv").read_text().splitlines())
    assert (row["kernel_name"], float(row["duration_ns_sum"])) == (f"'{HOSTILE}", 5000)


@pytest.mark.parametrize(("kind", "name"), [("db", "report.db"), ("csv", "report")])
def test_what_exists_is_kept(analyze, tmp_path, kind, name):
    (tmp_path / name).write_text("mine")
    assert "another --output-name" in analyze(kind).stderr
    assert (tmp_path / name).read_text() == "mine"


def test_a_name_is_not_a_path(analyze):
    assert "use only letters" in analyze("txt", name="../report").stderr
