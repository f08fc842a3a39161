"""Each party is killed in turn, in the middle of a kernel."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_rocemu import Device, RocemuError
from pytest_rocemu.hip import ProgramSession
from tests.support.commands import run
from tests.support.processes import SPIN, eventually, holds_device_memory, is_running

SPINNING_TESTS = f"""
import os, signal, threading, time
from pathlib import Path

signal.signal(signal.SIGINT, signal.default_int_handler)

def test_spins(rocemu):
    spin, flag = rocemu.compile({SPIN!r})["spin"], rocemu.zeros(2, "int32")
    def announce():
        while not flag.numpy()[1]:
            time.sleep(0.01)
        emulator = rocemu.client.emulator
        Path("partial").write_text(f"{{os.getpid()}} {{emulator.pid}} {{emulator.socket_path}}")
        os.rename("partial", "spinning")
    threading.Thread(target=announce, daemon=True).start()
    spin.launch(1, 1, (flag,))

def test_follows(rocemu):
    assert rocemu.to_device([7]).numpy() == [7]
"""

# Launches SPIN on pinned memory, and says when it runs.
SPINNING_PROGRAM = """
import sys, time
from ctypes import *
hip, module, spin, flag = CDLL("libamdhip64.so"), c_void_p(), c_void_p(), POINTER(c_int)()
assert not hip.hipModuleLoad(byref(module), sys.argv[1].encode())
assert not hip.hipModuleGetFunction(byref(spin), module, b"_Z4spinPVi")
assert not hip.hipHostMalloc(byref(flag), 8, 0)
arguments, null = pointer(pointer(flag)), c_void_p()
assert not hip.hipModuleLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, null, arguments, null)
while not flag[1]:
    time.sleep(0.01)
print("spinning", flush=True)
sys.exit(hip.hipDeviceSynchronize() != 0)
"""


@pytest.mark.parametrize(
    ("victim", "how", "workers", "summary"),
    [
        ("emulator", signal.SIGKILL, 0, "1 failed, 1 passed"),
        ("pytest", signal.SIGINT, 0, "KeyboardInterrupt"),
        ("pytest", signal.SIGKILL, 0, ""),
        ("worker", signal.SIGKILL, 1, "1 failed, 1 passed"),
        pytest.param("pytest", signal.SIGKILL, 1, "", marks=pytest.mark.postsubmit),
    ],
)
def test_a_death_under_pytest_leaves_nothing(tmp_path, victim, how, workers, summary):
    (tmp_path / "test_spin.py").write_text(SPINNING_TESTS)
    command = [sys.executable, "-m", "pytest", "--rocemu-target=gfx950", f"-n{workers}"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as session:
        try:
            eventually(lambda: (tmp_path / "spinning").exists() or session.poll() is not None)
            worker, emulator, socket_path = (tmp_path / "spinning").read_text().split()
            os.kill(int({"emulator": emulator, "worker": worker}.get(victim, session.pid)), how)
            assert summary in session.communicate(timeout=120)[0]
        finally:
            session.kill()
    # Device memory has no name, so it goes with the last process that maps it.
    eventually(lambda: not is_running(emulator) and not is_running(worker))
    assert not Path(socket_path).parent.exists()


@pytest.mark.parametrize("victim", ["program", "emulator"])
def test_a_hip_program_and_its_emulator_outlive_each_other(tmp_path, monkeypatch, victim):
    monkeypatch.setenv("ROCEMU_TEST", "an emulator to harm")
    with Device("gfx950") as device:
        (tmp_path / "spin.hsaco").write_bytes(device.compile(SPIN).data)
    command = [sys.executable, "-S", "-c", SPINNING_PROGRAM, tmp_path / "spin.hsaco"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with ProgramSession("gfx950") as session:
        with subprocess.Popen(command, env=session.environment(), **pipes) as program:
            assert program.stdout.readline() == "spinning\n"
            os.kill(program.pid if victim == "program" else session.emulator_pid, signal.SIGKILL)
            _, errors = program.communicate(timeout=120)
        if victim == "program":
            eventually(lambda: not holds_device_memory(session.emulator_pid))
            assert is_running(session.emulator_pid)
        else:
            assert program.returncode == 1 and "the emulator has gone" in errors
    assert len(session.faults) == (victim == "emulator")


def test_a_device_that_is_left_open_exits_quietly():
    script = """
import os, pytest_rocemu
os.kept = pytest_rocemu.Device("gfx950").zeros(1)
"""
    result = run(sys.executable, "-c", script)
    assert (result.returncode, result.stderr) == (0, "")


def test_an_emulator_that_has_grown_makes_way_once_it_is_unused(monkeypatch):
    monkeypatch.setenv("ROCEMU_RETIRE_MIB", "1")
    monkeypatch.setenv("ROCEMU_IDLE_SECONDS", "1000")
    with Device("gfx950") as device:
        Device("gfx950").close()
        assert device.to_device([1]).numpy() == [1]
    eventually(lambda: not is_running(device.client.emulator.pid))
    with Device("gfx950") as later:
        assert later.to_device([2]).numpy() == [2]
    with pytest.raises(RocemuError, match="closed"):
        device.zeros(1)
