"""What a test of a collective costs, and how fast a large one is."""

from collections.abc import Iterator

import numpy as np

from benchmarks.measuring import Figure, best_time
from pytest_rocemu import Node
from pytest_rocemu.hip import library_folder
from pytest_rocemu.library.programs import run_program
from pytest_rocemu.runtime.process import stop_emulators

_LARGE_COUNT = 1 << 22


def measure(target: str) -> Iterator[Figure]:
    def from_python() -> None:
        with Node(target, 2) as node:
            buffers = [gpu.to_device(np.ones(1000, np.float32)) for gpu in node]
            assert all((result.numpy() == 2).all() for result in node.all_reduce(buffers))

    def in_a_new_emulator() -> None:
        stop_emulators()
        from_python()

    def native() -> None:
        command = [library_folder() / "rccl-UnitTests", "--gtest_filter=AllReduce.OutOfPlace"]
        run_program(command, target, gpus=2).check_returncode()

    yield Figure("a two-rank AllReduce test, warm", best_time(from_python), 0.5)
    yield Figure("the same, with the emulator's start", best_time(in_a_new_emulator), 0.5)
    yield Figure("rccl-UnitTests' AllReduce on two ranks, warm", best_time(native), 0.5)
    with Node(target, 4) as node:
        buffers = [gpu.to_device(np.zeros(_LARGE_COUNT, np.float32)) for gpu in node]
        seconds = best_time(lambda: node.all_reduce(buffers, out=buffers))
    yield Figure("AllReduce of 16 MiB on four ranks", seconds, None)
