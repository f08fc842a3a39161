"""rocprofv3's keys in the names of files, such as `%pid%`. Each process has its own values."""

import os
import re
import time
from collections.abc import Mapping

from pytest_rocemu.device.events import Started

DEFAULT_NAME = "%hostname%/%pid%"

# The variables of each launcher for the rank and the number of ranks. The first that is set wins.
_LAUNCHERS = (
    ("PBS_NODENUM", "PBS_O_TASKNUM"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MPI_RANKID", "MPI_NRANKS"),
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("MPI_RANK", "MPI_SIZE"),
)
_SHORT_KEYS = {"h": "hostname", "p": "pid", "j": "job", "r": "rank", "s": "size"}
_VARIABLE = r"%(?:env|ENV|q)\{(\w+)\}%?|\$(?:env|ENV)\{(\w+)\}"
_KEYS = "arg[vts]|tag|hostname|p?pid|p[gs]id|psize|job|rank|size|nid|cwd|launch_(?:date|time)"
_KEY = re.compile(rf"{_VARIABLE}|%({_KEYS})%|\{{({_KEYS})\}}|[%{{]arg(\d+)[%}}]([-/_]*)|%([hpjrs])")


class Namer:
    def __init__(self, pattern: str, launcher: tuple[str, str] | None = None) -> None:
        """`launcher` has the user's own variables for the rank and the number of ranks."""
        self._pattern = pattern
        self._launchers = (launcher,) if launcher else _LAUNCHERS
        self._common = {
            "hostname": os.uname().nodename,
            "launch_date": time.strftime(os.getenv("ROCPROF_DATE_FORMAT", "%F")),
            "launch_time": time.strftime(os.getenv("ROCPROF_TIME_FORMAT", "%F_%H.%M")),
        }

    @property
    def variables(self) -> list[str]:
        """Those of each process that are needed."""
        named = ["".join(groups) for groups in re.findall(_VARIABLE, self._pattern)]
        return [*named, "SLURM_JOB_ID", *(name for pair in self._launchers for name in pair)]

    def rank_and_size(self, variables: Mapping[str, str]) -> tuple[str | None, str | None]:
        found = [tuple(map(variables.get, pair)) for pair in self._launchers]
        found.sort(key=lambda pair: (pair[0] is None, pair[1] is None))
        return found[0][0], found[0][1]

    def prefix_of(self, process: Started) -> str:
        words = [_plain(word).lstrip(".").lstrip("_") for word in process.command]
        tag, arguments = os.path.basename(next(iter(process.command), "")), "_".join(words[1:])
        rank, size = self.rank_and_size(process.variables)
        values = {
            **self._common,
            **process.facts,
            **{"argv": "_".join(words), "args": arguments, "argt": tag + arguments, "tag": tag},
            "pid": str(process.pid),
            "job": _plain(process.variables.get("SLURM_JOB_ID", "0")),
            "rank": _plain(rank or "0"),
            "size": _plain(size or "1"),
            "nid": _plain(rank or str(process.pid)),
        }

        def value(match: re.Match[str]) -> str:
            variable, in_dollars, key, in_braces, position, separator, short = match.groups()
            if name := variable or in_dollars:
                return re.sub(r"[\t /]", "_", process.variables.get(name, "").lstrip("\t /"))
            if position:
                return words[int(position)] + separator if int(position) < len(words) else ""
            return values.get(key or in_braces or _SHORT_KEYS[short], "")

        return _KEY.sub(value, self._pattern)


def _plain(word: str) -> str:
    return word.replace("/", "_")
