import contextlib
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_rocemu import Device, RocemuError
from pytest_rocemu.runtime.protocol import VERSION, Disconnected, result_of
from tests.support.processes import SPIN, eventually, holds_device_memory, is_running


def emulator_of(device):
    assert device.to_device([1, 2]).numpy().tolist() == [1, 2]
    return device.client.emulator


@pytest.fixture
def own_emulator(monkeypatch, request):
    """Other settings mean another process, which this test may harm."""
    monkeypatch.setenv("ROCEMU_TEST", request.node.name)
    monkeypatch.setenv("ROCEMU_IDLE_SECONDS", "2")


def test_importing_the_package_is_light():
    check = "import sys, pytest_rocemu; assert not {'numpy', 'msgpack'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_devices_share_an_emulator_that_releases_their_memory_and_retires(own_emulator):
    with Device("gfx950") as first, Device("MI355X") as second:
        emulator = emulator_of(first)
        assert emulator_of(second) is emulator
        assert holds_device_memory(emulator.pid)
        assert os.stat(Path(emulator.socket_path).parent).st_mode & 0o077 == 0
    eventually(lambda: not holds_device_memory(emulator.pid))
    eventually(lambda: not is_running(emulator.pid))
    assert not Path(emulator.socket_path).parent.exists()
    with Device("gfx950") as later:
        assert emulator_of(later).pid != emulator.pid


def test_a_killed_emulator_is_reported_and_replaced(own_emulator):
    with Device("gfx950") as device:
        emulator = emulator_of(device)
        os.kill(emulator.pid, signal.SIGKILL)
        with pytest.raises(RocemuError, match="was killed"):
            device.zeros(1)
    with Device("gfx950") as device:
        assert emulator_of(device).pid != emulator.pid
    assert not Path(emulator.socket_path).parent.exists()


def test_ctrl_c_stops_a_kernel_and_death_leaves_nothing(tmp_path):
    long_folder = tmp_path / ("long" * 30)
    long_folder.mkdir()
    script = f"""
import os, signal, threading, time
from pytest_rocemu import Device
device = Device("gfx950")
spin, flag = device.compile({SPIN!r})["spin"], device.zeros(2, "int32")
def interrupt():
    while not flag.numpy()[1]: time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt).start()
try:
    spin.launch(1, 1, (flag,))
except KeyboardInterrupt:
    spin.launch(1, 1, (device.to_device([1]),))
    print(device.client.emulator.pid, device.client.emulator.socket_path, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    environment = os.environ | {"TMPDIR": str(long_folder)}
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert ran.returncode == -signal.SIGKILL, ran.stderr
    pid, socket_path = ran.stdout.decode().split()
    eventually(lambda: not is_running(pid))
    assert not Path(socket_path).parent.exists()


def test_a_forked_child_needs_its_own_device_and_spares_its_parents():
    script = """
import os, sys
from pytest_rocemu import Device, RocemuError
with Device("gfx950") as device:
    kept = device.to_device([1, 2])
    if not os.fork():
        try:
            device.zeros(1)
        except RocemuError as error:
            print("fork" in str(error), Device("gfx950").to_device([3]).numpy())
        sys.exit()
    os.wait()
    print(kept.numpy(), device.to_device([4]).numpy())
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "True [3]\n[1 2] [4]\n"


def test_nonsense_on_the_socket_harms_nobody():
    generator = random.Random(1)
    with Device("gfx950") as device:
        emulator = emulator_of(device)
        for _ in range(100):
            with contextlib.closing(emulator.connect()) as channel:
                channel.send_bytes(generator.randbytes(generator.randrange(40)))
                with pytest.raises((Disconnected, RocemuError)):
                    result_of(channel.receive())
        with contextlib.closing(emulator.connect()) as channel:
            channel.send((VERSION + 1, "client"))
            with pytest.raises(RocemuError, match="speaks protocol"):
                result_of(channel.receive())
        assert emulator_of(device) is emulator
