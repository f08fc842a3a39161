"""The command itself, `rocemu targets` and `rocemu doctor`."""

import json
import sys
from importlib import metadata

import pytest

from pytest_rocemu.cli import COMMANDS, main
from tests.support.commands import ROCEMU, output, run
from tests.support.projects import ARCHITECTURES


def test_an_unknown_command_gets_the_list():
    result = run(*ROCEMU, "walk")
    assert result.returncode == 2
    assert all(name in result.stderr for name in ("walk", *COMMANDS))


@pytest.mark.parametrize(("words", "status"), [([], 2), (["help"], 0), (["--help"], 0)])
def test_help_lists_the_commands(words, status):
    result = run(*ROCEMU, *words)
    assert result.returncode == status
    printed = " ".join((result.stderr if status else result.stdout).split())
    assert all(f"{name} {summary}" in printed for name, summary in COMMANDS.items())


def test_the_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"rocemu {metadata.version('pytest-rocemu')}\n"


def test_a_full_disk_is_one_line():
    result = run("sh", "-c", '"$@" >/dev/full', "sh", *ROCEMU, "targets")
    assert (result.returncode, result.stderr) == (1, "rocemu: [Errno 28] No space left on device\n")


def test_a_command_imports_neither_the_others_nor_heavy_packages():
    script = "import sys, pytest_rocemu.cli.run; print(*sys.modules)"
    imported = set(output(sys.executable, "-c", script).split())
    assert not imported & {"numpy", "numba", "pytest", "pytest_rocemu.cli.sdk"}


def test_targets_lists_products_and_features(capsys):
    assert main(["targets"]) == 0
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "MI300X * gfx942 cdna3 304 64 64 KiB 192 GiB" in rows
    features = {row.split()[0]: row for row in rows if row.startswith("gfx")}
    assert list(features) == ARCHITECTURES
    assert "mfma" in features["gfx908"] and "wmma" in features["gfx1100"]

    assert main(["targets", "--json", "w7900"]) == 0
    (facts,) = json.loads(capsys.readouterr().out)
    assert (facts["arch"], facts["compute_units"]) == ("gfx1100", 96)


def test_a_products_name_is_printed_whole_and_as_text(tmp_path):
    name = f"[red]Größe[/] :smile: {'long ' * 60}end"
    (tmp_path / "mine.toml").write_text(f'base = "MI100"\nproduct = "{name}"', encoding="utf-8")
    command = *ROCEMU, "targets", tmp_path / "mine.toml"
    narrow = "env", "COLUMNS=20", "TERM=dumb", "FORCE_COLOR=1"
    assert f"\n{name}  gfx908" in output(*narrow, *command)
    assert "\n[red]Gr??e[/]" in output("env", "PYTHONIOENCODING=ascii", *command)


def test_metrics_are_listed_for_a_product_as_for_its_architecture(capsys):
    def listed(name):
        return main(["analyze", "--list-metrics", name]), capsys.readouterr().out

    assert listed("MI300X") == listed("gfx942") != listed("gfx1100")
    assert listed("nonsense") == (1, "")


def test_doctor_says_what_a_missing_piece_would_enable(capsys, monkeypatch):
    installed = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: installed(name.replace("iree", "no")))
    monkeypatch.setenv("PATH", "")
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert "ok       emulator: ran a trial kernel" in printed
    assert "pip install 'pytest-rocemu[iree]'\n         It would enable IREE" in printed
    assert "apt-get install clang-22" in printed


def test_doctor_fails_without_a_compiler(capsys, monkeypatch):
    monkeypatch.setenv("ROCEMU_CLANG", "no-such-clang")
    assert main(["doctor"]) == 1
    assert "BROKEN   kernel compiler: Cannot find the compiler" in capsys.readouterr().out
