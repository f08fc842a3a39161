"""Where the models' weights come from, and which tests are the `presubmit` sample."""

from collections.abc import Callable
from typing import Any

import pytest

from pytest_rocemu.plugin import target_of
from pytest_rocemu.workloads.models.hub import MODELS, OPT, Source

# Compiling is slow, so of the two-layer models only these are `presubmit`.
SAMPLE = {("opt", "gfx950")}


def source_of(config: pytest.Config, name: str) -> Source:
    folders = dict(config.getoption("rocemu_weights"))
    if unknown := folders.keys() - set(MODELS):
        known = ", ".join(MODELS)
        raise pytest.UsageError(f"--rocemu-weights: {min(unknown)} is not one of {known}")
    return Source(name, folders.get(name))


@pytest.fixture
def source(pytestconfig: pytest.Config) -> Callable[[str], Source]:
    return lambda name: source_of(pytestconfig, name)


@pytest.hookimpl(trylast=True)
def pytest_itemcollected(item: pytest.Item) -> None:
    if architecture := _parameter(item, "architecture"):
        target = target_of(item)
        sampled = target and (architecture, target.arch) in SAMPLE
        item.add_marker("presubmit" if sampled else "postsubmit")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """OPT's test exists for both kinds of weights. The hub decides, if `-m` and `-k` left both."""
    if {_parameter(item, "opt_weights") for item in items} >= {"pretrained", "seeded"}:
        unwanted = "pretrained" if source_of(config, OPT).refusal() else "seeded"
        left_out = [item for item in items if _parameter(item, "opt_weights") == unwanted]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    if any(("weights", "seeded") in report.user_properties for report in reports):
        terminalreporter.line(
            f"OPT-125M ran with seeded weights and fixed token ids, not with {OPT}'s. "
            f"To use a copy of those: --rocemu-weights {OPT}=FOLDER",
            yellow=True,
        )


def _parameter(item: pytest.Item, name: str) -> Any:
    return item.callspec.params.get(name) if hasattr(item, "callspec") else None
