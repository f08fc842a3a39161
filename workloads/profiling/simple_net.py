"""Two passes through a small PyTorch network, one operator at a time."""

import torch
from torch import nn

from pytest_rocemu.frontends.torch import TorchDevice
from pytest_rocemu.library.machine import Machine

STEPS = 2


class SimpleNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(32, 32)
        self.second = nn.Linear(32, 32)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return self.second(nn.functional.relu(self.first(batch)))


def main() -> None:
    torch.manual_seed(0)
    net, batch = SimpleNet().requires_grad_(False), torch.rand(16, 32)
    machine = Machine.inherited()
    assert machine, "start it with `rocemu profile` or `rocemu run`"
    with TorchDevice(machine.target) as gpu, gpu.eager():
        totals = [net(batch).sum() for _ in range(STEPS)]
    torch.testing.assert_close(totals, [net(batch).sum()] * STEPS, rtol=1e-4, atol=1e-4)


if __name__ == "__main__":
    main()
