"""Which of torch's operators have a kernel on a GPU, by the table that comes with torch."""

import functools
import importlib.resources
import json
from typing import Any

import yaml

from pytest_rocemu.cache import Cache, digest

_CATALOGS = Cache("torch")
_FORMAT = "4"


def operators_with_gpu_kernels() -> dict[str, str | None]:
    """Each with its `out=` form, if code that all devices share checks it and then calls that."""
    return _catalog()["dense"]


def shared_sparse_kernels() -> list[tuple[str, str]]:
    """The operators and layouts for which a GPU has the same code as the CPU."""
    return _catalog()["sparse"]


@functools.cache
def _catalog() -> dict[str, Any]:
    table = importlib.resources.files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    text = table.read_bytes()
    stored = _CATALOGS.get_or_build(digest(_FORMAT, text), lambda: json.dumps(_read(text)).encode())
    return json.loads(stored)


def _read(text: bytes) -> dict[str, Any]:
    listed = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    entries = {f"aten::{entry['func'].partition('(')[0]}": entry for entry in listed}

    def kernels(entry: dict[str, Any]) -> dict[str, str]:
        pairs = entry.get("dispatch", {}).items()
        return {key.strip(): function for keys, function in pairs for key in keys.split(",")}

    def has_kernel(entry: dict[str, Any]) -> bool:
        if "structured_delegate" in entry:
            return has_kernel(entries[f"aten::{entry['structured_delegate']}"])
        return "CUDA" in kernels(entry) or "ufunc_inner_loop" in entry

    dense = {name: e.get("structured_delegate") for name, e in entries.items() if has_kernel(e)}
    sparse = [
        (name, layout)
        for name, entry in entries.items()
        for layout in ("Sparse", "SparseCsr")
        if kernels(entry).get(f"{layout}CUDA", "") == kernels(entry).get(f"{layout}CPU")
    ]
    return {"dense": dense, "sparse": sparse}
