"""Fixtures that profile a program and analyse a workload folder, and their suite's options."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.plugin.options import option_group
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu.cli.launching import Launch
    from pytest_rocemu.profiling.compute.printed import Analysis

TIMEOUT_SECONDS = 1800


def pytest_addoption(parser: pytest.Parser) -> None:
    group = option_group(parser)
    group.addoption(
        "--rocemu-rocprof-compute",
        type=_tool,
        metavar="COMMAND",
        help="analyse workload folders with this rocprof-compute, not with `rocemu analyze`",
    )
    group.addoption(
        "--rocemu-workloads",
        type=_folder,
        metavar="DIR",
        help="the rocprof_compute suite reads DIR/WORKLOAD/ARCH and generates nothing",
    )


def _tool(text: str) -> list[str]:
    words = [text] if os.path.isfile(text) else shlex.split(text)
    if not words or not (program := shutil.which(os.path.expanduser(words[0]))):
        raise argparse.ArgumentTypeError(f"{text!r} is not a program that can be run")
    return [os.path.abspath(program), *words[1:]]


def _folder(text: str) -> Path:
    if not (folder := Path(text).expanduser().absolute()).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return folder


@pytest.fixture
def rocemu_profile(
    rocemu_target: Target, tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., Path]:
    """`rocemu_profile(command, *options)` is `rocemu profile`, and returns the workload folder."""
    from pytest_rocemu.cli.profile import profile
    from pytest_rocemu.library.machine import Machine
    from pytest_rocemu.library.programs import run_program

    def run(launch: Launch) -> int:
        result = run_program(
            launch.command,
            launch.machine.target,
            gpus=launch.machine.gpus,
            env=dict.fromkeys(os.environ) | launch.variables,  # These alone.
            cwd=launch.workdir,
            timeout=TIMEOUT_SECONDS,
            allow_faults=launch.allow_faults,
            device_options=launch.session_options | {"on_dispatch": launch.notify},
        )
        result.check_returncode()
        return 0

    def profile_program(command: Sequence[object] | str | Path, *options: object) -> Path:
        words = [command] if isinstance(command, str | Path) else command
        folder = tmp_path_factory.mktemp("workload")
        arguments = ["--path", folder, *options, "--", *words]
        try:
            profile(list(map(str, arguments)), run, default=Machine(rocemu_target))
        except SystemExit:
            raise RocemuError(f"`rocemu profile` refused {options}; see its stderr.") from None
        return folder

    return profile_program


@pytest.fixture
def rocemu_analyze(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., Analysis]:
    """`rocemu_analyze(folder, *options)` is `rocemu analyze`, and returns what it printed."""
    from pytest_rocemu.profiling.compute.printed import Analysis

    def analyze(folder: str | Path, *options: object) -> Analysis:
        tool = pytestconfig.getoption("rocemu_rocprof_compute")
        if tool:  # It writes into its input.
            copy = tmp_path_factory.mktemp("analysis") / "workload"
            folder = shutil.copytree(folder, copy, copy_function=shutil.copyfile)
            copy.chmod(0o700)
        arguments = ["analyze", "--path", str(folder), *map(str, options)]
        result = Analysis(*(_run_tool([*tool, *arguments]) if tool else _run_here(arguments)))
        sys.stderr.write(result.stderr)  # For the report, if the test fails.
        return result

    return analyze


def _run_tool(command: list[str]) -> tuple[int, str, str]:
    result = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", timeout=TIMEOUT_SECONDS
    )
    return result.returncode, result.stdout, result.stderr


def _run_here(arguments: list[str]) -> tuple[int, str, str]:
    from pytest_rocemu.cli import main

    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            status = main(arguments)
        except SystemExit as refusal:
            status = int(refusal.code or 0)
    return status, stdout.getvalue(), stderr.getvalue()
