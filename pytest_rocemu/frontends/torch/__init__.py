"""Running PyTorch code on an emulated GPU. CPU torch is enough.

`TorchDevice` is the way in. Its exported modules (`exporting`) and `torch.compile` regions
(`regions`) become functional graphs (`tracing`), which IREE compiles (`graphs`, `operators`).
Single operators (`eager`) run on the cuda device (`cuda`).
"""

from pytest_rocemu.frontends.torch.device import TorchDevice
from pytest_rocemu.frontends.torch.exporting import ExportedModule
from pytest_rocemu.library.torch_policy import Unsupported
from pytest_rocemu.torch_cuda.ranges import OperatorRange, Scope

__all__ = ["ExportedModule", "OperatorRange", "Scope", "TorchDevice", "Unsupported"]
