"""Which of torch's operators have a kernel on a GPU, by the table that comes with torch."""

import functools
import importlib.resources
import json
from typing import Any

import yaml

from pytest_rocemu.cache import Cache, digest

_CATALOGS = Cache("torch")
_FORMAT = "2"


@functools.cache
def operators_with_gpu_kernels() -> dict[str, bool]:
    """Each with whether it is *structured*: checked and sized by code that all devices share."""
    table = importlib.resources.files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    text = table.read_bytes()
    stored = _CATALOGS.get_or_build(digest(_FORMAT, text), lambda: json.dumps(_read(text)).encode())
    return dict(json.loads(stored))


def _read(text: bytes) -> dict[str, bool]:
    listed = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    entries = {entry["func"].partition("(")[0]: entry for entry in listed}

    def has_kernel(entry: dict[str, Any]) -> bool:
        if "structured_delegate" in entry:
            return has_kernel(entries[entry["structured_delegate"]])
        keys = ",".join(entry.get("dispatch", ())).replace(" ", "").split(",")
        return "CUDA" in keys or "ufunc_inner_loop" in entry

    return {
        f"aten::{name}": "structured_delegate" in entry
        for name, entry in entries.items()
        if has_kernel(entry)
    }
