"""Damaged, unwritable and foreign cache folders."""

import errno
import os
import shutil
import sys

import numpy as np
import pytest

from pytest_rocemu import Device
from pytest_rocemu.cache import Cache, cache_folder
from pytest_rocemu.hip import libraries
from pytest_rocemu.plugin import require_module
from tests.support.commands import output

FILL = 'extern "C" __global__ void fill(int *x) { x[threadIdx.x] = threadIdx.x * 3; }'
DAMAGES = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[:-9] + bytes(byte ^ 1 for byte in data[-9:-8]) + data[-8:],
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("ROCEMU_IDLE_SECONDS", "1")
    return tmp_path / "cache"


@pytest.fixture
def fake_libraries(monkeypatch, tmp_path):
    """Building the real ones takes many seconds, and where they are kept is the point here."""
    monkeypatch.setattr(libraries, "_PREBUILT", tmp_path / "none")
    monkeypatch.setattr(libraries, "_build", lambda to: (to / "a.so").write_bytes(b"code" * 9))
    monkeypatch.setattr(libraries, "_build_for_this_process", lambda: tmp_path / "temporary")
    return libraries.library_folder


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def fill_works():
    with Device("gfx950") as device:
        x = device.zeros(4, "int32")
        device.compile(FILL)["fill"].launch(1, 4, (x,))
        return x.numpy().tolist() == [0, 3, 6, 9]


def rare_instruction_works():
    """The package brings no handler for it."""
    source = """__global__ void k(int *x) { *x = __builtin_amdgcn_msad_u8(*x, 0x100, 7); }"""
    with Device("gfx950") as device:
        x = device.to_device(np.int32([0x505]))
        device.compile(source)["k"].launch(1, 1, (x,))
        return x.numpy().tolist() == [11]


def triton_files(key="00"):
    require_module("triton", extra="triton")
    from triton.runtime.cache import get_cache_manager

    from pytest_rocemu.triton.caching import our_cache

    with our_cache():
        return get_cache_manager(key)


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_damaged_entry_counts_as_missing(folder, fake_libraries, damage):
    cache, triton = Cache("things"), triton_files()
    cache.put("key", b"old" * 9)
    triton.put_group("k.json", {"k.hsaco": triton.put(b"old" * 9, "k.hsaco")})
    assert triton.get_group("k.json")
    for path in (cache.folder / "key", fake_libraries() / "a.so", *folder.rglob("k.hsaco")):
        path.write_bytes(damage(path.read_bytes()))
    assert cache.get_or_build("key", lambda: b"new") == cache.get("key") == b"new"
    assert (fake_libraries() / "a.so").read_bytes() == b"code" * 9
    assert triton.get_group("k.json") is triton.get_file("k.hsaco") is None


@pytest.mark.postsubmit
def test_every_entry_of_a_real_run_is_rebuilt(folder):
    script = f"from {__name__} import rare_instruction_works as works; print(works())"
    assert output(sys.executable, "-c", script) == "True\n"
    assert {"clang", "clang-headers", "host", "recipes"} <= set(os.listdir(folder / "v1"))
    damaged = {path: DAMAGES["one bit"](path.read_bytes()) for path in files_in(folder)}
    for path, data in damaged.items():
        path.write_bytes(data)
    assert output(sys.executable, "-c", script) == "True\n"
    assert not [path for path, data in damaged.items() if path.read_bytes() == data]


@pytest.mark.postsubmit
def test_kernels_run_with_no_cache_at_all(folder):
    folder.write_text("A file in its place stops root too.")
    assert fill_works()


def test_a_folder_that_cannot_be_made_costs_speed_only(folder, fake_libraries):
    folder.write_text("A file in its place stops root too.")
    assert Cache("things").get_or_build("key", lambda: b"built") == b"built"
    assert fake_libraries().name == "temporary"
    assert os.path.getsize(triton_files().put(b"built", "k.hsaco")) == 5


@pytest.mark.parametrize("reason", [errno.ENOSPC, errno.EROFS], ids=["full", "read-only"])
def test_a_disk_that_takes_no_more_is_still_read(folder, fake_libraries, monkeypatch, reason):
    def refuse(source, destination, *_, real=os.replace, **options):
        if str(destination).startswith(str(folder)):
            raise OSError(reason, os.strerror(reason))
        real(source, destination)

    cache = Cache("things")
    cache.put("old", b"kept")
    monkeypatch.setattr(os, "replace", refuse)
    monkeypatch.setattr(shutil, "copytree", refuse)
    assert cache.get_or_build("new", lambda: b"built") == b"built"
    assert (cache.get("old"), os.listdir(cache.folder)) == (b"kept", ["old"])
    assert fake_libraries().name == "temporary"
    assert os.path.getsize(triton_files().put(b"built", "k.hsaco")) == 5


def test_what_we_make_is_private_whatever_the_umask(folder):
    before = os.umask(0)
    try:
        Cache("things").put("key", b"code")
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}


@pytest.mark.parametrize("level", ["", "v1", "v1/hip"])
@pytest.mark.parametrize("change", ["writable", "foreign"])
def test_no_code_comes_from_a_folder_that_another_user_controls(
    folder, fake_libraries, monkeypatch, capsys, level, change
):
    cache = Cache("hip")
    cache.put("key", b"planted")
    assert fake_libraries().is_relative_to(cache_folder())
    if change == "writable":
        (folder / level).chmod(0o707)
    elif os.geteuid() == 0:
        os.chown(folder / level, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 12345)
    assert cache.get_or_build("key", lambda: b"built") == b"built"
    assert fake_libraries().name == "temporary"
    assert capsys.readouterr().err.count("another user owns or can write") == 1
