"""Each planted bug is reported at its line, and the same kernel without it is left alone."""

import re
from pathlib import Path

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault, RocemuError

SOURCES, LINES, WORDS = {}, {}, {}
for source in sorted(Path(__file__).with_name("planted").glob("*.hip")):
    for number, line in enumerate(source.read_text().splitlines(), start=1):
        if marked := re.search(r";  // (\w+): (.*)", line):
            LINES.setdefault(marked[1], set()).add(number)
            SOURCES[marked[1]], WORDS[marked[1]] = source, marked[2]
NEED_INIT = [name for name in WORDS if "uninitialised" in WORDS[name]]
WRONG_RESULTS = [name for name in WORDS if WORDS[name] == "wrong result"]
FAULT_BY_DEFAULT = [name for name in WORDS if name not in NEED_INIT + WRONG_RESULTS]


def launch(device, name, bug):
    inputs, out = device.to_device(np.arange(512, dtype=np.int32)), device.zeros(1024, np.int32)
    args = bug, inputs, out, device.empty(512, np.int32)
    device.compile(SOURCES[name])[name].launch(grid=2, block=256, args=args)
    return out.numpy()


def test_sixty_need_no_option():
    assert len(FAULT_BY_DEFAULT) >= 60


@pytest.mark.parametrize("name", FAULT_BY_DEFAULT + NEED_INIT)
def test_a_planted_bug(target, name):
    with Device(target, sanitize="all") as device:
        launch(device, name, bug=0)
    options = {"sanitize": "init"} if name in NEED_INIT else {}
    with Device(target, **options) as device, pytest.raises(KernelFault) as caught:
        launch(device, name, bug=1)
    report = str(caught.value)
    assert f"{name} on {target}: {WORDS[name]}" in report
    named = {int(line) for line in re.findall(rf"{SOURCES[name].name}:(\d+)", report)}
    assert LINES[name] <= named, report
    assert re.search(r"\n  > +[0-9a-f]+  \w+", report), "the disassembly is missing"


@pytest.mark.parametrize("name", WRONG_RESULTS)
def test_relying_on_zeros_gives_a_wrong_result(target, name):
    with Device(target) as device:
        right = launch(device, name, bug=0)
        assert (launch(device, name, bug=1) != right).any()


def test_checks_are_chosen_by_name():
    with Device("gfx950", sanitize=["none", "Init"]) as device:
        launch(device, "overlapping_tiles", bug=1)
        with pytest.raises(KernelFault, match="uninitialised"):
            launch(device, "unwritten_input", bug=1)
    with pytest.raises(RocemuError, match="Choose from race, wait"):
        Device("gfx950", sanitize="races")


def test_the_option_and_the_marker(pytester):
    pytester.makepyfile("""
        import pytest

        def launch(rocemu):
            source = "__global__ void k(int *x) { *x = blockIdx.x + 1; }"
            rocemu.compile(source)["k"].launch(2, 64, (rocemu.zeros(1, "i4"),))

        def test_plain(rocemu): launch(rocemu)

        @pytest.mark.rocemu_sanitize("race")
        def test_marked(rocemu): launch(rocemu)

        @pytest.mark.rocemu_sanitize("none")
        def test_exempt(rocemu): launch(rocemu)
    """)
    pytester.runpytest_subprocess("--rocemu-target=gfx950").assert_outcomes(passed=1, failed=2)
    result = pytester.runpytest_subprocess("--rocemu-target=gfx950", "--rocemu-sanitize=none")
    result.assert_outcomes(passed=2, failed=1)


ORDER = """
__global__ void arrive(int *next, int *order) {
  if (threadIdx.x % 64 == 0) order[atomicAdd(next, 1)] = blockIdx.x * 4 + threadIdx.x / 64;
}"""


def test_a_seed_varies_the_order_reproducibly():
    def order(seed):
        with Device("gfx950", schedule_seed=seed) as device:
            arrivals = device.zeros(4 * 3001, np.int32)
            device.compile(ORDER)["arrive"].launch(3001, 256, (device.zeros(1, np.int32), arrivals))
            return arrivals.numpy().tolist()

    first, second = order(1), order(2)
    assert order(1) == first != second
    assert sorted(first) == sorted(second) == list(range(4 * 3001))
    assert [wave for wave in first if wave < 4 * 50 and wave % 4 == 0] != list(range(0, 200, 4))
    assert any(first.index(4 * group) > first.index(4 * group + 1) for group in range(50))
