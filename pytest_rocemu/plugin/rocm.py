"""The `rocemu_rocm` fixture: a ROCm-shaped folder, ours unless the user names a real one."""

from __future__ import annotations

from pathlib import Path

import pytest

from pytest_rocemu.plugin.options import option_group, user_path
from pytest_rocemu.targets import Target

GPUS = 4


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        "--rocemu-rocm",
        metavar="DIR",
        help="run tests that use rocemu_rocm on real GPUs, with this ROCm install's own tools",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "rocemu_rocm" in metafunc.fixturenames:
        tools = "real-gpus" if metafunc.config.getoption("rocemu_rocm") else "emulated"
        metafunc.parametrize("rocemu_rocm", [tools], indirect=True)


def pytest_report_header(config: pytest.Config) -> str | None:
    if root := config.getoption("rocemu_rocm"):
        return f"rocemu: tracing tests run on this machine's GPUs, with the tools in {root}"
    return None


@pytest.fixture(scope="session")
def rocemu_rocm(
    request: pytest.FixtureRequest, rocemu_target: Target, tmp_path_factory: pytest.TempPathFactory
) -> Path:
    """An SDK folder with four emulated GPUs, or the install that --rocemu-rocm names."""
    if name := request.config.getoption("rocemu_rocm"):
        root = user_path(request.config, name)
        if not (root / "bin/rocprofv3").exists():
            pytest.fail(f"--rocemu-rocm: {root} has no bin/rocprofv3.", pytrace=False)
        return root
    from pytest_rocemu.cli.sdk import write_sdk
    from pytest_rocemu.library.machine import Machine

    root = tmp_path_factory.mktemp("sdk")
    write_sdk(root, Machine(rocemu_target, GPUS))
    return root
