"""Long runs and crowded starts."""

import json

import pytest

from tests.support.projects import write_scale_example

pytestmark = pytest.mark.postsubmit

# Every test loads code that the emulator has never seen, so that its translations must be let go.
MANY_TESTS = """
import json, os
from pathlib import Path
import numpy as np
import pytest

def usage(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    kib = sum(int(status.split(field)[1].split()[0]) for field in ("RssAnon:", "RssShmem:"))
    return {"pid": pid, "kib": kib, "descriptors": len(os.listdir(f"/proc/{pid}/fd"))}

@pytest.mark.parametrize("number", range(2000))
def test_launches(rocemu, number):
    x = rocemu.to_device(np.ones(64, np.float32))
    scale = rocemu.load(rocemu.compile("scale.hip").data + bytes(number))["scale"]
    for _ in range(50):
        scale.launch(1, 64, (x, 2.0, 64))
    assert (x.numpy() == 2.0**50).all()
    if number in (500, 1999):
        both = [usage(os.getpid()), usage(rocemu.client.emulator.pid)]
        Path(f"{number}.json").write_text(json.dumps(both))
"""


def test_memory_and_descriptors_stay_flat(pytester):
    write_scale_example(pytester.path)
    pytester.makepyfile(test_many=MANY_TESTS)
    result = pytester.runpytest_subprocess("test_many.py", "-q", "-n1", "--rocemu-target=gfx950")
    result.assert_outcomes(passed=2000)
    early, late = (json.loads((pytester.path / f"{n}.json").read_text()) for n in (500, 1999))
    print(early, late)
    # pytest and its plugins keep about 5 KiB of reports for each test, in the worker.
    for before, after, most_mib in zip(early, late, (12, 8), strict=True):
        assert after["pid"] == before["pid"]
        # The previous test's connections may still be closing.
        assert after["descriptors"] <= before["descriptors"] + 4
        assert after["kib"] <= before["kib"] + most_mib * 1024


def test_eight_workers_start_on_an_empty_cache(pytester, monkeypatch):
    write_scale_example(pytester.path)
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(pytester.path / "cache"))
    result = pytester.runpytest_subprocess("-n8", "--dist=each", "--rocemu-target=gfx950")
    result.assert_outcomes(passed=8)
