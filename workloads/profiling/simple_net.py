"""Two passes through a small PyTorch network and back, one operator at a time."""

import copy

import torch
from torch import nn

STEPS = 2


class SimpleNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(32, 32)
        self.second = nn.Linear(32, 32)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return self.second(nn.functional.relu(self.first(batch)))


def gradient(net: SimpleNet, batch: torch.Tensor) -> torch.Tensor:
    for _ in range(STEPS):
        net(batch).sum().backward()
    return net.first.weight.grad.cpu()


def main() -> None:
    torch.manual_seed(0)
    net, batch = SimpleNet(), torch.rand(16, 32)
    on_gpu = gradient(copy.deepcopy(net).cuda(), batch.cuda())
    torch.testing.assert_close(on_gpu, gradient(net, batch), rtol=1e-4, atol=1e-4)


if __name__ == "__main__":
    main()
