"""The files of `rocprofv3 -i`: counters in text, or whole jobs in YAML or JSON."""

import json
from pathlib import Path
from typing import Any

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import read_text

MAX_BYTES, MAX_JOBS = 1 << 20, 256

_SCALARS = str, int, float, bool


def read_jobs(path: Path) -> tuple[list[dict[str, Any]], str]:
    """The options of each job, and how the names of the jobs' folders start."""
    suffix = path.suffix.lower()
    if suffix not in (".txt", ".json", ".yaml", ".yml"):
        raise RocemuError(f"The input file {path} must end in .txt, .json, .yaml or .yml.")
    text = read_text(path, "input file", MAX_BYTES)
    jobs = _counter_lines(text) if suffix == ".txt" else _listed_jobs(text, path)
    if not jobs:
        example = "a line such as `pmc: SQ_WAVES`" if suffix == ".txt" else "an entry under `jobs`"
        raise RocemuError(f"The input file {path} asks for nothing. Add {example}.")
    if len(jobs) > MAX_JOBS:
        raise RocemuError(f"{path} has {len(jobs):,} jobs, and the limit is {MAX_JOBS}. Split it.")
    return jobs, "pmc_" if suffix == ".txt" else "pass_"


def _counter_lines(text: str) -> list[dict[str, Any]]:
    lines = (line.partition("#")[0].partition(":") for line in text.splitlines())
    return [{"pmc": names.split()} for key, _, names in lines if key.strip() == "pmc"]


def _listed_jobs(text: str, path: Path) -> list[dict[str, Any]]:
    import yaml

    try:
        document = json.loads(text) if path.suffix.lower() == ".json" else yaml.safe_load(text)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise RocemuError(f"The input file {path} is malformed: {error}") from None
    jobs = document.get("jobs") if isinstance(document, dict) else None
    if not isinstance(jobs, list) or not all(isinstance(job, dict) for job in jobs):
        raise RocemuError(f"{path} must have `jobs`: a list, whose entries map options to values.")
    for job in jobs[:MAX_JOBS]:
        for key, value in job.items():
            if not all(isinstance(each, _SCALARS) for each in _as_list(value)):
                raise RocemuError(f"In {path}, `{key}` must be a value or a list of values.")
    return jobs


def _as_list(value: object) -> list[object]:
    return [] if value is None else value if isinstance(value, list) else [value]


def as_arguments(job: dict[str, Any]) -> list[str]:
    """A job's options are those of the command line, spelled with underscores."""
    arguments = []
    for key, value in job.items():
        option, words = "--" + str(key).replace("_", "-"), list(map(str, _as_list(value)))
        if words:
            arguments += [option, *words] if len(words) > 1 else [f"{option}={words[0]}"]
    return arguments
