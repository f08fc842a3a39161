"""Programs that check their own results, and programs that go wrong."""

import signal

import pytest

from pytest_rocemu import KernelFault
from pytest_rocemu.plugin import missing_tool, selected_targets
from pytest_rocemu.targets import FAMILIES
from pytest_rocemu.toolchain.programs.compilers import (
    find_compilers,
    how_to_get_clang,
    installed_rocms,
)
from pytest_rocemu.workloads.programs import PROGRAMS, source

TIMEOUT = 600

# Compiling is slow, so `presubmit` has these cases only, each on one family.
SAMPLE = {
    "capture": "cdna1",
    "cooperative": "cdna2",
    "misbehaving": "cdna3",
    "memory": "cdna4",
    "printf_hostcall": "rdna3",
    "symbols": "rdna4",
    "streams": "gfx1250",
}


def tiers(name):
    platforms = {family: getattr(pytest.mark, f"plat_{family}_rocm") for family in FAMILIES}
    if sample := platforms.pop(SAMPLE.get(name, ""), None):
        yield pytest.param(name, id=f"{name}-sample", marks=[pytest.mark.presubmit, sample])
    yield pytest.param(name, id=name, marks=[pytest.mark.postsubmit, *platforms.values()])


@pytest.fixture
def build(request, rocemu_hipcc, rocemu_target):
    """Beyond the sample, one build serves every target, and the later tests find it cached."""
    everywhere = request.node.get_closest_marker("postsubmit")
    targets = selected_targets(request.config) if everywhere else [rocemu_target]
    compilers = find_compilers([target.arch for target in targets])
    if compilers and not compilers[0].is_current:
        missing_tool(
            f"these programs need HIP 6 or later, not {compilers[0].release}: "
            f"{how_to_get_clang()}, or set ROCM_PATH to a newer ROCm"
        )
    return lambda path, *flags: rocemu_hipcc(path, targets=targets, flags=flags)


@pytest.fixture(params=[*tiers("misbehaving")])
def misbehaving(request, build):
    return build(source(request.param))


@pytest.mark.parametrize("name", [case for name in PROGRAMS for case in tiers(name)])
def test_program(rocemu_run, build, name):
    program = PROGRAMS[name]
    arguments = [build(program.module, "--genco")] if program.module else []
    executable = build(program.source, *program.flags)
    result = rocemu_run(executable, *arguments, check=True, timeout=TIMEOUT)
    assert result.stdout.endswith("passed\n")
    assert len(result.dispatches) == program.dispatches


@pytest.mark.parametrize("name", [*tiers("devices")])
def test_visible_devices(rocemu_run, rocemu_target, build, name):
    result = rocemu_run(build(source(name)), gpus=4, env={"HIP_VISIBLE_DEVICES": "3,1"})
    description = f"{rocemu_target.target_id} wave{rocemu_target.wave_size}"
    assert result.stdout.splitlines() == [description, description, "passed"]
    assert [dispatch.gpu for dispatch in result.dispatches] == [3, 1]


@pytest.mark.parametrize("mistake", ["overrun", "overrun-and-leave"])
def test_an_ignored_fault_fails_the_test(rocemu_run, misbehaving, mistake):
    with pytest.raises(KernelFault, match=r"overrun\(int\*\)"):
        rocemu_run(misbehaving, mistake)


@pytest.fixture
def on_amds_runtime(request):
    """It aborts a program whose kernel faults, where ours returns an error."""
    return request.config.getoption("rocemu_runtime") == "amd"


def test_a_failed_assertion_is_printed_and_is_an_error(rocemu_run, misbehaving, on_amds_runtime):
    result = rocemu_run(misbehaving, "assert", allow_faults=True)
    ending = ("", -signal.SIGABRT) if on_amds_runtime else ("assert: hipErrorAssert\n", 0)
    assert (result.stdout, result.returncode) == ending
    assert "x[threadIdx.x] == 42" in result.stderr
    assert "misbehaving.hip:" in result.stderr


def test_a_call_that_we_lack_is_one_fault(rocemu_run, misbehaving, on_amds_runtime):
    if on_amds_runtime:
        pytest.skip("AMD's HIP has this call")
    result = rocemu_run(misbehaving, "texture", allow_faults=True)
    assert result.faults == ["hipCreateTextureObject: not supported by the emulator"]
    assert result.stdout.split() == [*2 * ["hipErrorNotSupported"], "texture:", "hipSuccess"]
    assert result.stderr.count("hipCreateTextureObject") == 1


def test_one_of_eight_parallel_children_faults_alone(rocemu_run, misbehaving, on_amds_runtime):
    script = 'for job in 1 2 3 overrun 5 6 7 8; do "$0" $job & done; wait'
    result = rocemu_run("sh", "-c", script, misbehaving, allow_faults=True)
    healthy = [f"{job}: hipSuccess" for job in "1235678"]
    faulty = [] if on_amds_runtime else ["overrun: hipErrorIllegalAddress"]
    assert sorted(result.stdout.splitlines()) == healthy + faulty
    assert len({dispatch.pid for dispatch in result.dispatches}) == 8
    (report,) = result.faults
    assert report in result.stderr


def rocm_with(header, target):
    for rocm in installed_rocms():
        if (rocm.include_folder / header).is_file() and rocm.supports(target.arch):
            return rocm
    return missing_tool(f"no ROCm with {header} (apt-get install hipcc librocprim-dev)")


@pytest.mark.presubmit
@pytest.mark.plat_cdna2_rocm
def test_an_rpath_to_amds_library_is_overruled(rocemu_run, rocemu_hipcc, rocemu_target):
    rocm = rocm_with("hip/hip_runtime.h", rocemu_target)
    libraries = rocm.include_folder.with_name("lib")
    theirs = next(libraries.glob("*/libamdhip64.so"), libraries / "libamdhip64.so").parent
    flags = [f"-Wl,--disable-new-dtags,-rpath,{theirs}"]
    result = rocemu_run(rocemu_hipcc(source("saxpy"), hipcc=rocm.program, flags=flags))
    assert result.stdout == "passed\n"
    assert len(result.dispatches) == PROGRAMS["saxpy"].dispatches


@pytest.mark.postsubmit
@pytest.mark.plat_cdna2_rocm
@pytest.mark.parametrize("flag", ["--genco", "--offload-device-only", "--cuda-device-only"])
def test_rocms_hipcc_builds_a_module(rocemu_run, rocemu_hipcc, rocemu_target, build, flag):
    hipcc, program = rocm_with("hip/hip_runtime.h", rocemu_target).program, PROGRAMS["modules"]
    module = rocemu_hipcc(program.module, hipcc=hipcc, flags=[flag])
    result = rocemu_run(build(program.source), module, check=True)
    assert result.stdout.endswith("passed\n")
    assert len(result.dispatches) == program.dispatches


@pytest.mark.postsubmit
@pytest.mark.plat_cdna2_rocm
def test_rocprim(rocemu_run, rocemu_hipcc, rocemu_target):
    rocm = rocm_with("rocprim/rocprim.hpp", rocemu_target)
    its_own = {"ROCM_PATH": str(rocm.include_folder.parent)}  # HIP needs the ROCr of its release.
    result = rocemu_run(rocemu_hipcc(source("rocprim")), env=its_own, timeout=TIMEOUT)
    assert result.stdout == "passed\n"
    kernels = " ".join(dispatch.kernel for dispatch in result.dispatches)
    assert all(step in kernels for step in ("reduce", "lookback_scan", "sort", "merge"))
