"""The `rocemu_rocm` fixture: a ROCm-shaped folder, ours unless the user names a real one."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_rocemu.errors import KernelFault
from pytest_rocemu.plugin.device import device_options
from pytest_rocemu.plugin.options import option_group, user_path
from pytest_rocemu.plugin.selection import target_of
from pytest_rocemu.runtime.options import AMDS
from pytest_rocemu.targets import Target

GPUS = 4


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        "--rocemu-rocm",
        metavar="DIR",
        help="run tests that use rocemu_rocm with this ROCm install's own tools: on real GPUs, or "
        "with --rocemu-runtime=amd on emulated ones",
    )


def _is_emulated(config: pytest.Config) -> bool:
    return not config.getoption("rocemu_rocm") or config.getoption("rocemu_runtime") == AMDS


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "rocemu_rocm" in metafunc.fixturenames:
        tools = "emulated" if _is_emulated(metafunc.config) else "real-gpus"
        metafunc.parametrize("rocemu_rocm", [tools], indirect=True)


def pytest_configure(config: pytest.Config) -> None:
    if (name := config.getoption("rocemu_rocm")) and _is_emulated(config):
        patch = pytest.MonkeyPatch()
        config.add_cleanup(patch.undo)
        patch.setenv("LD_LIBRARY_PATH", str(user_path(config, name) / "lib"), prepend=":")


def pytest_report_header(config: pytest.Config) -> str | None:
    if root := config.getoption("rocemu_rocm"):
        gpus = "emulated GPUs" if _is_emulated(config) else "this machine's GPUs"
        return f"rocemu: tracing tests run on {gpus}, with the tools in {root}"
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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """The tools of a real install find the emulated driver in the test's environment."""
    config, target = item.config, target_of(item)
    is_wanted = "rocemu_rocm" in getattr(item, "fixturenames", ()) and config.getoption(
        "rocemu_rocm"
    )
    if not (target and is_wanted and _is_emulated(config)):
        return (yield)
    from pytest_rocemu.hip import ProgramSession

    session = ProgramSession(target, GPUS, **device_options(item))
    with session, pytest.MonkeyPatch.context() as patch:
        for name, value in session.environment().items():
            patch.setenv(name, value)
        yield
    if session.faults:
        raise KernelFault("\n".join(session.faults))
