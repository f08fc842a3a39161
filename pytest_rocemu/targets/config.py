"""Reads and checks one product's TOML file."""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pytest_rocemu import files
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.sizes import parse_size
from pytest_rocemu.targets.target import KNOWN_FEATURES, Target

FORMAT_VERSION = 1
MAX_FILE_BYTES = 64 * 1024

_MAY_BE_ZERO = {"l3_bytes", "driver_family_id", "pci_device_id", "xgmi_sdma_engines"}
_MAX_BYTES = 1 << 44
_MAX_NUMBER = 1 << 20
_MAX_VALUES = {"lds_bytes": 1 << 20, "max_workgroup_size": 1024, "compute_units": 4096}

_KEY_TYPES: dict[str, Any] = {field.name: field.type for field in fields(Target)}
del _KEY_TYPES["name"]
_KEY_TYPES |= {"generic_arch": str, "xnack": bool, "sramecc": bool}
_KEY_TYPES |= {"wave_sizes": [int], "features": [str], "aliases": [str]}
_KEY_TYPES |= {"version": int, "base": str, "architecture_default": bool}
_TYPE_NAMES = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


@dataclass(frozen=True)
class Config:
    path: Path
    product: str
    base: str | None
    aliases: tuple[str, ...]
    architecture_default: bool
    facts: dict[str, Any]


def read_config(path: Path) -> Config:
    table = {key.lower().replace("-", "_"): value for key, value in _parse(path).items()}
    version = checked_fact(path, "version", table.pop("version", FORMAT_VERSION))
    if version != FORMAT_VERSION:
        raise RocemuError(
            f"{path} has version = {version!r}, and this pytest-rocemu reads version "
            f"{FORMAT_VERSION}. Correct the file or upgrade pytest-rocemu."
        )
    facts = {key: checked_fact(path, key, value) for key, value in table.items()}
    if unknown := set(facts.get("features", ())) - KNOWN_FEATURES:
        raise RocemuError(
            f"{path}: unknown features {', '.join(sorted(unknown))}. "
            f"The known ones are {', '.join(sorted(KNOWN_FEATURES))}."
        )
    return Config(
        path=path,
        product=facts.pop("product", path.stem),
        base=facts.pop("base", None),
        aliases=tuple(facts.pop("aliases", ())),
        architecture_default=facts.pop("architecture_default", False),
        facts=facts,
    )


def read_text(path: Path) -> str:
    return files.read_text(path, "target file", MAX_FILE_BYTES)


def _parse(path: Path) -> dict[str, Any]:
    import tomllib  # an emulator is sent its target, and starts sooner without this

    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise RocemuError(f"The target file {path} is not valid TOML: {error}.") from None


def check_facts(target: Target) -> None:
    """Hold a target that was not read from a file to the same types and limits."""
    for key, value in target.to_dict().items():
        if key in _KEY_TYPES and value is not None:
            checked_fact(Path("target"), key, list(value) if isinstance(value, tuple) else value)


def checked_fact(path: Path, key: str, value: Any) -> Any:
    if key not in _KEY_TYPES:
        import difflib

        similar = difflib.get_close_matches(key, _KEY_TYPES, n=1)
        remedy = f"Did you mean {similar[0]}?" if similar else f"Use {', '.join(_KEY_TYPES)}."
        raise RocemuError(f"{path}: unknown key {key!r}. {remedy}")
    kind = _KEY_TYPES[key]
    if isinstance(kind, list):
        if not isinstance(value, list) or any(type(item) is not kind[0] for item in value):
            raise RocemuError(f"{path}: {key} must be a list, each item {_TYPE_NAMES[kind[0]]}.")
        return value
    if key.endswith("_bytes") and isinstance(value, str):
        value = _size(path, key, value)
    if kind in (int, float) and isinstance(value, str) and re.fullmatch(r"[0-9]{1,15}", value):
        value = int(value)
    if kind is float and isinstance(value, str) and re.fullmatch(r"[0-9]+\.[0-9]+", value):
        value = float(value)
    if kind is float and type(value) is int and abs(value) <= _MAX_NUMBER:
        value = float(value)
    if type(value) is not kind or (kind is str and not value.strip()):
        raise RocemuError(f"{path}: {key} must be {_TYPE_NAMES[kind]}, not {value!r}.")
    if kind in (int, float):
        lowest = 0 if key in _MAY_BE_ZERO else 1
        highest = _MAX_VALUES.get(key, _MAX_BYTES if key.endswith("_bytes") else _MAX_NUMBER)
        if not lowest <= value <= highest:
            raise RocemuError(f"{path}: {key} must be from {lowest} to {highest}, not {value}.")
    return value


def _size(path: Path, key: str, text: str) -> int:
    if (size := parse_size(text)) is None:
        raise RocemuError(f'{path}: {key} must be a size such as 4096 or "16 GiB", not {text!r}.')
    return size
