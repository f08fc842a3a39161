"""A kernel's translation outlasts the emulator, and is never trusted further than it holds."""

import shutil
import uuid

import numpy as np
import pytest

from pytest_rocemu import Device, RocemuError
from pytest_rocemu.cache import cache_folder
from pytest_rocemu.engine.machine import Machine
from pytest_rocemu.engine.recipes import Flavour, Recipe, RecipeBook

SOURCE = """
__global__ void triple(int *x) { x[blockIdx.x * 64 + threadIdx.x] *= 3; }
__global__ void negate(int *x) { x[blockIdx.x * 64 + threadIdx.x] *= -1; }"""
VALUES = np.arange(64 * 20_000, dtype=np.int32)  # enough waves to be fused


def run_in_a_new_emulator(**options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROCEMU_TEST", uuid.uuid4().hex)  # other settings mean another process
        patch.setenv("ROCEMU_IDLE_SECONDS", "1")
        device = Device("gfx950", **options)
    with device:
        x, module = device.to_device(VALUES), device.compile(SOURCE)
        dispatches = [module[name].launch(20_000, 64, (x,)) for name in ("triple", "negate")]
        np.testing.assert_array_equal(x.numpy(), -3 * VALUES)
        return dispatches


def test_a_second_emulator_gets_the_same_from_the_recipes():
    first, second = run_in_a_new_emulator(), run_in_a_new_emulator()
    assert [each.instructions for each in first] == [each.instructions for each in second]
    counted = run_in_a_new_emulator(counters=True)
    assert [each.counters["SQ_WAVES"] for each in counted] == [20_000, 20_000]


@pytest.mark.postsubmit
def test_recipes_whose_code_is_lost_are_written_again(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("ROCEMU_FUSE", "always")
    run_in_a_new_emulator()
    shutil.rmtree(cache_folder() / "v1" / "host")
    run_in_a_new_emulator()


def test_a_book_is_for_one_subject_and_one_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(tmp_path))

    def opened(subject, wave_size):
        book = RecipeBook(Flavour(Machine("gfx1100", 11, wave_size)), subject)
        book.load()
        return book

    recipe, book = Recipe((("symbol", 4, (2**64 - 1,)),), 1, (8, 2**37)), opened("kernel", 32)
    book.add((4, 0), recipe)
    book.save()
    assert opened("kernel", 32).get((4, 0)) == recipe
    assert opened("kernel", 64).get((4, 0)) is opened("other", 32).get((4, 0)) is None


def test_an_unknown_policy_for_fusing_is_refused(monkeypatch):
    monkeypatch.setenv("ROCEMU_FUSE", "off")
    with pytest.raises(RocemuError, match="must be hot, never or always"):
        run_in_a_new_emulator()
