"""The options that choose the GPUs, in our spelling and in rocjitsu's and mirage's."""

import argparse
from pathlib import Path

from pytest_rocemu.cli.rocjitsu_config import STANDARD_FILES, RocjitsuConfig, read_rocjitsu_config
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.runtime.settings import checked_gpus
from pytest_rocemu.targets import DEFAULT_PRODUCT, find_target
from pytest_rocemu.targets.config import read_text


def add_machine_options(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--target",
        "--profile",
        metavar="NAME",
        help=f"an architecture or product; see `rocemu targets` (default: {DEFAULT_PRODUCT})",
    )
    choice.add_argument(
        "--config", type=Path, metavar="FILE", help="a product's TOML file, or rocjitsu's JSON"
    )
    parser.add_argument(
        "--gpus", "--gpus-per-node", type=int, metavar="N", help="how many GPUs (default: 1)"
    )


def default_machine() -> Machine:
    return Machine.inherited() or Machine(find_target(DEFAULT_PRODUCT))


def chosen_machine(options: argparse.Namespace, default: Machine | None = None) -> RocjitsuConfig:
    """The machine, and the plugins that its file turns on."""
    machine, plugins = RocjitsuConfig(default or default_machine(), plugins=[])
    if (name := options.target) is not None:
        if name.lower() == "all" or "," in name:
            raise RocemuError(f"A program runs on one target at a time, not on {name!r}.")
        product, count = STANDARD_FILES.get(name.lower(), (name, None))
        machine = Machine(find_target(product), count or machine.gpus)
    elif options.config and _is_json(options.config):
        machine, plugins = read_rocjitsu_config(options.config)
    elif options.config:
        machine = Machine(find_target(options.config), machine.gpus)
    gpus = machine.gpus if options.gpus is None else options.gpus
    return RocjitsuConfig(Machine(machine.target, checked_gpus(gpus)), plugins)


def _is_json(path: Path) -> bool:
    if path.suffix.lower() in (".json", ".toml"):
        return path.suffix.lower() == ".json"
    # A pipe, such as a shell's <(...), can be read only once.
    return not path.is_file() or read_text(path).lstrip().startswith("{")
