"""The VM modules that IREE's test programs supply, and its wheels lack. They run in the runner.

Without `check`, every check is silently left out. The others serve the generated suites.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

import iree.runtime as rt
import numpy as np

from pytest_rocemu.frontends.iree import elements, expectations, references
from pytest_rocemu.frontends.iree.messages import FIRST_MARKER, MAX_MARKERS, CheckResult
from pytest_rocemu.frontends.iree.transfers import Transfers


class Judges:
    def __init__(self, transfers: Transfers) -> None:
        self.rules = references.Rules()
        self._transfers = transfers
        self._results: list[CheckResult] = []
        self._announced: deque[int] = deque()
        self.modules = [
            _module(
                "check",
                expect_true=("i_v", self._expect_true),
                expect_false=("i_v", self._expect_false),
                expect_all_true=("rr_v", self._on_host(expectations.expect_all_true)),
                expect_eq=("rrr_v", self._on_host(expectations.expect_eq)),
                expect_almost_eq=("rrrff_v", self._on_host(expectations.expect_almost_eq)),
            ),
            _module(
                "matmul_host",  # `internals.matmul_adapter` gives it its real name.
                generate_random_matrix=("rIIii_r", self._generate),
                generate_random_matrix_3d=("rIIIii_r", self._generate),
                check_matmul_results=("rIIIIrrrr_v", self._on_host(self._matmul)),
                check_batch_matmul_results=("rIIIIIrrrr_v", self._on_host(self._matmul)),
            ),
            _module(
                "conv2d_test",
                generate_random_tensor=("rIIIIii_r", self._generate),
                check_conv2d_results=(f"r{'I' * 11}rrrr_v", self._on_host(self._convolution)),
            ),
            _module(
                "attention_test",
                generate_random_tensor=("rIIIii_r", self._generate),
                check_attention_results=("rIIIIIrrrr_v", self._on_host(self._attention)),
                check_attention_results_with_mask=("rIIIIIrrrrr_v", self._on_host(self._attention)),
            ),
        ]

    def start_call(self) -> list[CheckResult]:
        """The list that the call's results will go to."""
        self._results, self._announced = [], deque()
        return self._results

    def _record(self, failure: str | None) -> None:
        # The compiler may move several markers ahead of their checks.
        number = self._announced.popleft() if self._announced else None
        self._results.append(CheckResult(number, failure))

    def _expect_true(self, value: int) -> None:
        if 0 <= value - FIRST_MARKER < MAX_MARKERS:
            self._announced.append(value - FIRST_MARKER)
        else:
            self._record(None if value else "got 0, expected true")

    def _expect_false(self, value: int) -> None:
        self._record(f"got {value}, expected false" if value else None)

    def _on_host(self, judge: Callable[..., str | None]) -> Callable[..., None]:
        return lambda device, *operands: self._record(judge(*map(self._fetch, operands)))

    def _fetch(self, operand: Any) -> Any:
        if not isinstance(operand, rt.VmRef):
            return operand
        if not operand.isinstance(rt.HalBufferView):  # Null, on which `deref` crashes.
            return None
        return self._transfers.download(operand.deref(rt.HalBufferView))

    def _generate(self, device: object, *arguments: int) -> rt.VmRef:
        *shape, element_type, seed = arguments
        array = references.random_tensor(tuple(shape), elements.dtype_of(element_type), seed)
        return self._transfers.upload(array, element_type).ref

    def _matmul(self, *operands: Any) -> str | None:
        *batch, m, k, n, is_transposed, lhs, rhs, start, actual = operands
        rhs = rhs.reshape(*batch, n, k).mT if is_transposed else rhs.reshape(*batch, k, n)
        actual = actual.reshape(*batch, m, n)
        return references.check_matmul(self.rules, lhs.reshape(*batch, m, k), rhs, start, actual)

    def _convolution(self, *operands: Any) -> str | None:
        n, c, h, w, f, kh, kw, *steps, image, filters, start, actual = operands
        tensors = image.reshape(n, c, h, w), filters.reshape(f, c, kh, kw), start, actual
        return references.check_convolution(self.rules, tuple(steps), *tensors)

    def _attention(self, *operands: Any) -> str | None:
        query, key, value, *masks, actual = (x for x in operands if isinstance(x, np.ndarray))
        mask = masks[0] if masks else None
        return references.check_attention(self.rules, query, key, value, mask, actual)


def _module(name: str, **functions: tuple[str, Callable[..., Any]]) -> rt.VmModule:
    """Each function comes with its calling convention."""
    interface = rt.PyModuleInterface(name, lambda interface: object())
    for exported, (convention, function) in functions.items():
        interface.export(exported, f"0{convention}", lambda state, *args, f=function: f(*args))
    return interface.create()
