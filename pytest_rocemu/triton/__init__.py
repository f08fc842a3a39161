"""Triton kernels on an emulated GPU: `with activate("gfx950"): kernel[grid](...)`."""

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.toolchain.triton_versions import check_triton_version

try:
    import triton  # First, since the plugin may then import parts of this package.
except ModuleNotFoundError as error:
    if error.name != "triton":
        raise
    raise RocemuError("Triton is not installed. Run: pip install 'pytest-rocemu[triton]'") from None

check_triton_version(triton.__version__)

from pytest_rocemu.triton.activation import activate  # noqa: E402
from pytest_rocemu.triton.autotuning import Sweep  # noqa: E402

__all__ = ["Sweep", "activate"]
