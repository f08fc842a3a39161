"""The plugin loads into every pytest run, and must leave those that do not use it as they are."""

import ast
import json
import re
from pathlib import Path

import pytest

import pytest_rocemu
from pytest_rocemu.plugin import require_module

# Describes the process while conftest.py loads, during collection, in a test and at the end.
OBSERVER = """
import atexit, builtins, json, os, sys, types

def origin(thing):
    return str(getattr(thing, "__module__", ""))

def replaced_by_others():
    for name, module in list(sys.modules.items()):
        if name.startswith(("triton", "_pytest", "importlib", "unittest", "builtins", "os")):
            owners = [module, *(v for v in vars(module).values() if type(v) is type)]
            for owner in owners:
                for attribute, value in vars(owner).items():
                    if isinstance(value, (types.FunctionType, types.MethodType)):
                        if origin(value).startswith("pytest_roc"):
                            yield f"{name}: {attribute}"

states = []

def observe():
    states.append({
        "finders": list(map(origin, sys.meta_path)),
        "path hooks": list(map(origin, sys.path_hooks)),
        "import": origin(builtins.__import__),
        "variables": sorted(os.environ),
        "replaced": sorted(replaced_by_others()),
    })

@atexit.register
def save():
    observe()
    with open("states.json", "w") as file:
        json.dump(states, file)

observe()
"""


def test_a_run_that_does_not_use_us_is_as_it_would_be_without_us(pytester):
    require_module("triton", extra="triton")
    pytester.makeconftest(OBSERVER)
    pytester.makepyfile("""
        import pytest, triton
        from conftest import observe
        observe()
        with pytest.raises(RuntimeError, match="0 active drivers"):
            triton.runtime.driver.active

        def test_it():
            observe()
    """)

    def states(*options):
        pytester.runpytest_subprocess(*options).assert_outcomes(passed=1)
        return json.loads((pytester.path / "states.json").read_text())

    without_us = states("-p", "no:rocemu")
    assert len(without_us) == 4
    assert states() == without_us


@pytest.mark.parametrize(
    ("private", "home"),
    [
        (r"_pytest\b", "plugin/pytest_internals.py"),
        (r"numba\b", "native/numba_internals.py"),
        (r"torch\b.*\._", "frontends/torch/internals.py torch_cuda/internals.py"),
        (r"triton\b.*\._", "triton/internals.py"),
    ],
)
def test_one_module_imports_each_packages_internals(private, home):
    package = Path(pytest_rocemu.__file__).parent
    importers = {
        str(path.relative_to(package))
        for path in package.rglob("*.py")
        if any(re.match(private, name) for name in imported_names(path))
    }
    assert importers == set(home.split())


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
