"""Which targets a run covers, and which of them each test runs on."""

from typing import Any

import pytest

from pytest_rocemu.plugin.options import option_group, usage_errors
from pytest_rocemu.targets import Target, find_target, select_targets

_SELECTED = pytest.StashKey[tuple[Target, ...]]()
_BOUND = pytest.StashKey[Target]()


def requested_names(config: pytest.Config) -> list[str]:
    """The targets as the user wrote them; empty if the choice was left to us."""
    return config.getoption("rocemu_target") or config.getini("rocemu_targets")


def selected_targets(config: pytest.Config) -> tuple[Target, ...]:
    """The targets of this run, in the order that the user gave."""
    if _SELECTED not in config.stash:
        config.stash[_SELECTED] = resolve_targets(config, config.getoption("rocemu_target"))
    return config.stash[_SELECTED]


def select_only(config: pytest.Config, target: Target) -> None:
    config.stash[_SELECTED] = (target,)


def resolve_targets(config: pytest.Config, given: list[str] | None) -> tuple[Target, ...]:
    """Those `given` on the command line, or else the ini file's, whose paths start at that file."""
    origin = "--rocemu-target" if given else "rocemu_targets"
    folder = config.inipath.parent if config.inipath and not given else None
    with usage_errors(origin):
        targets = select_targets(given or config.getini("rocemu_targets") or "all", folder)
    if not targets:
        raise pytest.UsageError(f"{origin} is empty. Name a target such as gfx950, or 'all'.")
    return tuple(targets)


def bind_target(item: pytest.Item, target: Target) -> None:
    """Say which target a collected item runs on, if it does not use `rocemu_target`.

    The item then gets its platform marker, its place in the order and its line in the summary.
    """
    item.stash[_BOUND] = target


def target_of(item: pytest.Item) -> Target | None:
    """The target that a test runs on, or None if it has nothing to do with us."""
    return item.stash.get(_BOUND, None)


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        "--rocemu-target",
        action="append",
        metavar="NAMES",
        help="architectures or products to test on, such as gfx950,MI300X, or 'all' (the default). "
        "May be repeated.",
    )
    parser.addini("rocemu_targets", "default for --rocemu-target", type="linelist")


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if sent := getattr(config, "workerinput", {}).get("rocemu_targets"):
        config.stash[_SELECTED] = tuple(map(Target.from_dict, sent))
    elif requested_names(config):
        # A misspelt target stops the run before any collection, and before xdist starts workers.
        selected_targets(config)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    # An xdist worker may be on a machine that does not have the user's target files.
    if targets := node.config.stash.get(_SELECTED, None):
        node.workerinput["rocemu_targets"] = [target.to_dict() for target in targets]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if not _is_ours_to_vary(metafunc, "rocemu_target"):
        return
    targets = selected_targets(metafunc.config)
    if _is_ours_to_vary(metafunc, "rocemu_wave_size"):
        modes = [
            pytest.param(size, target, id=f"{target.name}-wave{size}")
            for target in targets
            for size in target.wave_sizes
        ]
        metafunc.parametrize(("rocemu_wave_size", "rocemu_target"), modes, indirect=True)
    else:
        names = [target.name for target in targets]
        metafunc.parametrize("rocemu_target", targets, ids=names, indirect=True)


def pytest_itemcollected(item: pytest.Item) -> None:
    callspec = getattr(item, "callspec", None)
    if callspec is not None and "rocemu_target" in callspec.params:
        with usage_errors(item.nodeid):
            bind_target(item, find_target(callspec.params["rocemu_target"]))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Finish one target before the next, so that its emulator can retire."""
    places = []
    by_target: dict[str, list[pytest.Item]] = {}
    for place, item in enumerate(items):
        if target := target_of(item):
            places.append(place)
            by_target.setdefault(target.name, []).append(item)
    grouped = (item for group in by_target.values() for item in group)
    for place, item in zip(places, grouped, strict=True):
        items[place] = item


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """A result must never be credited to an architecture that the test did not run on."""
    named, given = target_of(item), getattr(item, "funcargs", {}).get("rocemu_target")
    if named and given and (actual := find_target(given)).arch != named.arch:
        pytest.fail(
            f"This is the test for {named}, but a rocemu_target fixture of your own gives "
            f"{actual}. Choose targets with --rocemu-target, or parametrize rocemu_target.",
            pytrace=False,
        )


@pytest.fixture(scope="session")
def rocemu_target(request: pytest.FixtureRequest) -> Target:
    """The description of the emulated GPU. A test that uses it runs once per selected target."""
    if hasattr(request, "param"):
        return find_target(request.param)
    first, *others = selected_targets(request.config)
    if others:
        pytest.fail(
            "This test asked for an emulated GPU too late to be repeated for each target. "
            "Make rocemu_target one of its arguments, or select one target with --rocemu-target.",
            pytrace=False,
        )
    return first


@pytest.fixture(scope="session")
def rocemu_wave_size(request: pytest.FixtureRequest, rocemu_target: Target) -> int:
    """32 or 64. A test that uses it runs once for each wave size that its target has."""
    size = getattr(request, "param", rocemu_target.wave_size)
    if size not in (32, 64):
        pytest.fail(f"rocemu_wave_size is 32 or 64, not {size!r}.", pytrace=False)
    if size not in rocemu_target.wave_sizes:
        pytest.skip(f"{rocemu_target.name} lacks wave{size}")
    return size


def _is_ours_to_vary(metafunc: pytest.Metafunc, fixture: str) -> bool:
    """Whether the test uses this fixture, and does not name its own values for it."""
    for mark in metafunc.definition.iter_markers("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs.get("argnames", ())
        if isinstance(names, str):
            names = names.replace(",", " ").split()
        if fixture in names:
            return False
    return fixture in metafunc.fixturenames
