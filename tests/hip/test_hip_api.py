"""libamdhip64.so, through a C program that is compiled against AMD's own headers."""

import os
import signal

import pytest

from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.hip import ProgramSession, build
from pytest_rocemu.hip.server import calls  # noqa: F401  # It fills ENTRIES.
from pytest_rocemu.hip.server.api import ENTRIES
from tests.support.hip_programs import PROGRAMS, build_cases, cases_in, cc, run, run_in

SOURCES = sorted(PROGRAMS.glob("*.c"))
SELF_CHECKING = cases_in(*(source for source in SOURCES if source.name != "observed.c"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hip")
    (folder / "gfx1100.hsaco").write_bytes(compile_source(PROGRAMS / "kernels.hip", "gfx1100").data)
    build_cases(folder, *SOURCES)
    return folder


@pytest.mark.parametrize("case", SELF_CHECKING)
def test_case(folder, case):
    session, _ = run(folder, case)
    assert session.faults == []


def test_a_fault_is_an_error_with_a_report_until_the_device_is_reset(folder):
    session, result = run(folder, "fault_and_recover")
    (report,) = session.faults
    assert "append" in report and report in result.stderr
    assert [dispatch.fault for dispatch in session.dispatches] == [report, None]


def test_an_ignored_fault_counts_and_spares_other_programs(folder):
    heard = []
    with ProgramSession("gfx950", gpus=2, on_dispatch=heard.append) as session:
        script = "./cases touch_a_peer_and_never_wait & ./cases print; wait"
        result = run_in(session, folder, "sh", "-c", script)
    (report,) = session.faults
    assert report in result.stderr
    assert result.stdout == "before\nkernel 7\nafter\n"
    assert heard == session.dispatches
    assert sorted((record.kernel, record.gpu) for record in heard) == [("append", 1), ("say", 0)]
    assert heard[0].pid != heard[1].pid


def test_access_to_a_pool_opens_no_other_memory(folder):
    session, _ = run(folder, "touch_a_pool_then_its_gpu")
    (report,) = session.faults
    assert "GPU 1 has no peer access" in report


def test_a_copy_that_waits_in_a_busy_stream_is_traced(folder):
    session, _ = run(folder, "pageable_sources_are_read_at_the_call", trace=True)
    (call,) = session.trace.find("hipMemcpyHtoDAsync")
    (copy,) = session.trace.copies_of(call)
    assert (copy.direction, copy.size) == ("HOST_TO_DEVICE", 4)


def test_a_missing_call_says_so_once(folder):
    _, result = run(folder, "unsupported")
    assert result.stderr == "rocemu: hipFreeArray: not supported by the emulator\n"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "hipSuccess 10 20"),
        ({"HIP_VISIBLE_DEVICES": "1, 0"}, "hipSuccess 20 10"),
        ({"CUDA_VISIBLE_DEVICES": "1,5,0"}, "hipSuccess 20"),
        ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "0"}, "hipSuccess 20"),
        ({"HIP_VISIBLE_DEVICES": "-1"}, "hipErrorNoDevice"),
        ({"ROCEMU_SOCKET": "gone"}, "hipErrorNoDevice"),
    ],
    ids=str,
)
def test_visible_devices(folder, variables, expected):
    _, result = run(folder, "list_devices", **variables)
    assert result.stdout == expected
    assert ("rocemu run" in result.stderr) == ("ROCEMU_SOCKET" in variables)


@pytest.mark.plat_cdna4_rocm
def test_a_forked_child_has_its_own_managed_variables(rocemu_hipcc, rocemu_run):
    source = """
    #include <hip/hip_runtime.h>
    #include <sys/wait.h>
    #include <unistd.h>
    __managed__ int total = 1;
    __global__ void append(int digit) { total = 10 * total + digit; }
    int main() {
      total++;
      bool is_child = !fork();
      if (is_child) total++; else wait(nullptr);
      append<<<1, 1>>>(7);
      return hipDeviceSynchronize() || printf("%d ", total) < 0;
    }"""
    assert rocemu_run(rocemu_hipcc(source)).stdout == "37 27 "


def test_all_sonames_share_one_state(folder):
    run(folder, "every_soname")


@pytest.mark.parametrize(("soname", "device_memory_type"), [(5, 1), (6, 2), (7, 2)])
def test_we_win_over_an_rpath_and_speak_its_rocms_enums(tmp_path, soname, device_memory_type):
    installed = tmp_path / f"libamdhip64.so.{soname}"
    (tmp_path / "rocm.c").write_text("int hipMalloc() {} int hipPointerGetAttributes() {}")
    (tmp_path / "rocm.map").write_text("hip_4.2 { hip*; };")
    (tmp_path / "main.c").write_text(
        "int hipMalloc(void **, long), hipPointerGetAttributes(int *, void *), facts[8];"
        "int main() { void *p; hipMalloc(&p, 4); hipPointerGetAttributes(facts, p);"
        "return *facts; }"
    )
    script = f"-Wl,-soname={installed.name},--version-script={tmp_path}/rocm.map"
    cc("-shared", tmp_path / "rocm.c", script, "-o", installed)
    rpath = f"-Wl,--disable-new-dtags,-rpath={tmp_path}"
    cc(tmp_path / "main.c", installed, rpath, "-o", tmp_path / "main")
    with ProgramSession("gfx950") as session:
        result = run_in(session, tmp_path, "./main")
    assert (result.returncode, result.stderr) == (device_memory_type, "")


def test_a_lost_emulator_is_a_fault(folder, monkeypatch):
    monkeypatch.setenv("ROCEMU_TEST", "an emulator to kill")
    with ProgramSession("gfx950") as session:
        os.kill(session.emulator_pid, signal.SIGKILL)
        result = run_in(session, folder, "./cases", "list_devices")
    assert result.stdout == "hipErrorNoDevice"
    assert "was killed" in session.faults[0]


def test_everything_implemented_is_exported():
    exported = {name for names in build.exported_symbols().values() for name in names}
    other_libraries = ("rocemu_", "roctx", "nccl", "hiprtc")
    assert {name for name in ENTRIES if not name.startswith(other_libraries)} - exported == set()
