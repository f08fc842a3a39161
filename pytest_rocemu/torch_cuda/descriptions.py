"""Arguments as error messages show them."""

import torch


def describe(value: object) -> str:
    """As in `float16[2, 3]`."""
    if not isinstance(value, torch.Tensor):
        return repr(value)
    return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
