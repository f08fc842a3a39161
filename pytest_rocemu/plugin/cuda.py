"""`--rocemu-cuda`, which gives every test a GPU, and the options of torch's `cuda` device."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.plugin.device import device_options
from pytest_rocemu.plugin.launches import usage_of
from pytest_rocemu.plugin.options import option_group, usage_errors
from pytest_rocemu.plugin.selection import (
    bind_target,
    resolve_targets,
    select_only,
    selected_targets,
    target_of,
)
from pytest_rocemu.runtime.options import flags
from pytest_rocemu.targets import DEFAULT_PRODUCT, Target, find_target

if TYPE_CHECKING:
    from pytest_rocemu.library.gpus import Gpus
    from pytest_rocemu.library.torch_policy import Policy
    from pytest_rocemu.triton import Sweep

FALLBACK_PROPERTY = "rocemu_cpu_fallback"
SWEEP: pytest.StashKey[Sweep] = pytest.StashKey()

_AT_IMPORT: pytest.StashKey[Gpus] = pytest.StashKey()
_SERVING: pytest.StashKey[contextlib.ExitStack] = pytest.StashKey()
_POLICY: pytest.StashKey[Policy] = pytest.StashKey()
_COUNTED: pytest.StashKey[Counter[str]] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = option_group(parser).addoption
    summary = "give every test torch's cuda device and Triton's driver, on one target"
    add("--rocemu-cuda", action="store_true", help=summary)
    parser.addini("rocemu_cuda", summary, type="bool", default=False)
    add(
        "--rocemu-gpus",
        type=int,
        default=1,
        metavar="N",
        help="how many GPUs torch and CTest's tests see (default: 1)",
    )
    add(
        "--rocemu-torch-ops",
        choices=["host", "emulated"],
        default="host",
        help="compute torch's own operators with its CPU kernels (the default), or as GPU kernels",
    )
    add(
        "--rocemu-torch-fallback",
        action="append",
        default=[],
        metavar="OPERATORS",
        help="PyTorch operators to run on the CPU even so, or 'all' for those that have no kernel",
    )


def serves_every_test(config: pytest.Config) -> bool:
    return _AT_IMPORT in config.stash


def policy_of(item: pytest.Item) -> Policy:
    if _POLICY not in item.stash:
        item.stash[_POLICY] = _policy(item.config.option)
    return item.stash[_POLICY]


def sweep_of(item: pytest.Item) -> Sweep | None:
    from pytest_rocemu.triton import Sweep

    wanted = item.config.getoption("rocemu_triton_all_configs")
    return item.stash.setdefault(SWEEP, Sweep()) if wanted else None


def _policy(options: Any) -> Policy:
    from pytest_rocemu.library.torch_policy import Policy, parse_fallback

    return Policy(options.rocemu_torch_ops, parse_fallback(options.rocemu_torch_fallback))


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # The options are not in their usual place yet.
    options = early_config.known_args_namespace
    if not (getattr(options, "rocemu_cuda", False) or early_config.getini("rocemu_cuda")):
        return
    from pytest_rocemu.frontends.frameworks import query_variables, serving
    from pytest_rocemu.library.gpus import Gpus
    from pytest_rocemu.library.machine import VARIABLE, Machine
    from pytest_rocemu.runtime.settings import checked_gpus

    target, policy = _only_target(early_config, options.rocemu_target), _policy(options)
    given = {flag.name: getattr(options, f"rocemu_{flag.name}") for flag in flags()}
    given["suppress"] = [*early_config.getini("rocemu_suppress"), *(given["suppress"] or ())]
    with usage_errors("--rocemu-gpus"):
        count = checked_gpus(options.rocemu_gpus)
    gpus = Gpus(target, count, **{name: value for name, value in given.items() if value})
    early_config.stash[_AT_IMPORT] = gpus
    select_only(early_config, target)
    stack = contextlib.ExitStack()
    early_config.add_cleanup(stack.close)
    environment = stack.enter_context(pytest.MonkeyPatch.context())
    for_children = {VARIABLE: Machine(target, count).to_text(), **policy.variables}
    for name, value in (for_children | query_variables()).items():
        environment.setenv(name, value)
    stack.enter_context(serving(stack.enter_context(gpus), policy))


def _only_target(config: pytest.Config, given: list[str] | None) -> Target:
    if not (given or config.getini("rocemu_targets")):
        return find_target(DEFAULT_PRODUCT)
    first, *others = resolve_targets(config, given)
    if others:
        raise pytest.UsageError(
            f"--rocemu-cuda takes one target, and {1 + len(others)} are selected. Modules keep "
            "what they learn of the GPU at import, so run pytest once for each, as with "
            f"--rocemu-target={first.name}."
        )
    return first


def pytest_configure(config: pytest.Config) -> None:
    if (count := config.getoption("rocemu_gpus")) != 1:
        from pytest_rocemu.runtime.settings import checked_gpus

        with usage_errors("--rocemu-gpus"):
            checked_gpus(count)


@pytest.hookimpl(trylast=True)
def pytest_itemcollected(item: pytest.Item) -> None:
    if serves_every_test(item.config) and not target_of(item):
        bind_target(item, *selected_targets(item.config))


def pytest_collection_finish(session: pytest.Session) -> None:
    if serves_every_test(session.config):  # So that the emulator may retire between tests.
        session.config.stash[_AT_IMPORT].close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    item.stash[_COUNTED] = _counts()
    if serves_every_test(item.config):
        from pytest_rocemu.frontends.frameworks import serving
        from pytest_rocemu.library.gpus import Gpus

        stack = item.stash[_SERVING] = contextlib.ExitStack()
        target, count = item.config.stash[_AT_IMPORT].target, item.config.getoption("rocemu_gpus")
        gpus = stack.enter_context(Gpus(target, count, **device_options(item)))
        stack.enter_context(serving(gpus, policy_of(item), lambda: sweep_of(item)))
    yield


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    yield
    if serves_every_test(item.config) and _counts() - item.stash[_COUNTED]:
        usage_of(item).taken.add(item.config.stash[_AT_IMPORT].target.name)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    try:
        yield
    finally:
        if stack := item.stash.get(_SERVING, None):
            stack.close()
        for mode, count in (_counts() - item.stash.get(_COUNTED, _counts())).items():
            usage_of(item).counts["operators", mode] += count
        if policy := item.stash.get(_POLICY, None):
            item.user_properties += [(FALLBACK_PROPERTY, name) for name in policy.fallbacks]
            del item.stash[_POLICY]


def _counts() -> Counter[str]:
    policy = sys.modules.get("pytest_rocemu.library.torch_policy")
    return policy.counts.copy() if policy else Counter()


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    fallbacks: dict[str, list[str]] = {}
    for report in terminalreporter.getreports(""):  # Passed set-ups and tear-downs.
        for name, operator in getattr(report, "user_properties", ()):
            if name == FALLBACK_PROPERTY:
                fallbacks.setdefault(report.nodeid, []).append(operator)
    if fallbacks:
        terminalreporter.section("rocemu: operators that ran on the CPU", yellow=True)
    for test, operators in fallbacks.items():
        terminalreporter.line(f"{test}: {', '.join(operators)}")
