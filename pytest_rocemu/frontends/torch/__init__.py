"""Running PyTorch code on an emulated GPU, as kernels that IREE compiles. CPU torch is enough.

`TorchDevice` is the way in. Its exported modules (`exporting`), its `torch.compile` regions
(`regions`) and its eager operators (`eager`) all become functional graphs (`tracing`), which are
compiled and called in one way (`graphs`, `operators`).
"""

from pytest_rocemu.frontends.torch.device import TorchDevice
from pytest_rocemu.frontends.torch.exporting import ExportedModule
from pytest_rocemu.frontends.torch.ranges import OperatorRange, Scope
from pytest_rocemu.frontends.torch.tracing import Unsupported

__all__ = ["ExportedModule", "OperatorRange", "Scope", "TorchDevice", "Unsupported"]
