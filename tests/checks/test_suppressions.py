"""Findings that users silence, in each of the places where they can say so."""

import re
import subprocess
import sys

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault, RocemuError

POISON = 0x7FD9FEA7
SOURCE = """\
template <class T> __global__ void sum(T *x) { *x += blockIdx.x + 1; }
template __global__ void sum(int *);
__global__ void twice(int *x) {
  x[0] = blockIdx.x + 1;
  x[64] = blockIdx.x + 1;
}
__global__ void past(const int *x, int *out) { out[threadIdx.x] = x[threadIdx.x + 1]; }
__global__ void over(int *x) { x[threadIdx.x + 1] = 1; }
__global__ void fresh(const int *x, int *out) { *out = *x + 1; }
"""
ARGUMENTS = {
    "sum<int>": lambda device: (2, 1, [device.zeros(1, "i4")]),
    "twice": lambda device: (2, 1, [device.zeros(65, "i4")]),
    "past": lambda device: (1, 4, [device.zeros(4, "i4"), device.zeros(4, "i4")]),
    "over": lambda device: (1, 4, [device.zeros(4, "i4")]),
    "fresh": lambda device: (1, 1, [device.empty(1, "i4"), device.zeros(1, "i4")]),
}


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "my kernels.hip").write_text(SOURCE)

    def launch(name, suppress=()):
        with Device("gfx950", sanitize="init", suppress=suppress) as device:
            grid, block, buffers = ARGUMENTS[name](device)
            kernel = device.compile(tmp_path / "my kernels.hip")[name]
            return kernel.launch(grid, block, buffers), buffers[-1].numpy()

    return launch


def offered_line(launch, name, suppress=()):
    with pytest.raises(KernelFault) as caught:
        launch(name, suppress)
    return re.search(r"suppression file:\n +(.*)", str(caught.value))[1]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("sum<int>", "race sum<int> my kernels.hip:1"),
        ("past", "bounds past my kernels.hip:7"),
        ("fresh", "init fresh my kernels.hip:9"),
    ],
)
def test_the_line_in_a_report_silences_it(launch, tmp_path, name, line):
    assert offered_line(launch, name) == line
    (tmp_path / "known.txt").write_text(f"version 1\n\n{line}  # theirs\n")
    lines = [tmp_path / "known.txt", "init past"]
    assert line in launch(name, lines)[0].silenced


def test_a_source_line_silences_no_other(launch):
    first = offered_line(launch, "twice")
    second = offered_line(launch, "twice", first)
    assert {first, second} == {f"race twice my kernels.hip:{line}" for line in (4, 5)}
    assert set(launch("twice", [first, second])[0].silenced) == {first, second}


@pytest.mark.parametrize("line", ["race su*", "RACE sum", "race * *.hip:1", "race _Z3sumIiEvPT_"])
def test_other_ways_to_name_it(launch, line):
    assert launch("sum<int>", line)[0].silenced


@pytest.mark.parametrize("line", ["wait sum", "race su", "race sum other.hip:1"])
def test_what_does_not_match(launch, line):
    assert offered_line(launch, "sum<int>", line).startswith("race")


def test_a_silenced_overread_gives_poison_and_a_write_still_faults(launch):
    assert launch("past", ["bounds *", "init *"])[1].tolist() == [0, 0, 0, POISON]
    with pytest.raises(KernelFault, match="out-of-bounds write") as caught:
        launch("over", "bounds *")
    assert "suppression" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows(launch, tmp_path, encoding):
    (tmp_path / "known.txt").write_bytes("race sum # müde\r\n".encode(encoding))
    assert launch("sum<int>", tmp_path / "known.txt")[0].silenced == ("race sum",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("race", "known.txt:2: expected CHECK KERNEL-GLOB"),
        ("race k file.hip", "known.txt:2: expected CHECK KERNEL-GLOB"),
        ("leak k", "'leak' cannot be silenced. Choose from race"),
        ("version 2", "Upgrade pytest-rocemu"),
        pytest.param("#" * (1 << 20), "too large", id="large"),
    ],
)
def test_a_bad_file(tmp_path, text, message):
    (tmp_path / "known.txt").write_text(f"race *\n{text}\n")
    with pytest.raises(RocemuError, match=message):
        Device("gfx950", suppress=tmp_path / "known.txt")


def test_the_option_the_ini_key_and_the_marker(pytester):
    pytester.makeini("[pytest]\nrocemu_suppress = ini.txt")
    pytester.makefile(".txt", ini="race by_ini", option="race by_option", beside="race by_file")
    pytester.makepyfile("""
        import pytest
        from pytest_rocemu import Device

        def race(device, name):
            source = "__global__ void %s(int *x) { *x = blockIdx.x + 1; }" % name
            device.compile(source)[name].launch(2, 64, (device.zeros(1, "i4"),))

        def test_ini(rocemu): race(rocemu, "by_ini")
        def test_option(rocemu): race(rocemu, "by_option")
        def test_unmarked(rocemu): race(rocemu, "by_marker")

        @pytest.mark.rocemu_suppress("race by_marker", "beside.txt")
        def test_marked():
            with Device("gfx950") as device:
                for name in "by_marker", "by_file", "by_ini":
                    race(device, name)
    """)
    result = pytester.runpytest_subprocess("--rocemu-target=gfx950", "--rocemu-suppress=option.txt")
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["5 silenced by suppressions:", "  race by_ini  # in 2 launches"])
    result = pytester.runpytest_subprocess("--rocemu-suppress=absent.txt")
    result.stderr.fnmatch_lines(["*--rocemu-suppress:*absent.txt*"])


# Two reductions use one array with no barrier between them. On a GPU the slow sines hide the race.
LATENT_RACE = """
#include <hip/hip_runtime.h>
__global__ void reduce_twice(float *out) {
  __shared__ float parts[4];
  int wave = threadIdx.x / warpSize;
  parts[wave] = wave;
  __syncthreads();
  float largest = fmaxf(fmaxf(parts[0], parts[1]), fmaxf(parts[2], parts[3])), slow = largest;
  for (int step = 0; step < 300; step++) slow = largest + 1e-9f * sinf(slow);
  parts[wave] = slow + 50;
  __syncthreads();
  out[threadIdx.x] = largest + parts[3 - wave];
}
int main() {
  float *out;
  (void)hipMallocManaged(&out, 1024);
  reduce_twice<<<1, 256>>>(out);
  (void)hipDeviceSynchronize();
  for (int i = 0; i < 256; i++) printf("%g ", out[i]);
}"""


@pytest.mark.parametrize("option", ["--suppress=known.txt", "--sanitize=none", None])
def test_a_latent_race_gives_a_gpu_s_usual_answer(tmp_path, needs_clang, option):
    from pytest_rocemu.frontends.hipcc import build_program

    (tmp_path / "latent.hip").write_text(LATENT_RACE)
    (tmp_path / "known.txt").write_text("race reduce_twice")
    program = build_program(tmp_path / "latent.hip", tmp_path / "latent", "gfx942")
    command = [sys.executable, "-m", "pytest_rocemu.cli", "run", "--target=gfx942"]
    command += [*filter(None, [option]), "--", program]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    if option is None:
        assert result.returncode == 1 and "file:\n    race reduce_twice" in result.stderr
        return
    assert result.returncode == 0, result.stderr
    assert np.array(result.stdout.split(), float).tolist() == [3 + 53] * 256
    assert ("silenced in 1 of the launches" in result.stderr) == ("suppress" in option)
