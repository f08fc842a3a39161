"""Whether a run has anything to do with us, as far as shows before any test is imported."""

import contextlib
import glob
import importlib.util
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest


def run_mentions_rocemu(early_config: pytest.Config, args: Sequence[str]) -> bool:
    """In an option, in the ini file's targets or fixtures, in a test file or in a conftest.py."""
    return (
        any(word.startswith("--rocemu") for word in args)
        or bool(early_config.getini("rocemu_targets"))
        or any("rocemu" in name for name in early_config.getini("usefixtures"))
        or any(map(_mentions_rocemu, _files_to_import(early_config)))
    )


def _mentions_rocemu(file: Path) -> bool:
    with contextlib.suppress(OSError):  # pytest will report it.
        return file.is_file() and b"rocemu" in file.read_bytes()
    return False


def _files_to_import(config: pytest.Config) -> Iterator[Path]:
    wanted = ["conftest.py", *config.getini("python_files")]
    unwanted = config.getini("norecursedirs")
    for start in _starting_points(config):
        yield start
        yield from (folder / "conftest.py" for folder in start.parents)
        for folder, folders, names in os.walk(start):
            if "pyvenv.cfg" in names and folder != str(start):
                folders.clear()
            folders[:] = [name for name in folders if not any(map(Path(name).match, unwanted))]
            files = (Path(folder, name) for name in names if name.endswith(".py"))
            yield from (file for file in files if any(map(file.match, wanted)))


def _starting_points(config: pytest.Config) -> Iterator[Path]:
    options, here = config.known_args_namespace, config.invocation_params.dir
    names = [word.partition("::")[0] for word in options.file_or_dir]
    if not names and here == config.rootpath:
        names = config.getini("testpaths")
    for name in names or ["."]:
        if (here / name).exists():
            yield here / name
        elif options.pyargs and (package := name.partition(".")[0]).isidentifier():
            if spec := importlib.util.find_spec(package):
                yield from map(Path, spec.submodule_search_locations or [spec.origin or ""])
        else:
            yield from map(here.joinpath, glob.glob(name, root_dir=here, recursive=True))
