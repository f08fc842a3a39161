"""Triton kernels on an emulated GPU: `with activate("gfx950"): kernel[grid](...)`."""

from pytest_rocemu.errors import RocemuError

try:
    import triton  # noqa: F401  # First, since the plugin may then import parts of this package.

    from pytest_rocemu.triton.activation import activate
    from pytest_rocemu.triton.autotuning import Sweep
except ModuleNotFoundError as error:
    if error.name != "triton":
        raise
    raise RocemuError("Triton is not installed. Run: pip install 'pytest-rocemu[triton]'") from None

__all__ = ["Sweep", "activate"]
