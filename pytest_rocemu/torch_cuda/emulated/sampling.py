"""Random numbers. The distributions are torch's, and the numbers are not a real GPU's."""

import math
from typing import Any

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda.emulated.launching import c_type, launch
from pytest_rocemu.torch_cuda.emulated.registry import kernel
from pytest_rocemu.torch_cuda.randomness import draw

# Marsaglia and Tsang's method. A shape below 1 is raised by 1, and its result scaled back.
_GAMMA = """
    double d = *shape + (*shape < 1) - 1. / 3, v, x;
    do x = random.normal(), v = power(1 + x / sqrt(9 * d), 3.);
    while (v <= 0 || log(random.uniform()) >= x * x / 2 + d * (1 - v + log(v)));
    put(out, fmax(d * v * (*shape < 1 ? pow(random.uniform(), 1. / *shape) : 1), 0x1p-126));
"""
_POISSON = """
    assert(*rate >= 0);
    long events = 0;
    for (double time = 0; (time -= log(random.uniform())) < *rate;) events++;
    put(out, events);
"""


def _drawn(name: str, out: Tensor, generator: Any, body: str, **operands: Any) -> Tensor:
    seed, offset = draw(generator, out.device)
    body = f"Random random{{(unsigned long)seed, (unsigned long)offset, element}}; {body}"
    launch(name, out.dtype, out.shape, body, out=out, seed=seed, offset=offset, **operands)
    return out


def _checked(name: str, out: Tensor, *arguments: Any) -> Tensor:
    """The CPU's kernel knows which types and arguments to refuse."""
    sample = torch.empty(1, dtype=out.dtype, device="cpu")
    getattr(sample, name)(*arguments, generator=torch.Generator())
    return torch.view_as_real(out) if out.is_complex() else out


@kernel()
def uniform(x: Tensor, low: float, high: float, generator: Any) -> Tensor:
    out = _checked("uniform_", x, low, high)
    body = f"""
        auto value = convert<{c_type(out.dtype)}>(low + random.uniform() * (high - low));
        put(out, convert<T>(value) < T(high) ? convert<T>(value) : T(low));
    """
    _drawn("uniform", out, generator, body, low=low, high=high)
    return x


@kernel()
def normal(*arguments: Any) -> Tensor:
    if len(arguments) == 3:
        mean, deviation, generator = arguments
        like = torch.empty_like(mean + deviation)
        return like.normal_(generator=generator) * deviation + mean
    x, mean, deviation, generator = arguments
    out, deviation = (
        _checked("normal_", x, mean, deviation),
        deviation / math.sqrt(1 + x.is_complex()),
    )
    _drawn(
        "normal",
        out,
        generator,
        "put(out, mean + deviation * random.normal());",
        mean=mean,
        deviation=deviation,
    )
    return x


def _distribution(name: str, expression: str, *parameters: str) -> None:
    @kernel(name)
    def fill(x: Tensor, *arguments: Any) -> Tensor:
        *values, generator = arguments
        named = dict(zip(parameters, values, strict=True))
        return _drawn(
            name, _checked(f"{name}_", x, *values), generator, f"put(out, {expression});", **named
        )


_distribution("exponential", "-log(random.uniform()) / rate", "rate")
_distribution("log_normal", "exp(mean + deviation * random.normal())", "mean", "deviation")
_distribution("cauchy", "median + scale * tan(M_PI * (random.uniform() - .5))", "median", "scale")
_distribution("geometric", "ceil(log(random.uniform()) / log1p(-chance))", "chance")


@kernel()
def bernoulli(x: Tensor, *arguments: Any, out: Tensor) -> Tensor:
    *chance, generator = arguments
    if not chance:
        return out.resize_(x.shape).bernoulli_(x, generator=generator)
    if not isinstance(chance[0], Tensor):
        _checked("bernoulli_", x, *chance)
        return _drawn("bernoulli", x, generator, "put(out, random.uniform() < p);", p=chance[0])
    body = "assert(0 <= *p && *p <= 1); put(out, random.uniform() < convert<double>(*p));"
    return _drawn("bernoulli", x, generator, body, p=chance[0])


@kernel()
def random(x: Tensor, *arguments: Any) -> Tensor:
    *bounds, generator = arguments
    _checked("random_", x, *bounds)
    low, high = bounds if len(bounds) == 2 else (0, bounds[0] if bounds else None)
    if high is None and x.is_floating_point():
        high = round(2 / torch.finfo(x.dtype).eps) + 1
    elif high is None:
        high = 2 if x.dtype == torch.bool else torch.iinfo(x.dtype).max + 1
    body = "unsigned long bits = random.bits(); put(out, long(low + (span ? bits % span : bits)));"
    return _drawn("random", x, generator, body, low=low, span=high - low)


@kernel()
def randperm(count: int, generator: Any, *, out: Tensor) -> Tensor:
    keys = torch.empty(count, dtype=torch.int64, device=out.device).random_(generator=generator)
    return keys.argsort().to(out.dtype)


@kernel()
def multinomial(weights: Tensor, count: int, replaces: bool, generator: Any) -> Tensor:
    if weights.ndim not in (1, 2) or count <= 0 or (count > weights.shape[-1] and not replaces):
        raise RuntimeError(f"cannot draw {count} samples from weights of {list(weights.shape)}")
    if not weights.is_floating_point():
        raise RuntimeError("multinomial only supports floating-point dtypes for input")
    weights = weights.double()
    torch._assert_async(((weights >= 0) & (weights < math.inf)).all() & (weights.sum(-1) > 0).all())
    if count > 1 and not replaces:
        return (weights / torch.empty_like(weights).exponential_(generator=generator)).topk(count)[
            1
        ]
    ends = weights.cumsum(-1)
    points = ends.new_empty((*ends.shape[:-1], count)).uniform_(generator=generator)
    return torch.searchsorted(ends, points * ends[..., -1:], right=True)


@kernel()
def native_dropout(x: Tensor, chance: float, trains: bool | None) -> tuple[Tensor, Tensor]:
    kept = 1.0 if trains is False else 1 - chance
    mask = torch.empty_like(x, dtype=torch.bool).bernoulli_(kept)
    return x * mask * (1 / kept if kept else 0), mask


@kernel("_standard_gamma")
def gamma(shapes: Tensor, generator: Any) -> Tensor:
    return _drawn("gamma", torch.empty_like(shapes), generator, _GAMMA, shape=shapes.double())


@kernel("_sample_dirichlet")
def dirichlet(shapes: Tensor, generator: Any) -> Tensor:
    parts = gamma(shapes, generator)
    return parts / parts.sum(-1, keepdim=True)


@kernel()
def poisson(rates: Tensor, generator: Any) -> Tensor:
    return _drawn("poisson", torch.empty_like(rates), generator, _POISSON, rate=rates.double())
