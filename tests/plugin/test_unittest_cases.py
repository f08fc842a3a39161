import pytest

from tests.support.projects import collected, ids

CASES = """
import unittest
from unittest import mock
import pytest

class TestAutouse(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def take(self, rocemu_target, request):
        self.target, self.item = rocemu_target, request.node

    def setUp(self):
        self.arch = self.target.arch

    @mock.patch("os.getcwd")
    def test_named(self, patched):
        self.assertEqual(self.item.name, f"test_named[{self.arch}]")
        self.assertEqual(self.id().rpartition(".")[2], "test_named")

    def test_cdna(self):
        self.assertEqual(self.arch, "gfx950")

    @pytest.mark.rocemu_requires("wave32")
    def test_wave32(self):
        self.assertEqual(self.arch, "gfx1100")

    @pytest.mark.plat_cdna4_rocm
    def test_marked(self):
        self.assertEqual(self.arch, "gfx950")

    @unittest.skip("not today")
    def test_skipped(self):
        self.fail()

@pytest.mark.usefixtures("rocemu_wave_size")
class TestWaves(unittest.TestCase):
    def test_sizes(self): pass

class TestHost(unittest.TestCase):
    def test_plain(self): pass

    @pytest.mark.parametrize("rocemu_target", ["MI300A"], indirect=True)
    @pytest.mark.usefixtures("rocemu_target")
    def test_own(self): pass
"""
TARGETS = "--rocemu-target=gfx950,gfx1100"


@pytest.fixture
def project(pytester):
    pytester.makepyfile(test_cases=CASES)
    return pytester


def test_ids_name_the_targets(project):
    modes = ["gfx950-wave64", "gfx1100-wave32", "gfx1100-wave64"]
    assert set(collected(project, TARGETS, "-k", "not Autouse")) == {
        *ids("TestWaves::test_sizes", modes),
        "TestHost::test_plain",
        "TestHost::test_own[MI300A]",
    }


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_each_target_gets_its_own_result(project, workers):
    result = project.runpytest(TARGETS, workers)
    result.assert_outcomes(passed=10, failed=1, skipped=3)
    result.stdout.fnmatch_lines(
        [
            "gfx950:  4 passed, 0 failed, 2 skipped*",
            "gfx1100: 4 passed, 1 failed, 1 skipped*",
            "FAILED test_cases.py::TestAutouse::test_cdna[[]gfx1100]*",
        ]
    )


def test_runs_are_selected_like_any_other(project):
    test = "TestAutouse::test_cdna"
    assert collected(project, TARGETS, f"test_cases.py::{test}[gfx950]") == ids(test, ["gfx950"])
    both = collected(project, TARGETS, f"test_cases.py::{test}")
    assert sorted(both) == ids(test, ["gfx1100", "gfx950"])
    chosen = "-k", "test_cdna", "-m", "plat_rdna3_rocm"
    assert collected(project, TARGETS, *chosen) == ids(test, ["gfx1100"])
