"""A plugin that runs a sample of the selected tests, of postsubmit or of an outside suite."""

import random

import pytest


def pytest_addoption(parser):
    group = parser.getgroup("sampling")
    group.addoption(
        "--sample-one-in",
        type=int,
        default=1,
        metavar="N",
        help="run every Nth selected test. A prime N avoids falling in step with the targets",
    )
    group.addoption("--sample-size", type=int, metavar="N", help="run N of those, drawn at random")
    group.addoption(
        "--sample-seed",
        type=int,
        default=0,
        metavar="SEED",
        help="which sample to run; N seeds in a row run every test once",
    )


def pytest_configure(config):
    if config.getoption("sample_one_in") < 1:
        raise pytest.UsageError("--sample-one-in must be 1 or more.")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    yield  # Until -m and -k have had their say.
    step, seed = config.getoption("sample_one_in"), config.getoption("sample_seed")
    ids = [item.nodeid for item in items[seed % step :: step]]
    if size := config.getoption("sample_size"):
        ids = random.Random(seed).sample(sorted(ids), min(size, len(ids)))
    kept = set(ids)
    if left_out := [item for item in items if item.nodeid not in kept]:
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item.nodeid in kept]


def pytest_terminal_summary(terminalreporter, config):
    if (step := config.getoption("sample_one_in")) > 1:
        seed = config.getoption("sample_seed")
        terminalreporter.line(f"This was a sample: --sample-one-in={step} --sample-seed={seed}")
