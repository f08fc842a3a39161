import pytest

from pytest_rocemu.plugin import missing_tool
from pytest_rocemu.toolchain.programs.compilers import find_clang, why_no_compiler


@pytest.fixture
def needs_clang():
    """For tests that build whole HIP programs."""
    if not find_clang():
        missing_tool(why_no_compiler(["gfx942"]))
