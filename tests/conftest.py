import pytest

from pytest_rocemu.frontends.hipcc_compilers import find_clang, why_no_compiler
from pytest_rocemu.plugin import missing_tool


@pytest.fixture
def needs_clang():
    """For tests that build whole HIP programs."""
    if not find_clang():
        missing_tool(why_no_compiler(["gfx942"]))
