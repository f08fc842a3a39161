"""The hooks for a dispatch and for a finding."""


def test_both_hear_of_devices_and_programs(pytester):
    pytester.makeconftest("""
        def pytest_rocemu_dispatch(item, dispatch):
            print("heard", item.originalname, dispatch.kernel, bool(dispatch.fault))

        def pytest_rocemu_finding(item, finding):
            print("heard", item.originalname, finding.check, finding.kernel, finding.report[:6])
    """)
    pytester.makepyfile("""
        import sys, pytest

        SOURCE = 'extern "C" __global__ void k(int *x) { *x = blockIdx.x + 1; }'

        def test_device(rocemu):
            for groups in 1, 2:
                rocemu.compile(SOURCE)["k"].launch(groups, 1, (rocemu.zeros(1, "i4"),))

        @pytest.mark.rocemu_sanitize("leak")
        def test_program(rocemu_run):
            leak = "from ctypes import *; CDLL('libamdhip64.so').hipMalloc(byref(c_void_p()), 8)"
            rocemu_run(sys.executable, "-c", leak, allow_faults=True)
    """)
    result = pytester.runpytest_subprocess("--rocemu-target=gfx950", "-s", "--tb=no")
    assert [line.partition("heard ")[2] for line in result.outlines if "heard" in line] == [
        "test_device k False",
        "test_device k True",
        "test_device race k kernel",
        "test_program leak None leak: ",
    ]
