"""An eager operator, and a function that `torch.compile` turns into a Triton kernel."""

import torch


def fused(values: torch.Tensor) -> torch.Tensor:
    return torch.relu(values) * 2 + 1


def main() -> None:
    values = torch.randn(1024, device="cuda")
    result = torch.compile(fused)(values)
    torch.testing.assert_close(result.cpu(), fused(values.cpu()))


if __name__ == "__main__":
    main()
