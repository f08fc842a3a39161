import os
import subprocess
import sys

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.cache import Cache
from pytest_rocemu.cli import main

LIMIT = 1 << 20


@pytest.fixture(autouse=True)
def small_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("ROCEMU_CACHE_SIZE", "1M")


def stored_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_the_least_recently_used_leave_first(tmp_path):
    cache = Cache("things")
    for number in range(200):
        cache.put(str(number), bytes(16000))
        os.utime(cache.folder / str(number), (number, number))
        assert cache.get("0")
        assert stored_bytes(tmp_path) <= LIMIT
    kept = sorted(int(path.name) for path in cache.folder.iterdir())
    assert kept == [0, *range(kept[1], 200)]
    assert stored_bytes(tmp_path) > 0.8 * LIMIT


def test_an_entry_over_the_limit_displaces_nothing():
    cache = Cache("things")
    cache.put("small", b"kept")
    assert cache.get_or_build("large", lambda: bytes(2 * LIMIT)) == bytes(2 * LIMIT)
    assert cache.get("small") == b"kept"


def test_a_folder_stays_while_it_is_held(capsys):
    folder = Cache("things").make_folder() / "entry"
    hold = Cache("things").hold("entry")
    (folder / "file").write_text("in use")
    main(["cache", "clear"])
    assert "except for 1 " in capsys.readouterr().out
    assert (folder / "file").exists()
    del hold
    main(["cache", "clear"])
    assert not folder.exists()


def test_clearing_spares_what_is_not_ours(tmp_path, capsys):
    Cache("things").put("one", bytes(LIMIT // 2 - 4))
    theirs = tmp_path / "models" / "weights"
    theirs.parent.mkdir()
    theirs.write_text("downloaded")
    (Cache("things").folder.parent / "link").symlink_to(theirs.parent)
    main(["cache"])
    shown = " ".join(capsys.readouterr().out.split())
    assert f"{tmp_path} holds 0.5 MiB. The limit is 1.0 MiB." in shown
    assert "things 1 0.5 MiB" in shown
    main(["cache", "clear"])
    assert Cache("things").get("one") is None
    assert theirs.exists()


@pytest.mark.parametrize("text", ["lots", "0", "-1G"])
def test_a_limit_that_is_no_size(monkeypatch, text):
    monkeypatch.setenv("ROCEMU_CACHE_SIZE", text)
    with pytest.raises(RocemuError, match="ROCEMU_CACHE_SIZE must be a size"):
        Cache("things").put("one", b"")


def test_workers_run_on_in_a_cache_that_holds_too_little(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCEMU_CACHE_SIZE", "100k")
    script = """if True:
        from pytest_rocemu import Device
        for step in 3, 5, 3:
            with Device("gfx950") as gpu:
                source = "__global__ void k(int *x) { x[threadIdx.x] = threadIdx.x * %d; }" % step
                out = gpu.zeros(4, "int32")
                gpu.compile(source)["k"].launch(1, 4, (out,))
                assert list(out.numpy()) == list(range(0, 4 * step, step))
    """
    workers = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(2)]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert stored_bytes(tmp_path) < 200_000
