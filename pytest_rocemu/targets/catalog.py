"""Finds targets by name among our products and the user's."""

import functools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.targets.config import Config, read_config
from pytest_rocemu.targets.target import FAMILIES, Target

TargetLike = str | os.PathLike[str] | Target

MAX_BASE_DEPTH = 16
_FIXED_BY_ARCH = ("family", "generation", "generic_arch", "wave_size", "wave_sizes", "max_vgprs")
_SWITCHES = re.compile(r"(?::(?:xnack|sramecc)[+-])+$", re.IGNORECASE)


def find_target(target: TargetLike) -> Target:
    """The target for an architecture, product, alias or TOML file, with any `:xnack+` switches."""
    if isinstance(target, Target):
        return target
    if isinstance(target, os.PathLike):
        return _build(read_config(Path(os.path.expanduser(target))))
    if not isinstance(target, str):
        raise RocemuError(f'A target is a name such as "gfx950" or a path, not {target!r}.')
    return _find(target)


def select_targets(
    names: TargetLike | Iterable[TargetLike], folder: Path | None = None
) -> list[Target]:
    """The targets in lists separated by commas or spaces. A device named twice appears once.

    Files are looked for in `folder`, and then in the working directory.
    """
    items = [names] if isinstance(names, str | os.PathLike | Target) else names
    selected: dict[Target, Target] = {}
    for item in items:
        listed = listed_targets(item, folder) if isinstance(item, str) else [find_target(item)]
        for target in listed:
            selected.setdefault(replace(target, name=""), target)
    return list(selected.values())


def all_architectures() -> list[Target]:
    """Each architecture's default product, named after the architecture."""
    return list(_architectures().values())


def all_products() -> list[Target]:
    """Our products and those in `ROCEMU_CONFIG_PATH`, oldest family first."""
    configs = {_key(config.product): config for config in reversed(_configs())}
    return sorted(map(_build, configs.values()), key=_listing_order)


def listed_targets(text: str, folder: Path | None = None) -> Iterator[Target]:
    """Every target that `text` names, repeats included."""
    for piece in map(str.strip, re.split(r"[,;\n]", text)):
        if _is_path(piece) and os.path.isfile(_located(piece, folder)):
            yield _find(piece, folder)
            continue
        words = piece.split()
        while words:
            # The longest name wins, so that "Strix Halo" is one product.
            for count in range(min(len(words), 5), 0, -1):
                name = " ".join(words[:count])
                if count == 1 or (not _is_path(name) and _look_up(name)):
                    break
            yield from all_architectures() if name.lower() == "all" else [_find(name, folder)]
            del words[:count]


def _find(text: str, folder: Path | None = None) -> Target:
    found = _look_up(text, folder)
    if found is None:
        raise RocemuError(_unknown(text))
    return found


def _look_up(text: str, folder: Path | None = None) -> Target | None:
    text = text.strip()
    switches = match[0].lower() if (match := _SWITCHES.search(text)) else ""
    name = text[: len(text) - len(switches)]
    if _is_path(name):
        return _switched(find_target(_located(name, folder)), switches)
    if target := _architectures().get(name.lower().removeprefix("amdgcn-amd-amdhsa--")):
        return _switched(target, switches)
    config = _named(name, _configs())
    return _switched(_build(config), switches) if config else None


def _is_path(name: str) -> bool:
    return name.lower().endswith(".toml") or os.sep in name


def _located(name: str, folder: Path | None) -> Path:
    path = Path(os.path.expanduser(name))
    return folder / path if folder and os.path.isfile(folder / path) else path


def _switched(target: Target, switches: str) -> Target:
    for text in switches.split(":")[1:]:
        switch, on = text[:-1], text[-1] == "+"
        current = getattr(target, switch)
        if current is None and on:
            raise RocemuError(f"{target.arch} has no {switch} switch. Remove ':{text}'.")
        if current is not None and current != on:
            changes: dict[str, Any] = {switch: on, "name": f"{target.name}:{text}"}
            target = replace(target, **changes)
    return target


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def _named(name: str, configs: Iterable[Config]) -> Config | None:
    for config in configs:
        names = (config.product, config.facts.get("marketing_name", ""), *config.aliases)
        if _key(name) in (_key(known) for known in names if known):
            return config
    return None


def _unknown(name: str) -> str:
    return (
        f"Unknown target {name.strip()!r}. Architectures: {', '.join(_architectures())}. "
        f"Products: {', '.join(target.product for target in all_products())}. "
        "A product of your own is a .toml file, given by its path or in ROCEMU_CONFIG_PATH."
    )


def _listing_order(target: Target) -> tuple[int, tuple[int, int, int], str]:
    return FAMILIES.index(target.family), target.isa_version, target.product


@functools.cache
def _architectures() -> dict[str, Target]:
    defaults = (_build(config) for config in _our_configs() if config.architecture_default)
    return {t.arch: replace(t, name=t.arch) for t in sorted(defaults, key=_listing_order)}


@functools.cache
def _our_configs() -> tuple[Config, ...]:
    package = Path(__file__).parent.parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return tuple(_configs_in(folder))


def _configs() -> list[Config]:
    """Every named product; the first of a name wins, so the user's hide ours."""
    listed = os.environ.get("ROCEMU_CONFIG_PATH", "").split(os.pathsep)
    folders = map(os.path.expanduser, filter(None, listed))
    theirs = [config for folder in folders for config in _configs_in(Path(folder))]
    return [*theirs, *_our_configs()]


def _configs_in(folder: Path) -> list[Config]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise RocemuError(
            f"Cannot list the target folder {folder}: {error.strerror}. Check ROCEMU_CONFIG_PATH."
        ) from None
    return [
        read_config(path)
        for path in paths
        if path.suffix.lower() == ".toml" and not path.name.startswith(".")
    ]


def _build(config: Config, depth: int = 0) -> Target:
    facts = dict(config.facts)
    if config.base or config not in _our_configs():
        base = _base_of(config, depth)
        facts = base.to_dict() | {"marketing_name": config.product} | facts
        facts["arch"] = facts["arch"].lower()
        _check_against_base(config.path, facts, base)
    facts["features"] = {*facts["features"], *(f"wave{size}" for size in facts["wave_sizes"])}
    name = "".join(config.product.split())
    return Target.from_dict(facts | {"product": config.product, "name": name})


def _base_of(config: Config, depth: int) -> Target:
    name = config.base or config.facts.get("arch")
    if not name:
        raise RocemuError(
            f'{config.path} must say what it starts from: base = "MI300X" or arch = "gfx942".'
        )
    if depth >= MAX_BASE_DEPTH:
        raise RocemuError(
            f"{config.path}: the chain of bases loops, or is longer than {MAX_BASE_DEPTH}."
        )
    if _is_path(name):
        return _build(read_config(config.path.parent / os.path.expanduser(name)), depth + 1)
    if config in _our_configs():
        candidates = list(_our_configs())
    elif architecture := _architectures().get(name.lower()):
        return architecture
    else:
        candidates = [other for other in _configs() if not other.path.samefile(config.path)]
    if base := _named(name, candidates):
        return _build(base, depth + 1)
    known = ", ".join([*_architectures(), *(other.product for other in candidates)])
    raise RocemuError(f"{config.path} starts from the unknown target {name!r}. Known: {known}.")


def _check_against_base(path: Path, facts: dict[str, Any], base: Target) -> None:
    inherited = base.to_dict()
    for key in ("arch", *_FIXED_BY_ARCH):
        if facts[key] != inherited[key]:
            raise RocemuError(
                f"{path}: {key} is {inherited[key]!r} on {base.product} and cannot be changed. "
                "Choose a base of the architecture that you want."
            )
    for switch in ("xnack", "sramecc"):
        if facts[switch] is not None and inherited[switch] is None:
            raise RocemuError(f"{path}: {base.arch} has no {switch} switch. Remove that line.")
    if facts["max_waves_per_cu"] < facts["simds_per_cu"]:
        raise RocemuError(f"{path}: max_waves_per_cu must be at least simds_per_cu.")
