"""The dispatches of a workload that a report is about."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.compute.filters import dispatch_ranges, listed, names_kernel
from pytest_rocemu.profiling.compute.metrics import Evaluator
from pytest_rocemu.profiling.compute.operator_traces import OperatorLaunch
from pytest_rocemu.profiling.compute.workload import Workload


class Selection:
    """Kernel ids are places among the top kernels, after the filters by dispatch and by GPU."""

    def __init__(
        self,
        workload: Workload,
        kernels: Sequence[str] = (),
        dispatches: Sequence[str] = (),
        gpus: Sequence[str] = (),
    ) -> None:
        samples = workload.samples
        if gpus:
            samples = [sample for sample in samples if str(sample.gpu) in listed(gpus)]
            if not samples:
                known = ", ".join(sorted({str(sample.gpu) for sample in workload.samples}))
                raise RocemuError(f"{workload.path} has no GPU {gpus[0]}. Its ids are {known}.")
        if ranges := dispatch_ranges(dispatches):
            for word, ids in zip(listed(dispatches), ranges, strict=True):
                if not any(sample.id in ids for sample in samples):
                    raise RocemuError(
                        f"{workload.path} has no dispatch {word}. "
                        f"Its ids run from {samples[0].id} to {samples[-1].id}."
                    )
            samples = [one for one in samples if any(one.id in ids for ids in ranges)]
        self.workload = replace(workload, samples=samples)
        self.top_kernels = self.workload.top_kernels()
        self.kernels = {name for word in kernels for name in self._kernels_meant(word)}
        """Empty if all count."""
        self.is_empty = False
        """Whether it was narrowed to no operator."""
        self._recorded = {sample.key for sample in workload.samples}
        self._launched: set[tuple[int, str]] = set()

    def narrow_to(self, launches: Sequence[OperatorLaunch]) -> None:
        """By dispatch, as operators share kernels; by kernel if the trace has ids of its own."""
        self.kernels, self.is_empty = {launch.kernel for launch in launches}, not launches
        keys = {(launch.dispatch, launch.kernel) for launch in launches}
        if keys <= self._recorded:
            self._launched = keys

    def evaluator(self) -> Evaluator:
        workload = self.workload
        return Evaluator(workload.catalogue, workload.specs, self.chosen().samples)

    def chosen(self) -> Workload:
        samples = self.workload.samples
        kept = [sample for sample in samples if not self.kernels or sample.kernel in self.kernels]
        kept = [sample for sample in kept if not self._launched or sample.key in self._launched]
        return replace(self.workload, samples=kept)

    def _kernels_meant(self, word: str) -> list[str]:
        names = [kernel.name for kernel in self.top_kernels]
        if word.lstrip("-").isdecimal():
            found = [name for number, name in enumerate(names) if str(number) == word]
        else:
            found = [word] if word in names else [one for one in names if names_kernel(word, one)]
        if not found:
            raise RocemuError(
                f"{self.workload.path} has no kernel {word}. Give a part of a name, or an id from "
                f"0 to {len(names) - 1}; --list-stats lists them."
            )
        return found
