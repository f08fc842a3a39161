"""Two `torch.compile` regions and a Triton kernel, in one run."""

import math

import torch

from pytest_rocemu.frontends.torch import TorchDevice
from pytest_rocemu.triton import activate
from pytest_rocemu.workloads.triton.elementwise import silu


def randn(uniform: torch.Tensor) -> torch.Tensor:
    """Box and Muller's transform, since IREE cannot compile `torch.randn`."""
    return torch.sqrt(-2 * torch.log(1 - uniform[0])) * torch.cos(2 * math.pi * uniform[1])


def fused(values: torch.Tensor) -> torch.Tensor:
    return torch.relu(values) * 2 + 1


def main() -> None:
    uniform = torch.rand(2, 1024, generator=torch.Generator().manual_seed(0))
    with activate() as triton_gpu:
        with TorchDevice(triton_gpu.target) as torch_gpu, torch_gpu.activate():
            values = torch.compile(randn, backend="rocemu")(uniform)
            hidden = torch.compile(fused, backend="rocemu")(values)
        result = torch.from_numpy(silu(triton_gpu, hidden.numpy()))
    expected = torch.nn.functional.silu(fused(randn(uniform)))
    torch.testing.assert_close(result, expected, rtol=1e-3, atol=1e-3)


if __name__ == "__main__":
    main()
