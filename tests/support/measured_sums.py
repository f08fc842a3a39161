"""The published rules by which each family sums products, in NumPy's extended precision.

Arrays hold values, with k on the last axis. Any NaN stands for all.
"""

import math

import numpy as np

WIDE = np.longdouble
LOWEST = {"f16": -14, "bf16": -126, "xf32": -126, "f32": -126, "fp8": -6, "bf8": -14}
LOWEST |= {"fp8uz": -7, "bf8uz": -15}


def exponent(x, lowest):
    return np.maximum(np.where(x == 0, lowest, np.frexp(x)[1] - 1), lowest)


def flushed(x, lowest=-126):
    return np.where(abs(x) < 2.0**lowest, x * 0, x)


def on_grid(x, grid, rounder):
    return np.ldexp(rounder(np.ldexp(x, -grid)), grid)


def single(x):
    return x.astype(np.float32).astype(WIDE)


def cdna1(products, tops, c):
    def exact(terms):
        nearest = math.fsum(terms)
        return nearest + WIDE(abs(nearest)) * 2.0**-60 * np.sign(math.fsum([*terms, -nearest]))

    terms = np.nan_to_num(np.concatenate([products, c[..., None]], -1), posinf=0, neginf=0)
    sums = [exact(each) for each in terms.astype(float).reshape(-1, terms.shape[-1]).tolist()]
    return single(np.reshape(sums, c.shape))


def cdna2(products, tops, c):
    terms = flushed(single(products))
    while terms.shape[-1] > 1:
        terms = flushed(single(terms[..., ::2] + terms[..., 1::2]))
    return flushed(single(flushed(c) + terms[..., 0]))


def cdna3(products, tops, c):
    stride, top = 2 if products.shape[-1] == 16 else 1, tops.max(-1)
    total = 0
    for first in range(stride):
        own = tops[..., first::stride].max(-1, keepdims=True)
        part = on_grid(products[..., first::stride], own - 24, np.trunc).sum(-1)
        total = total + on_grid(part, top - 24, np.floor)
    top = np.maximum(top, exponent(c, -126))
    c = np.where((stride == 2) & (exponent(c, -126) < top - 25), 0, c)
    total = on_grid(total, top - 32, np.floor) + on_grid(c, top - 24, np.floor)
    return single(on_grid(total, exponent(total, -126) - 31, np.floor))


def rdna3(products, tops, c, lowest):
    c = flushed(c)
    grid = np.maximum(tops.max(-1) - 24, exponent(c, lowest) - 26)
    opposing = (np.signbit(products) != np.signbit(c)[..., None]).sum(-1)
    total = on_grid(products, grid[..., None], np.trunc).sum(-1) + on_grid(c, grid, np.trunc)
    total -= np.copysign(np.ldexp(WIDE(opposing), grid), c)
    return total if lowest == -14 else flushed(on_grid(total, exponent(total, -999) - 23, np.rint))


def rdna4(products, tops, c, lowest, groups):
    grid = np.maximum(tops.max(-1) - 24, exponent(c, lowest) - 26)
    total = np.where((abs(c) < np.ldexp(WIDE(1), grid)) & (grid > lowest), 0, c)
    total = on_grid(total, grid, np.floor)
    for part, own in zip(np.split(products, groups, -1), np.split(tops, groups, -1), strict=True):
        part = on_grid(part, own.max(-1, keepdims=True) - 24, np.floor).sum(-1)
        total = total + on_grid(part, grid, np.floor)
    return total


def narrowed(x, kind):
    if kind == "f16":
        return on_grid(x, exponent(x, -14) - 10, np.rint).astype(np.float16).astype(WIDE)
    return (
        on_grid(single(x), exponent(single(x), -126) - 7, np.trunc) if kind == "bf16" else single(x)
    )


def step_of(target, name, kind):
    """How many products are summed at once, or None where that has not been measured."""
    bits = 32 if kind == "xf32" else 16 if kind in ("f16", "bf16") else 8
    if kind not in LOWEST or kind == "f32":
        return None
    if target in ("gfx908", "gfx90a"):
        return 2 if name.endswith("bf16") else 4
    return {"gfx942": 128 // bits, "gfx1100": 2, "gfx1151": 2, "gfx1201": 64 // bits}.get(target)


def summed(target, step, a, b, c, kinds):
    """`kinds` are the types of A, B and the result."""
    a, b = np.broadcast_arrays(a.astype(WIDE), b.astype(WIDE))
    if target.startswith("gfx11") and kinds[0] == "bf16":
        a, b = flushed(a), flushed(b)
    products = a * b
    tops = exponent(a, LOWEST[kinds[0]]) + exponent(b, LOWEST[kinds[1]])
    tops, lowest = np.where(products == 0, -2000, tops), LOWEST[kinds[2]]
    c = np.broadcast_to(np.asarray(c, WIDE), products.shape[:-1])
    for first in range(0, products.shape[-1], step):
        terms = products[..., first : first + step], tops[..., first : first + step], c
        if target.startswith("gfx9"):
            total = {"gfx908": cdna1, "gfx90a": cdna2, "gfx942": cdna3}[target](*terms)
        elif target.startswith("gfx11"):
            total = narrowed(rdna3(*terms, lowest), kinds[2]) + 0
        else:
            total = narrowed(rdna4(*terms, lowest, groups=2), kinds[2])
        plain = (terms[0] if target not in ("gfx942", "gfx90a") else single(terms[0])).sum(-1) + c
        c = np.where(np.isfinite(plain), total, plain)
    return c.astype(float)
