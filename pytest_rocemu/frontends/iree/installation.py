"""Which IREE is used: the wheels, or the build tree or install that `ROCEMU_IREE_BUILD` names."""

import functools
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from typing import NamedTuple

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.frontends.iree import internals

BUILD_VARIABLE = "ROCEMU_IREE_BUILD"


class IreeMissing(RocemuError):
    """IREE's wheels are not installed."""


class Build(NamedTuple):
    folder: Path
    packages: list[Path]
    """Its parts of the namespace package `iree`."""
    tool_folders: list[Path]


def chosen_build() -> Build | None:
    name = os.environ.get(BUILD_VARIABLE)
    return _inspect(Path(name).absolute()) if name else None


@functools.cache
def _inspect(folder: Path) -> Build:
    packages = [path for place in internals.PACKAGE_PLACES for path in sorted(folder.glob(place))]
    programs = [folder / name for name in internals.BUILD_TOOL_FOLDERS]
    wrapped = [package / name for package in packages for name in internals.TOOL_FOLDERS]
    # A virtual environment's `bin` has only wrappers.
    build = Build(folder, packages, [programs[0], *wrapped, *programs[1:]])
    if not any((each / "iree-compile").is_file() for each in build.tool_folders):
        raise RocemuError(
            f"{folder} has no iree-compile. Name a build tree, an install or a virtual "
            "environment of IREE's."
        )
    extensions = [path for each in packages for path in each.glob(internals.RUNTIME_EXTENSION)]
    if not extensions:
        raise RocemuError(
            f"{folder} has no Python runtime. Build IREE with -DIREE_BUILD_PYTHON_BINDINGS=ON."
        )
    if not any("".join(e.suffixes) in importlib.machinery.EXTENSION_SUFFIXES for e in extensions):
        raise RocemuError(f"{extensions[0]} is for another Python. Build it for {sys.executable}.")
    return build


def find_tool(name: str) -> Path:
    """A program of IREE's, such as `iree-run-module`, without its Python wrapper."""
    build = chosen_build()
    for folder in build.tool_folders if build else _tool_folders_of_wheels():
        if (tool := folder / name).is_file():
            return tool
    if build:
        raise RocemuError(f"{build.folder} has no {name}. Build that target.")
    raise IreeMissing(f"{name} is not installed; pip install 'pytest-rocemu[iree]'")


def _tool_folders_of_wheels() -> list[Path]:
    return [Path(root, folder) for root in _installed() for folder in internals.TOOL_FOLDERS]


def _installed() -> list[str]:
    package = importlib.machinery.PathFinder.find_spec("iree")
    return list((package and package.submodule_search_locations) or ())


def import_from_the_build() -> None:
    """Have later imports of `iree` prefer the chosen build. Its other packages stay unseen."""
    if build := chosen_build():
        spec = importlib.machinery.ModuleSpec("iree", None, is_package=True)
        package = sys.modules.setdefault("iree", importlib.util.module_from_spec(spec))
        package.__path__ = [*map(str, build.packages), *_installed()]
