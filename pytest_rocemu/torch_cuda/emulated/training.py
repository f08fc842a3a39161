"""What fused optimisers and gradient scaling call, made of elementwise operators."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda.emulated.registry import kernel

Tensors = Sequence[Tensor]


@kernel("_amp_foreach_non_finite_check_and_unscale")
def unscale(gradients: Tensors, found: Tensor, inverse_scale: Tensor) -> None:
    for gradient in gradients:
        found.masked_fill_(~gradient.isfinite().all(), 1)
        gradient.mul_(inverse_scale.view(()))


@kernel("_amp_update_scale")
def update_scale(
    scale: Tensor, successes: Tensor, found: Tensor, growth: float, backoff: float, interval: int
) -> Tensor:
    failed, count, grown = found.view(()) != 0, successes + 1, scale * growth
    grown = torch.where((count == interval) & grown.isfinite(), grown, scale)
    successes.copy_(count.masked_fill(failed | (count == interval), 0))
    return scale.copy_(torch.where(failed, scale * backoff, grown))


def _gradients(
    gradients: Tensors, maximizes: bool, scale: Tensor | None, found: Tensor | None
) -> Iterator[tuple[int, Tensor]]:
    """None at all, if the scaler has found one that is not finite."""
    for index, gradient in enumerate(() if found is not None and found.item() else gradients):
        if scale is not None:
            gradient.div_(scale.view(()))
        yield index, -gradient if maximizes else gradient


def _adam(name: str, decays_apart: bool) -> None:
    @kernel(name)
    def step(weights: Tensors, gradients: Tensors, *arguments: Any) -> None:
        means, squares, greatest, steps, rate, beta1, beta2, decay, epsilon, amsgrad, *rest = (
            arguments
        )
        for index, gradient in _gradients(gradients, *rest):
            weight, square = weights[index], squares[index]
            if decays_apart:
                weight.mul_(1 - rate * decay)
            else:
                gradient = gradient.add(weight, alpha=decay)
            means[index].lerp_(gradient, 1 - beta1)
            square.lerp_(gradient * gradient, 1 - beta2)
            if amsgrad:
                square = greatest[index].clamp_(min=square)
            first, second = (1 - beta ** steps[index].double() for beta in (beta1, beta2))
            weight.sub_(means[index] / ((square / second).sqrt() + epsilon) * (rate / first))


_adam("_fused_adam", False)
_adam("_fused_adamw", True)


@kernel("_fused_sgd")
def descend(weights: Tensors, gradients: Tensors, velocities: Tensors, *arguments: Any) -> None:
    decay, momentum, rate, dampening, nesterov, maximizes, is_first, *rest = arguments
    for index, gradient in _gradients(gradients, maximizes, *rest):
        gradient = gradient.add(weights[index], alpha=decay)
        if momentum:
            velocity = velocities[index]
            velocity.copy_(
                gradient if is_first else velocity * momentum + gradient * (1 - dampening)
            )
            gradient = gradient.add(velocity, alpha=momentum) if nesterov else velocity
        weights[index].sub_(gradient * rate)
