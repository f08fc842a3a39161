"""The product as users get it: installed in a new environment, and run from an empty folder."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from pytest_rocemu.plugin import require_program
from tests.support.projects import build_wheel, write_scale_example

pytestmark = pytest.mark.postsubmit

ROOT = Path(__file__).parents[2]


def run(*command, folder):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("dist"))


@pytest.fixture
def git_url():
    require_program("git")
    return f"git+{ROOT.as_uri()}"


def test_the_wheel_carries_the_data_under_one_folder(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert [name for name in names if not name.startswith("pytest_rocemu")] == ["rocemu.pth"]
    assert "pytest_rocemu/py.typed" in names
    for folder in ("configs", "suites", "workloads"):
        files = (path for path in (ROOT / folder).rglob("*") if path.is_file())
        expected = {
            f"pytest_rocemu/{path.relative_to(ROOT)}" for path in files if path.suffix != ".pyc"
        }
        assert expected <= set(names)


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_an_installation_runs_the_suites_and_a_first_project(
    origin, request, tmp_path, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    programs, project = tmp_path / "venv" / "bin", tmp_path / "project"
    project.mkdir()
    run(sys.executable, "-m", "venv", programs.parent, folder=tmp_path)
    run(programs / "pip", "install", request.getfixturevalue(origin), folder=tmp_path)
    command = [programs / "pytest", "--rocemu-target=gfx950"]

    output = run(*command, "--pyargs", "pytest_rocemu.suites", "-n", "2", folder=project)
    assert " passed, 0 failed" in output

    write_scale_example(project)
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(tmp_path / "cache"))
    assert "gfx950: 1 passed, 0 failed, 0 skipped" in run(*command, folder=project)
    assert not (tmp_path / "cache/v1/templates").exists(), "its handlers were not prebuilt"
