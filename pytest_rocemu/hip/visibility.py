"""Which of the emulated GPUs a program sees."""

import hashlib

from pytest_rocemu.targets import Target

# ROCr filters first, and HIP then numbers what is left.
VISIBILITY_VARIABLES = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


def uuid(target: Target, index: int) -> str:
    return hashlib.blake2b(f"{target.product} {index}".encode(), digest_size=8).hexdigest()


def visible_gpus(target: Target, count: int, variables: list[str | None]) -> list[int]:
    """Each list counts up to its first entry that names no GPU."""
    rocr, hip, cuda = variables
    visible = list(range(count))
    for selection in (rocr, cuda if hip is None else hip):
        if selection is None:
            continue
        names = {str(ordinal): index for ordinal, index in enumerate(visible)}
        names |= {f"gpu-{uuid(target, index)}": index for index in visible}
        visible = []
        for entry in selection.lower().split(","):
            if entry.strip() not in names:
                break
            visible.append(names[entry.strip()])
        visible = list(dict.fromkeys(visible))
    return visible
