"""A workload folder's YAML files: the profiler's options, and the counters of each pass."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import read_text

MAX_BYTES = 1 << 20


def read_options(path: Path) -> dict[str, Any]:
    import yaml

    class Loader(yaml.SafeLoader):
        """The profiler dumps its options as they are, and some may be Python objects."""

    Loader.add_multi_constructor("tag:yaml.org,2002:python/", lambda *_: None)
    text = read_text(path, "profiling configuration", MAX_BYTES)
    remedy = "Restore the file, or profile again."
    try:
        options = yaml.load(text, Loader) or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise RocemuError(f"{path} is not valid YAML: {error}\n{remedy}") from None
    if not isinstance(options, dict):
        raise RocemuError(f"{path} does not hold lines of the form `option: value`. {remedy}")
    return options


def write_yaml(path: Path, document: Mapping[str, Any]) -> None:
    import yaml

    path.write_text(yaml.safe_dump(document), encoding="ascii")
