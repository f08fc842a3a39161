"""Compares cuda with the CPU on a seeded sample of each operator in torch's own database.

`rocemu run -- python -m tests.support.operator_database DTYPE` prints the verdicts as JSON. It is a
program because importing the database changes torch's global settings.
"""

import json
import random
import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

from pytest_rocemu.library.torch_policy import Unsupported

SAMPLES = 8
# Their samples do not survive a move to another device, or a GPU's results differ by design.
LEFT_OUT = {
    *("as_strided.partial_views", "tensor_split", "narrow_copy", "addbmm", "jiterator"),
    *("sparse", "to_sparse", "empty", "new_empty", "resize"),
    *("native_batch_norm", "_native_batch_norm", "_batch_norm", "native_layer_norm"),
    "native_group_norm",
}
# Of equal values, any may be the one whose index is given.
TIES = {"topk", "kthvalue", "mode"}
# The CPU rounds each step of these to 16 bits, so its float32 is the better reference.
SLOPPY = ("nn.functional.conv_transpose", "grid_sampler")


class Skip(Exception):
    pass


class RefuseRandomness(torch.utils._python_dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if torch.Tag.nondeterministic_seeded in func.tags and "attention" not in func.name():
            raise Skip
        return func(*args, **kwargs or {})


def on_gpu(value):
    moved = tree_map_only(torch.Tensor, lambda t: t.detach().cuda(), value)
    return tree_map_only(str, lambda text: "cuda" if text == "cpu" else text, moved)


def with_gaps(tensor):
    return tensor.new_empty((*tensor.shape, 2))[..., 1].copy_(tensor)


def plain(op, x, args, kwargs):
    return op(x, *args, **kwargs)


def strided(op, *arguments):
    if "strided" in op.name or "view" in op.name:
        raise Skip
    return plain(op, *tree_map_only(torch.Tensor, with_gaps, arguments))


def in_place(op, x, args, kwargs):
    return op.inplace_variant(x.clone(), *args, **kwargs)


def with_out(op, x, args, kwargs):
    out = tree_map_only(torch.Tensor, lambda t: t.new_empty(0), plain(op, x, args, kwargs))
    op(x, *args, **kwargs, out=out if torch.is_tensor(out) else tuple(out))
    return out


def gradients(op, *arguments):
    def tracked(tensor):
        return tensor.detach().requires_grad_(tensor.dtype == torch.float32)

    def differentiable(tree):
        return [leaf for leaf in tree_leaves(tree) if getattr(leaf, "requires_grad", False)]

    arguments = tree_map_only(torch.Tensor, tracked, arguments)
    results = differentiable(plain(op, *arguments))
    weights = [torch.linspace(1, 2, r.numel()).view(r.shape).to(r) for r in results]
    return torch.autograd.grad(results, differentiable(arguments), weights, materialize_grads=True)


def compare(op, sample, dtype):
    """Whether there was anything to compare."""
    arguments, compared = (sample.input, sample.args, sample.kwargs), False
    tolerance = {"rtol": 1e-3, "atol": 1e-4} if dtype.itemsize > 2 else {"rtol": 0.1, "atol": 0.1}
    for form in plain, strided, in_place, with_out, gradients:
        try:
            with RefuseRandomness():
                form(op, *arguments)
            # Again, as some gradients take another path under a dispatch mode.
            expected = form(op, *arguments)
        except Exception:
            continue
        if dtype.itemsize == 2 and op.name.startswith(SLOPPY) and form is not gradients:
            widened = tree_map_only(torch.Tensor, torch.Tensor.float, arguments)
            expected = form(op, *widened).to(dtype)
        try:
            actual = form(op, *on_gpu(arguments))
        except Unsupported:
            if form is plain:
                raise
            continue
        if op.name in TIES and dtype != torch.float32:
            actual, expected = actual[0], expected[0]
        torch.testing.assert_close(
            *(actual, expected),
            **tolerance,
            equal_nan=True,
            check_device=False,
            msg=lambda text, form=form: f"{form.__name__}: {text}",
        )
        compared = True
    return compared


def main(dtype):
    verdicts = {"agrees": [], "has no kernel": [], "differs": {}}
    for op in op_db:
        types = set(op.supported_dtypes("cpu")) & set(op.supported_dtypes("cuda"))
        if dtype not in types or op.full_name.startswith(tuple(LEFT_OUT)):
            continue
        torch.manual_seed(0)
        samples = list(op.sample_inputs("cpu", dtype))
        samples = random.Random(0).sample(samples, min(SAMPLES, len(samples)))
        try:
            if any([compare(op, sample, dtype) for sample in samples]):
                verdicts["agrees"].append(op.full_name)
        except Unsupported:
            verdicts["has no kernel"].append(op.full_name)
        except Exception as error:
            verdicts["differs"][op.full_name] = repr(error)[:300]
    print(json.dumps(verdicts))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(getattr(torch, sys.argv[1]))
