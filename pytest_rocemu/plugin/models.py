"""The options of `suites/models`. With `--pyargs`, its conftest.py is read too late for them."""

import argparse
from pathlib import Path

import pytest

from pytest_rocemu.plugin.options import option_group


def pytest_addoption(parser: pytest.Parser) -> None:
    group = option_group(parser)
    group.addoption(
        "--rocemu-weights",
        action="append",
        default=[],
        type=_model_folder,
        metavar="MODEL=FOLDER",
        help="read a hosted model, such as facebook/opt-125m, from a folder and not from the hub",
    )
    group.addoption(
        "--rocemu-llama",
        default="",
        metavar="SIZE",
        help="the dimensions of the hosted int4 Llama, such as hidden=512,layers=4 or 7b",
    )


def _model_folder(text: str) -> tuple[str, Path]:
    model, _, name = text.partition("=")
    folder = Path(name).expanduser().absolute()
    if not name:
        raise argparse.ArgumentTypeError(f"expected MODEL=FOLDER, not {text!r}")
    if not (folder / "config.json").is_file():
        raise argparse.ArgumentTypeError(
            f"{folder} has no config.json; name a saved model's folder"
        )
    return model, folder
